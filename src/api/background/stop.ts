import { existsSync } from 'node:fs';
import { bashSessions, removalOf, stopBashSession } from '../../compat/bash-sessions.ts';
import { hasRemoteStorage } from '../../engines/remote-work.ts';
import type { Context } from '../../host/context.ts';
import { isAlive, pidOf } from '../../host/process-identity.ts';
import { SandyError, unless } from '../../shared/errors.ts';
import { poll } from '../../shared/waiting.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { makeRoom } from '../../store/reserve.ts';
import { callSupervisor } from '../../supervisor/control/client.ts';
import { lockSandbox } from '../../supervisor/lock.ts';
import { clearLeftovers, hasLostRecord, outlivesSupervisor } from '../../supervisor/recovery/leftovers.ts';
import { type RunState, runState, startingEngine } from '../../supervisor/run-record.ts';
import { dropStartOptions } from '../../supervisor/start-options.ts';
import { showUnread } from '../../supervisor/unread-log.ts';
import { survey } from '../upkeep/survey.ts';

const TIMEOUT_MS = 30_000;
/** The supervisor of a task in a cluster fetches the work before it ends. */
const REMOTE_TIMEOUT_MS = 600_000;
const LAST_STEP_MS = 5000;

/** Ends a background sandbox, also one of the bash sandy's. False when there is none. A `dry` run only looks. */
export async function stopSandbox(context: Context, sandbox: SandboxIdentity, { dry = false } = {}): Promise<boolean> {
  const found = dry
    ? runsInBackground(context, sandbox, runState(context.home, sandbox.id))
    : stopBackground(context, sandbox);
  if (await found) return true;
  const session = (await bashSessions(context)).own.find(({ name }) => name === sandbox.id);
  if (session && !dry) await stopBashSession(context, session);
  return session !== undefined;
}

/** Each background sandbox of this `SANDY_HOME`. It warns of the bash sandy's sessions that belong to another. */
export async function backgroundSandboxes(
  context: Context,
): Promise<(SandboxIdentity & { stop(): Promise<unknown> })[]> {
  const { own, others } = await bashSessions(context);
  for (const other of others)
    context.log.warn(`A bash sandy of another SANDY_HOME runs in ${other.workspace}. To end it: ${removalOf(other)}`);
  return [
    ...survey(context.home)
      .filter(({ state }) => state === 'background' || state === 'unsupervised')
      .map(({ id, workspace = id, task }) => ({
        id,
        workspace,
        task,
        stop: () => stopBackground(context, { id, workspace, task }),
      })),
    ...own.map((it) => ({ id: it.name, workspace: it.workspace, stop: () => stopBashSession(context, it) })),
  ];
}

/** False when no background sandbox was running. A foreground one is never touched. */
export async function stopBackground(context: Context, sandbox: SandboxIdentity): Promise<boolean> {
  const state = await steadyState(context.home, sandbox);
  const { holder } = state;
  const owner = holder?.alive ? holder.link?.identity : undefined;
  if (holder?.alive && !(await runsInBackground(context, sandbox, state))) return false;
  if (owner) await endSupervisor(owner, hasRemoteStorage(context, sandbox.id) ? REMOTE_TIMEOUT_MS : TIMEOUT_MS);
  const hadOrphan = await endOrphan(context, sandbox);
  // A sandbox ends by itself when its workspace is deleted. The operator may not know that, so this counts as a stop.
  const hadEnded = dropStartOptions(context.home, sandbox.id) && !existsSync(sandbox.workspace);
  showUnread(context, sandbox.id);
  return owner !== undefined || hadOrphan || hadEnded;
}

/** A sandbox that ends with its workspace drops its record before its lock. In between, nothing says what kind it was. */
async function steadyState(home: string, { id, workspace }: SandboxIdentity): Promise<RunState> {
  const steady = await poll({ timeoutMs: LAST_STEP_MS, everyMs: 10 }, () => {
    const state = runState(home, id);
    return state.holder?.alive && !state.record && !existsSync(workspace) ? undefined : state;
  });
  return steady ?? runState(home, id);
}

/** Whether `stopBackground` would find one. It changes nothing. */
async function runsInBackground(
  context: Context,
  { id }: SandboxIdentity,
  { holder, record }: RunState,
): Promise<boolean> {
  if (!holder?.alive) return outlivesSupervisor(context, record);
  if (!holder.link) return false;
  return record ? record.plan.daemon : (await callSupervisor(context.home, id, 'describe', {}))?.background === true;
}

async function endSupervisor(owner: string, timeoutMs: number): Promise<void> {
  unless(['ESRCH'], () => process.kill(pidOf(owner), 'SIGTERM'));
  if (await poll({ timeoutMs, everyMs: 25 }, () => !isAlive(owner))) return;
  throw new SandyError(
    'stop_failed',
    `The supervisor (pid ${pidOf(owner)}) did not end in time.`,
    'Kill it, then run the same command again.',
  );
}

async function endOrphan(context: Context, sandbox: SandboxIdentity): Promise<boolean> {
  const { holder, record } = runState(context.home, sandbox.id);
  const { home } = context;
  if (holder?.alive || !(record || hasLostRecord(home, sandbox.id) || startingEngine(home, sandbox.id))) return false;
  makeRoom(home);
  const lock = await lockSandbox(context, sandbox);
  try {
    const running = await outlivesSupervisor(context, record);
    await clearLeftovers(context, sandbox.id);
    return running;
  } finally {
    lock.release();
  }
}
