import type { Context } from '../host/context.ts';
import { lockDir } from '../host/home.ts';
import { lockHolder } from '../host/lock.ts';
import type { Command } from '../link/protocol.ts';
import { SandyError } from '../shared/errors.ts';
import { sleep } from '../shared/waiting.ts';
import type { Workspace } from '../workspace/identity.ts';
import { openRequest } from './operator-socket.ts';
import { commandLost, describeCommand, relayCommand } from './relay.ts';

const PATIENCE_MS = 90_000;

/** Runs a program in the workspace's live sandbox. `undefined` when there is none. */
export async function joinLiveSandbox(
  { home }: Context,
  workspace: Workspace,
  argv: string[],
  signal: AbortSignal,
): Promise<number | undefined> {
  const command: Command = describeCommand({ argv });
  // A supervisor that is starting or stopping holds the lock and does not answer yet.
  for (const began = performance.now(); performance.now() - began < PATIENCE_MS; await sleep(25)) {
    signal.throwIfAborted();
    const holder = lockHolder(lockDir(home, workspace.name));
    if (!holder?.alive || !holder.link) return undefined;
    const answer = await openRequest(home, workspace.name, 'run', { command });
    if (answer?.reply.started) return (await relayCommand(answer.stream, command, signal)) ?? commandLost();
  }
  throw new SandyError(`The sandy that runs in ${workspace.path} does not answer.`, 'End it, then try again.');
}
