import { describeCommand, relayCommand } from '../cli/terminal/command-stdio.ts';
import { hasTerminal, terminalSize } from '../cli/terminal/tty.ts';
import { interruption } from '../host/interruption.ts';
import type { Command } from '../link/protocol.ts';
import { SandyError } from '../shared/errors.ts';
import { explainEnding, wasKilled } from '../supervisor/diagnosis/index.ts';
import type { Description } from '../supervisor/pane-reports.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Asking } from './planning/approvals.ts';

/** The agent can end the guest as often as it likes, and must not keep the operator's terminal busy that way. */
export const MAX_REATTACHES = 20;

/** Runs the plan's command on this process's stdio, and gives its exit status. */
export async function runInForeground(supervisor: Supervisor, { ask }: Asking, signal: AbortSignal): Promise<number> {
  const { command } = supervisor.plan;
  const status =
    command.kind === 'panes'
      ? await runPanes(supervisor, ask, signal)
      : await relay(supervisor, command.kind === 'exec' ? { argv: command.argv } : 'agent', signal);
  const explained = await explainEnding(supervisor.session.context, status, () =>
    supervisor.diagnose(wasKilled(status)),
  );
  if (command.kind !== 'panes') await supervisor.awaitJoined(signal);
  return explained;
}

async function runPanes(supervisor: Supervisor, ask: Asking['ask'], signal: AbortSignal): Promise<number | undefined> {
  const { messages, context } = supervisor.session;
  await supervisor.openPanes(terminalSize());
  for (;;) {
    const description = await messages.whileScreenIsTaken(() => attachUntilLeft(supervisor, signal));
    if (!description) return undefined;
    const status = description.panes.find((pane) => pane.status)?.status ?? 0;
    if (!description.open) return status;
    // tmux is still there, so the operator detached, and may expect the agents to go on.
    const working = description.panes.filter(({ state }) => state === 'busy' || state === 'dialog');
    if (working.length === 0 || (await agreesToEnd(supervisor, working, ask, signal))) {
      context.log.info('Detaching has ended the sandbox. To have one that goes on, use sandy --start.');
      return status;
    }
  }
}

/** The panes as they were left. `undefined` when the sandbox has gone. */
async function attachUntilLeft(supervisor: Supervisor, signal: AbortSignal): Promise<Description | undefined> {
  // tmux outlives a crash of the guest, so a broken channel means "attach again".
  for (let tries = 0; (await relay(supervisor, 'attach', signal)) === undefined; tries++) {
    if (tries === MAX_REATTACHES || !(await supervisor.reconnected())) return undefined;
  }
  return supervisor.describe();
}

/** With nobody to ask, the answer is no. */
async function agreesToEnd(
  { session }: Supervisor,
  working: Description['panes'],
  ask: Asking['ask'],
  signal: AbortSignal,
): Promise<boolean> {
  const names = working.map(({ agent }) => agent).join(' and ');
  session.context.log.warn(
    `A turn of ${names} is not finished, and only a sandbox from sandy --start outlives a detach.`,
  );
  const agreed = await Promise.race([ask?.('End it now? No goes back to it.'), interruption(signal)]);
  signal.throwIfAborted();
  return agreed === true;
}

async function relay(supervisor: Supervisor, run: Command['run'], signal: AbortSignal): Promise<number | undefined> {
  const command = describeCommand(run);
  return relayCommand(await supervisor.run(command), command, signal);
}

export function requireTerminal(): void {
  if (hasTerminal()) return;
  throw new SandyError(
    'no_terminal',
    'The agent needs a terminal, and stdin or stdout is not one.',
    'Use sandy -p "PROMPT" for one answer, or sandy --start to run it in the background.',
  );
}
