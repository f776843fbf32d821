import type { Command } from '../link/protocol.ts';
import { SandyError } from '../shared/errors.ts';
import { commandLost, describeCommand, relayCommand } from './relay.ts';
import type { Supervisor } from './supervisor.ts';
import { hasTerminal, terminalSize } from './terminal.ts';

/** The agent can end the guest as often as it likes, and must not keep the operator's terminal busy that way. */
const MAX_REATTACHES = 20;

/** Runs the plan's command on this process's stdio, and gives its exit status. */
export async function runInForeground(supervisor: Supervisor, signal: AbortSignal): Promise<number> {
  const { command } = supervisor.plan;
  const relay = async (run: Command['run']): Promise<number | undefined> => {
    const described = describeCommand(run);
    return relayCommand(await supervisor.run(described), described, signal);
  };
  if (command.kind !== 'panes') {
    const status = (await relay(command.kind === 'exec' ? { argv: command.argv } : 'agent')) ?? commandLost();
    await supervisor.awaitJoined(signal);
    return status;
  }

  await supervisor.openPanes(terminalSize());
  await supervisor.messages.whileScreenIsTaken(async () => {
    // tmux outlives a crash of the guest, so a broken channel means "attach again".
    for (let tries = 0; (await relay('attach')) === undefined; tries++) {
      if (tries === MAX_REATTACHES || !(await supervisor.reconnected())) commandLost();
    }
  });
  const { panes } = await supervisor.describe();
  return panes.find(({ status }) => status)?.status ?? 0;
}

export function requireTerminal(): void {
  if (hasTerminal()) return;
  throw new SandyError(
    'The agent needs a terminal, and stdin or stdout is not one.',
    'Use sandy -p "PROMPT" for one answer, or sandy --start to run it in the background.',
  );
}
