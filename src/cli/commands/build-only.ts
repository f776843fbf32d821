import { build } from '../../api/launch.ts';
import type { Context } from '../../host/context.ts';
import { rehearse } from '../dry-run.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { catchSignals } from '../signals.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  if (invocation.flags.has('--dry-run')) return rehearse(context, invocation);
  await build(context, launchOptions(context, invocation), catchSignals());
  context.log.info('All that a launch needs is ready.');
  return 0;
}
