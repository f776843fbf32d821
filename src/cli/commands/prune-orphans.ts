import { pruneNetworks } from '../../api/upkeep/garbage.ts';
import type { Context } from '../../host/context.ts';

export async function run(context: Context): Promise<number> {
  const removed = await pruneNetworks(context);
  process.stdout.write(removed.length > 0 ? `Removed: ${removed.join(', ')}\n` : 'No orphaned networks.\n');
  return 0;
}
