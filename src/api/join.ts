import type { Context } from '../host/context.ts';
import { physicalPath } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { sleep } from '../shared/waiting.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { lockDir } from '../store/layout.ts';
import { lockHolder } from '../store/lock.ts';
import { callSupervisor, openRequest } from '../supervisor/control/client.ts';
import { explainEnding, wasKilled } from '../supervisor/diagnosis/index.ts';
import { readRunRecord, runState } from '../supervisor/run-record.ts';
import type { MountRequest } from '../workspace/mounts.ts';
import { requireLiveRuntime, warnOfUnusedSettings } from './live-settings.ts';
import type { Terminal } from './terminal.ts';

const PATIENCE_MS = 150_000;

/** Runs a program in the workspace's live sandbox. `undefined` when there is none. */
export async function joinLiveSandbox(
  context: Context,
  sandbox: SandboxIdentity,
  argv: string[],
  terminal: Terminal,
  signal: AbortSignal,
): Promise<number | undefined> {
  const command = terminal.describe({ argv });
  await reviveIfOrphaned(context, sandbox, signal);
  const answer = await askUntilAnswered(context, sandbox, signal, async () => {
    requireLiveRuntime(context, sandbox);
    const attempt = await openRequest(context.home, sandbox.id, 'run', { command }, signal);
    return attempt?.reply.started ? attempt : undefined;
  });
  if (answer) await warnOfUnusedSettings(context, sandbox);
  return answer && explainJoinedEnding(context, sandbox, await terminal.relay(answer.stream, command, signal));
}

/** `explainEnding`, for a command that ran through the control socket. */
export function explainJoinedEnding(
  context: Context,
  { id }: SandboxIdentity,
  status: number | undefined,
): Promise<number> {
  return explainEnding(
    context,
    status,
    async () => (await callSupervisor(context.home, id, 'diagnose', { killed: wasKilled(status) }))?.cause,
  );
}

/** Gives a background sandbox a new supervisor, if it has lost its own. */
export async function reviveIfOrphaned(context: Context, sandbox: SandboxIdentity, signal: AbortSignal): Promise<void> {
  if (isSupervised(context.home, sandbox) || !readRunRecord(context.home, sandbox.id)?.plan.daemon) return;
  await (await import('./background/start.ts')).revive(context, sandbox, signal);
}

/** Repeats `ask` while a supervisor is starting or stopping, and so cannot answer. `undefined` if no supervisor is left. */
export async function askUntilAnswered<T>(
  { home }: Context,
  sandbox: SandboxIdentity,
  signal: AbortSignal,
  ask: () => Promise<T | undefined>,
  patienceMs = PATIENCE_MS,
): Promise<T | undefined> {
  for (const began = performance.now(); performance.now() - began < patienceMs; await sleep(25)) {
    signal.throwIfAborted();
    if (!isSupervised(home, sandbox)) return undefined;
    const answer = await ask();
    if (answer) return answer;
  }
  throw new SandyError(
    'timeout',
    `The sandy that runs in ${sandbox.workspace} does not answer.`,
    'End it, then try again.',
  );
}

/** A command that joins a live sandbox would otherwise go without its folders, in silence. */
export function requireLiveMounts({ home }: Context, { id }: SandboxIdentity, wanted: MountRequest[]): void {
  const { holder, record } = wanted.length > 0 ? runState(home, id) : {};
  if (!holder?.alive || !record) return;
  const isThere = ({ path, readOnly }: MountRequest): boolean =>
    record.plan.mounts.some((it) => it.kind === 'bind' && it.source === physicalPath(path) && it.readOnly === readOnly);
  const missing = wanted.find((mount) => !isThere(mount));
  if (missing)
    throw new SandyError(
      'sandbox_busy',
      `The running sandbox cannot take the mount ${missing.path}.`,
      'End it, then launch with --mount.',
    );
}

function isSupervised(home: string, { id }: SandboxIdentity): boolean {
  const holder = lockHolder(lockDir(home, id));
  return holder?.alive === true && holder.link !== undefined;
}
