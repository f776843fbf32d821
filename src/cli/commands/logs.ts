import { existsSync } from 'node:fs';
import { agentNamed } from '../../agents/index.ts';
import { agentLog } from '../../api/agents.ts';
import type { Context } from '../../host/context.ts';
import type { AgentLogEntry } from '../../shared/activity.ts';
import { SandyError } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { printable } from '../../shared/text.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { IN_SANDBOX, sandboxDir } from '../../store/layout.ts';
import { tasksOf } from '../../store/sandbox-records.ts';
import { withDeadline } from '../deadline.ts';
import type { Invocation } from '../flags.ts';
import { printLines } from '../output.ts';
import { nearestSandbox } from '../target.ts';

const LABELS = { prompt: 'prompt', message: 'said', tool: 'did', error: 'error' };

export function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const sandbox = nearestSandbox(context, invocation);
  const agent = flags.has('--agent') ? agentNamed(flags.get('--agent') ?? '').name : undefined;
  const folder = sandboxDir(context.home, sandbox.id);
  if (!existsSync(folder)) throw neverRan(context, sandbox);
  const show = async (signal: AbortSignal): Promise<number> => {
    const entries = agentLog(context, sandbox, { agent, follow: flags.has('--follow') }, signal);
    const count = await printLines(entries, flags.has('--json') ? JSON.stringify : asText);
    // A task's first launch also makes the directory of its workspace's sandbox, with nothing but this record in it.
    if (sandbox.task === undefined && namesIn(folder).every((name) => name === IN_SANDBOX.workspace))
      throw neverRan(context, sandbox);
    if (count === 0 && !flags.has('--json')) context.log.info('No agent has said or done anything in the latest run.');
    return 0;
  };
  return withDeadline(invocation, () => 'The agent goes on.', show);
}

function neverRan({ home }: Context, { workspace }: SandboxIdentity): SandyError {
  const tasks = printable(tasksOf(home, workspace).join(', '));
  return tasks
    ? new SandyError('not_found', `Only tasks have run in ${workspace}: ${tasks}.`, 'Add --task NAME.')
    : new SandyError('not_found', `sandy has not run in ${workspace}.`, 'See sandy --list.');
}

/** Further lines of a text are indented, so that none can pass for an entry. */
function asText({ at, agent, kind, text }: AgentLogEntry): string {
  const head = `${new Date(at).toTimeString().slice(0, 8)} ${agent} ${LABELS[kind].padEnd(6)} `;
  const lines = text.trimEnd().split(/\r?\n/);
  return head + lines.map((line) => printable(line.replaceAll('\t', '    '))).join(`\n${' '.repeat(head.length)}`);
}
