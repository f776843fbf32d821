import { backgroundSandboxes } from '../../api/background/stop.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const sandboxes = await backgroundSandboxes(context);
  const items = sandboxes.map(({ id, workspace }) => `${id}  ${workspace}`);
  if (!(await confirmPlan(context, invocation, { heading: 'To stop:', items, nothing: 'No background sandbox runs.' })))
    return 0;
  let failures = 0;
  for (const sandbox of sandboxes) {
    await sandbox.stop().catch((error) => {
      failures++;
      context.log.error(`${sandbox.id}: ${errorMessage(error)}`, error.fix);
    });
  }
  process.stdout.write(`Stopped: ${sandboxes.length - failures}. Failed: ${failures}.\n`);
  return failures > 0 ? 1 : 0;
}
