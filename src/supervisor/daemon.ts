// The detached supervisor. Its parent has asked every question and built every image.

import { engineNamed } from '../engines/index.ts';
import type { Context } from '../host/context.ts';
import { createContext } from '../host/context.ts';
import { spawnDetached } from '../host/detached.ts';
import type { LogEntry } from '../host/log.ts';
import { formatEntry, Log } from '../host/log.ts';
import type { TerminalSize } from '../link/protocol.ts';
import type { ErrorJson } from '../shared/errors.ts';
import { asSandyError, errorToJson, Interrupted, unless } from '../shared/errors.ts';
import { interruption, within } from '../shared/waiting.ts';
import { DISK_FULL } from '../store/reserve.ts';
import type { ControlRequest } from './control/protocol.ts';
import { BusyError, lockSandbox } from './lock.ts';
import { awaitPrompts } from './readiness.ts';
import type { SavedStart } from './start-options.ts';
import { dropStartOptions, keepStartOptionsWithRun, recoverStartOptions, saveStartOptions } from './start-options.ts';
import type { Launchable } from './supervisor.ts';
import { Supervisor } from './supervisor.ts';
import { UnreadLog } from './unread-log.ts';

/** It arrives over IPC, since it holds secrets. */
export interface DaemonConfig extends Launchable {
  engine: string;
  verbosity: number;
  /** Absent when it is to take over a running sandbox. */
  fresh?: { size: TerminalSize; startOptions: SavedStart };
}

/** What the daemon tells its parent until the agents are up. `lostLock`: another sandy took the workspace first. */
export type Progress = { entry: LogEntry } | { ready: true } | { failed: ErrorJson; lostLock: boolean };

const CHECK_EVERY_MS = 15_000;

/** The command that started the daemon. */
export interface Parent {
  tell(progress: Progress): Promise<unknown>;
  /** Aborted when it has exited. */
  gone: AbortSignal;
}

/** Supervises a background sandbox to its end, and gives the exit status. */
export async function supervise(
  env: NodeJS.ProcessEnv,
  config: DaemonConfig,
  parent: Parent,
  stop: AbortSignal,
): Promise<number> {
  const { plan, fresh } = config;
  const { tell } = parent;
  let detached = false;
  const unreadLog = new UnreadLog(plan.home, plan.sandbox.id);
  const log = new Log((entry) => (detached ? unreadLog.append(formatEntry(entry)) : tell({ entry })), 0);
  log.verbosity = config.verbosity;
  log.hide(Object.values(config.secrets.host));
  const context = { ...createContext(env, log, '/'), home: plan.home };
  const abandoned = new AbortController();
  // A parent that leaves before the prompt is up has given up on this start. Agents that already ran still need a supervisor.
  if (fresh) void interruption(parent.gone).then(() => detached || abandoned.abort(new Interrupted('SIGTERM', 143)));
  const signal = AbortSignal.any([stop, abandoned.signal]);
  let supervisor: Supervisor | undefined;
  try {
    supervisor = new Supervisor(
      context,
      config,
      engineNamed(context, config.engine),
      await lockSandbox(context, plan.sandbox),
    );
    await (fresh ? startAgents(supervisor, fresh, signal) : supervisor.adopt(signal));
    if (!fresh) unless(DISK_FULL, () => recoverStartOptions(context, plan));
    const serving = serve(supervisor, signal);
    detached = true;
    log.verbosity = 0;
    await tell({ ready: true });
    await serving;
    await supervisor.stop();
    return 0;
  } catch (error) {
    await supervisor?.stop();
    const failure = asSandyError(error);
    if (detached) log.error(failure.message, failure.fix);
    await tell({ failed: errorToJson(failure), lostLock: error instanceof BusyError && error.joinable });
    return 1;
  } finally {
    unreadLog.flush();
  }
}

async function startAgents(
  supervisor: Supervisor,
  { size, startOptions }: NonNullable<DaemonConfig['fresh']>,
  signal: AbortSignal,
): Promise<void> {
  const { home, sandbox } = supervisor.plan;
  await supervisor.start(signal);
  // From here on the agents can outlive a kill. A start that fails takes this copy with it.
  keepStartOptionsWithRun(home, sandbox.id, startOptions);
  await supervisor.openPanes(size);
  const notes = await awaitPrompts(() => supervisor.describe(), supervisor.plan, signal);
  for (const note of notes) supervisor.session.context.log.warn(note);
  saveStartOptions(home, sandbox.id, startOptions);
}

/** Until a signal comes, the last agent has gone or the sandbox has ended. */
async function serve(supervisor: Supervisor, signal: AbortSignal): Promise<void> {
  const { session, plan } = supervisor;
  const { log } = session.context;
  const closed = new AbortController();
  session.handlers.describe = async () => {
    if (supervisor.isEnding()) return {};
    const description = await supervisor.describe();
    if (description?.open === false) setImmediate(() => closed.abort());
    return { background: true, description };
  };
  // A restart needs the settings and keys of this start. They stay in this process's environment, and its child's.
  session.handlers.startUpdater = (request) => {
    spawnUpdater(session.context, request);
    return {};
  };
  // Stop only after tmux is missing twice in a row: scripts for the bash sandy inspect the container just after tmux ends.
  let misses = 0;
  const timer = setInterval(async () => {
    if (supervisor.isEnding()) return;
    misses = (await supervisor.describe({ withoutPanes: true }))?.open === false ? misses + 1 : 0;
    if (misses >= 2) closed.abort();
  }, CHECK_EVERY_MS);
  const died = await Promise.race([
    supervisor.ended().then(() => true),
    ...[signal, closed.signal].map((it) => interruption(it).then(() => false)),
  ]);
  clearInterval(timer);
  if (closed.signal.aborted) dropStartOptions(plan.home, plan.sandbox.id);
  if (!died && !supervisor.isEnding()) return;
  const cause = (await within(20_000, supervisor.diagnose(true))) ?? '';
  log.warn(supervisor.isEnding() ? cause : `The background sandbox ended by itself. ${cause}`);
}

export function spawnUpdater(context: Context, { node, script, socket }: ControlRequest<'startUpdater'>): void {
  spawnDetached(context, [node, script, '--update-one-session', socket]);
}
