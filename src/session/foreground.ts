import type { Command } from '../link/protocol.ts';
import { SandyError } from '../shared/errors.ts';
import { explainEnding, wasKilled } from './ending.ts';
import { describeCommand, relayCommand } from './relay.ts';
import type { Supervisor } from './supervisor.ts';
import { hasTerminal, terminalSize } from './terminal.ts';

/** The agent can end the guest as often as it likes, and must not keep the operator's terminal busy that way. */
export const MAX_REATTACHES = 20;

/** Runs the plan's command on this process's stdio, and gives its exit status. */
export async function runInForeground(supervisor: Supervisor, signal: AbortSignal): Promise<number> {
  const { command } = supervisor.plan;
  const status =
    command.kind === 'panes'
      ? await runPanes(supervisor, signal)
      : await relay(supervisor, command.kind === 'exec' ? { argv: command.argv } : 'agent', signal);
  const explained = await explainEnding(supervisor.session.context, status, () =>
    supervisor.diagnose(wasKilled(status)),
  );
  if (command.kind !== 'panes') await supervisor.awaitJoined(signal);
  return explained;
}

async function runPanes(supervisor: Supervisor, signal: AbortSignal): Promise<number | undefined> {
  await supervisor.openPanes(terminalSize());
  return supervisor.session.messages.whileScreenIsTaken(async () => {
    // tmux outlives a crash of the guest, so a broken channel means "attach again".
    for (let tries = 0; (await relay(supervisor, 'attach', signal)) === undefined; tries++) {
      if (tries === MAX_REATTACHES || !(await supervisor.reconnected())) return undefined;
    }
    const description = await supervisor.describe();
    return description && (description.panes.find(({ status }) => status)?.status ?? 0);
  });
}

async function relay(supervisor: Supervisor, run: Command['run'], signal: AbortSignal): Promise<number | undefined> {
  const command = describeCommand(run);
  return relayCommand(await supervisor.run(command), command, signal);
}

export function requireTerminal(): void {
  if (hasTerminal()) return;
  throw new SandyError(
    'The agent needs a terminal, and stdin or stdout is not one.',
    'Use sandy -p "PROMPT" for one answer, or sandy --start to run it in the background.',
  );
}
