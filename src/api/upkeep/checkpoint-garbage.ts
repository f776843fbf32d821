import { planPruning } from '../../checkpoints/prune.ts';
import { withStore } from '../../checkpoints/store.ts';
import { counted } from '../../checkpoints/summary.ts';
import { hostConfig } from '../../config/load.ts';
import type { Garbage } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { checkpointStoresDir } from '../../store/checkpoint-layout.ts';

/** For each store: the checkpoints beyond its limits, and content that none has any more. */
export async function checkpointGarbage(context: Context): Promise<Garbage[]> {
  const garbage: Garbage[] = [];
  for (const id of namesIn(checkpointStoresDir(context.home))) {
    const capBytes = hostConfig(context).SANDY_CHECKPOINTS_SIZE;
    const found = await withStore(context, id, (store) => planPruning(store, capBytes)).catch((error) =>
      context.log.warn(`The checkpoints of ${id} are left as they are: ${errorMessage(error)}`),
    );
    if (!found) continue;
    const what = found.forgotten > 0 ? counted(found.forgotten, 'old checkpoint') : 'unused data in the checkpoints';
    const remove = async (): Promise<boolean> => {
      await withStore(context, id, async (store) => (await planPruning(store, capBytes))?.run());
      return true;
    };
    garbage.push({ kind: 'leftover', name: `${what} of ${id} (${Math.ceil(found.freedBytes / 2 ** 20)} MB)`, remove });
  }
  return garbage;
}
