import { describeCommand, relayCommand } from '../cli/terminal/command-stdio.ts';
import type { Context } from '../host/context.ts';
import type { Command } from '../link/protocol.ts';
import { SandyError } from '../shared/errors.ts';
import { sleep } from '../shared/waiting.ts';
import { lockDir } from '../store/layout.ts';
import { lockHolder } from '../store/lock.ts';
import { callSupervisor, openRequest } from '../supervisor/control/socket.ts';
import { explainEnding, wasKilled } from '../supervisor/diagnosis/index.ts';
import { readRunRecord } from '../supervisor/run-record.ts';
import type { Workspace } from '../workspace/identity.ts';

const PATIENCE_MS = 150_000;

/** Runs a program in the workspace's live sandbox. `undefined` when there is none. */
export async function joinLiveSandbox(
  context: Context,
  workspace: Workspace,
  argv: string[],
  signal: AbortSignal,
): Promise<number | undefined> {
  const { home } = context;
  const command: Command = describeCommand({ argv });
  if (!isSupervised(home, workspace) && readRunRecord(home, workspace.name)?.plan.daemon) {
    await (await import('./background/start.ts')).revive(context, workspace, signal);
  }
  const answer = await askUntilAnswered(context, workspace, signal, async () => {
    const attempt = await openRequest(home, workspace.name, 'run', { command });
    return attempt?.reply.started ? attempt : undefined;
  });
  if (!answer) return undefined;
  const status = await relayCommand(answer.stream, command, signal);
  return explainEnding(context, status, async () => {
    const cause = (await callSupervisor(home, workspace.name, 'diagnose', { killed: wasKilled(status) }))?.cause;
    return typeof cause === 'string' ? cause : undefined;
  });
}

/** A supervisor that is starting or stopping holds the lock and does not answer. `undefined` once there is none. */
export async function askUntilAnswered<T>(
  { home }: Context,
  workspace: Pick<Workspace, 'name' | 'path'>,
  signal: AbortSignal,
  ask: () => Promise<T | undefined>,
  patienceMs = PATIENCE_MS,
): Promise<T | undefined> {
  for (const began = performance.now(); performance.now() - began < patienceMs; await sleep(25)) {
    signal.throwIfAborted();
    if (!isSupervised(home, workspace)) return undefined;
    const answer = await ask();
    if (answer) return answer;
  }
  throw new SandyError(
    'timeout',
    `The sandy that runs in ${workspace.path} does not answer.`,
    'End it, then try again.',
  );
}

function isSupervised(home: string, { name }: Pick<Workspace, 'name'>): boolean {
  const holder = lockHolder(lockDir(home, name));
  return holder?.alive === true && holder.link !== undefined;
}
