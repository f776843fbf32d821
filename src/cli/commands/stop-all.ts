import { stopBackground } from '../../api/background/stop.ts';
import { survey } from '../../api/upkeep/survey.ts';
import { bashSessions, removalOf, stopBashSession } from '../../compat/bash-sessions.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { own, others } = await bashSessions(context);
  const sandboxes = [
    ...survey(context.home)
      .filter(({ state }) => state === 'background' || state === 'unsupervised')
      .map(({ name, workspace = name }) => ({
        name,
        path: workspace,
        stop: () => stopBackground(context, { name, path: workspace }),
      })),
    ...own.map((it) => ({ name: it.name, path: it.workspace, stop: () => stopBashSession(context, it) })),
  ];
  for (const other of others)
    context.log.warn(`A bash sandy of another SANDY_HOME runs in ${other.workspace}. To end it: ${removalOf(other)}`);
  const items = sandboxes.map(({ name, path }) => `${name}  ${path}`);
  if (!(await confirmPlan(context, invocation, { heading: 'To stop:', items, nothing: 'No background sandbox runs.' })))
    return 0;
  let failures = 0;
  for (const sandbox of sandboxes) {
    await sandbox.stop().catch((error) => {
      failures++;
      context.log.error(`${sandbox.name}: ${errorMessage(error)}`, error.fix);
    });
  }
  process.stdout.write(`Stopped: ${sandboxes.length - failures}. Failed: ${failures}.\n`);
  return failures > 0 ? 1 : 0;
}
