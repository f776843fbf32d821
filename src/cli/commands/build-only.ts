import { planWithoutWorkspace } from '../../api/planning/index.ts';
import { chooseEngine } from '../../engines/index.ts';
import type { Context } from '../../host/context.ts';
import { catchSignals } from '../../host/interruption.ts';
import { rehearse } from '../dry-run.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  if (invocation.flags.has('--dry-run')) return rehearse(context, invocation);
  const options = launchOptions(context, invocation);
  const { plan } = await planWithoutWorkspace(context, options);
  const engine = await chooseEngine(context, plan);
  await engine.prepare(plan.image, { effort: options.rebuild ? 'rebuild' : 'check', signal: catchSignals() });
  context.log.info('All that a launch needs is ready.');
  return 0;
}
