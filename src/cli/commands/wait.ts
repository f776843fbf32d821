import { waitForAgents } from '../../api/agents.ts';
import type { Context } from '../../host/context.ts';
import { prettyJson } from '../../shared/json.ts';
import { commandFor } from '../../store/identity.ts';
import { withDeadline } from '../deadline.ts';
import type { Invocation } from '../flags.ts';
import { nearestSandbox } from '../target.ts';

/** `--attach` and `--stop` also give 4 when nothing runs. */
export const STATUS = { idle: 0, working: 0, starting: 0, waiting: 3, exited: 4 };

export function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const sandbox = nearestSandbox(context, invocation);
  return withDeadline(
    invocation,
    () => 'The agent goes on.',
    async (signal) => {
      const result = await waitForAgents(context, sandbox, flags.get('--agent'), signal);
      process.stdout.write(flags.has('--json') ? prettyJson({ schema: 1, ...result }) : `${result.activity}\n`);
      for (const { agent } of result.agents.filter(({ failed }) => failed))
        context.log.warn(`The last turn of ${agent} failed or was interrupted. See ${commandFor(sandbox)} --logs.`);
      return STATUS[result.activity];
    },
  );
}
