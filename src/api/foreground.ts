import type { Context } from '../host/context.ts';
import type { Command } from '../link/protocol.ts';
import { interruption } from '../shared/waiting.ts';
import { commandFor } from '../store/identity.ts';
import { explainEnding, wasKilled } from '../supervisor/diagnosis/index.ts';
import type { Description } from '../supervisor/pane-reports.ts';
import type { Session } from '../supervisor/session.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Terminal } from './terminal.ts';

/** The agent can end the guest as often as it likes, and must not keep the operator's terminal busy that way. */
export const MAX_REATTACHES = 20;
export const TOO_MANY_REATTACHES = `sandy has lost the sandbox's screen more than ${MAX_REATTACHES} times, so it lets go of the terminal.`;

/** Runs the plan's command on the operator's stdio, and gives its exit status. */
export async function runInForeground(
  supervisor: Supervisor,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<number> {
  const { command } = supervisor.plan;
  const status =
    command.kind === 'panes'
      ? await runPanes(supervisor, terminal, signal)
      : await relay(supervisor, terminal, command.kind === 'exec' ? { argv: command.argv } : 'agent', signal);
  const explained = await explainEnding(supervisor.session.context, status, () =>
    supervisor.diagnose(wasKilled(status)),
  );
  if (command.kind !== 'panes') await supervisor.awaitJoined(signal);
  return explained;
}

async function runPanes(supervisor: Supervisor, terminal: Terminal, signal: AbortSignal): Promise<number | undefined> {
  const { session } = supervisor;
  await supervisor.openPanes(terminal.size());
  for (;;) {
    const description = await whileScreenIsTaken(session, terminal, () =>
      attachUntilLeft(supervisor, terminal, signal),
    );
    if (!description) return undefined;
    const status = description.panes.find((pane) => pane.status)?.status ?? 0;
    if (!description.open) return status;
    // tmux is still there, so the operator detached, and may expect the agents to go on.
    const working = description.panes.filter(({ state }) => state === 'busy' || state === 'dialog');
    if (working.length === 0 || (await agreesToEnd(session.context, working, terminal, signal))) {
      session.context.log.info(
        `Detaching has ended the sandbox. To have one that goes on, use ${commandFor(session.plan.sandbox)} --start.`,
      );
      return status;
    }
  }
}

/** The agent can paint over a warning. So meanwhile each raises a notification too, and all are repeated after. */
async function whileScreenIsTaken<T>(
  { events, context }: Session,
  terminal: Terminal,
  action: () => Promise<T>,
): Promise<T> {
  const warnings: string[] = [];
  const unsubscribe = events.subscribe((event) => {
    if (event.type === 'warning') warnings.push(event.text);
    if (event.type === 'warning' || event.type === 'handoff-announced') terminal.notify(event.text);
  });
  try {
    return await action();
  } finally {
    unsubscribe();
    for (const text of warnings) context.log.warn(text);
  }
}

/** The panes as they were left. `undefined` when the sandbox has gone. */
async function attachUntilLeft(
  supervisor: Supervisor,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<Description | undefined> {
  // tmux outlives a crash of the guest, so a broken channel means "attach again".
  for (let tries = 0; (await relay(supervisor, terminal, 'attach', signal)) === undefined; tries++) {
    if (tries === MAX_REATTACHES) supervisor.session.alarm('supervisor', TOO_MANY_REATTACHES);
    if (tries === MAX_REATTACHES || !(await supervisor.reconnected())) return undefined;
  }
  return supervisor.describe();
}

async function agreesToEnd(
  { log }: Context,
  working: Description['panes'],
  terminal: Terminal,
  signal: AbortSignal,
): Promise<boolean> {
  const names = working.map(({ agent }) => agent).join(' and ');
  log.warn(`A turn of ${names} is not finished, and only a sandbox from sandy --start outlives a detach.`);
  const agreed = await Promise.race([terminal.confirm('End it now? No goes back to it.'), interruption(signal)]);
  signal.throwIfAborted();
  return agreed === true;
}

async function relay(
  supervisor: Supervisor,
  terminal: Terminal,
  run: Command['run'],
  signal: AbortSignal,
): Promise<number | undefined> {
  const command = terminal.describe(run);
  return terminal.relay(await supervisor.run(command), command, signal);
}
