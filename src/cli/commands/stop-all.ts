import type { Context } from '../../host/context.ts';
import { stopBackground } from '../../session/background/stop.ts';
import { survey } from '../../session/upkeep/survey.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const sandboxes = survey(context.home)
    .filter(({ state }) => state === 'background' || state === 'unsupervised')
    .map(({ name, workspace }) => ({ name, path: workspace ?? name }));
  const items = sandboxes.map(({ name, path }) => `${name}  ${path}`);
  if (!(await confirmPlan(context, invocation, { heading: 'To stop:', items, nothing: 'No background sandbox runs.' })))
    return 0;
  let failures = 0;
  for (const sandbox of sandboxes) {
    await stopBackground(context, sandbox).catch((error) => {
      failures++;
      context.log.error(`${sandbox.name}: ${errorMessage(error)}`, error.fix);
    });
  }
  process.stdout.write(`Stopped: ${sandboxes.length - failures}. Failed: ${failures}.\n`);
  return failures > 0 ? 1 : 0;
}
