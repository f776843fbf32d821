// The detached supervisor. Its parent has asked every question and built every image.

import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { engineNamed } from '../engines/index.ts';
import { createContext } from '../host/context.ts';
import { catchSignals, interruption } from '../host/interruption.ts';
import { formatEntry, Log } from '../host/log.ts';
import type { TerminalSize } from '../link/protocol.ts';
import type { Plan, Secrets } from '../plan/types.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { writeLine } from '../shared/json-lines.ts';
import { within } from '../shared/waiting.ts';
import { BusyError, lockWorkspace } from './lock.ts';
import { awaitPrompts } from './readiness.ts';
import type { Response } from './session.ts';
import type { StartOptions } from './start-options.ts';
import { dropStartOptions, keepStartOptionsWithRun, saveStartOptions } from './start-options.ts';
import { Supervisor } from './supervisor.ts';
import { UnreadLog } from './unread-log.ts';

/** It arrives over IPC, since it holds secrets. */
export interface DaemonConfig {
  plan: Plan;
  secrets: Secrets;
  engine: string;
  verbosity: number;
  /** Absent when it is to take over a running sandbox. */
  fresh?: { size: TerminalSize; startOptions: StartOptions };
}

export type Progress = { said: string } | { ready: true } | { failed: string; fix: string; lostLock: boolean };

const CHECK_EVERY_MS = 15_000;

export async function supervise(): Promise<number> {
  const [config] = (await once(process, 'message')) as [DaemonConfig];
  const { plan, fresh } = config;
  const tell = (progress: Progress): Promise<unknown> =>
    new Promise((sent) => process.send?.(progress, undefined, {}, sent));
  let detached = false;
  const unreadLog = new UnreadLog(plan.home, plan.sandbox.id);
  process.once('exit', () => unreadLog.flush());
  const log = new Log((entry) =>
    detached ? unreadLog.append(formatEntry(entry)) : tell({ said: formatEntry(entry) }),
  );
  log.verbosity = config.verbosity;
  log.hide(Object.values(config.secrets.host));
  const context = { ...createContext(process.env, log), home: plan.home };
  process.on('SIGHUP', () => undefined);
  const signal = catchSignals(['SIGTERM', 'SIGINT']);
  // A parent that leaves before the prompt is up has given up on this start.
  process.once('disconnect', () => detached || process.kill(process.pid, 'SIGTERM'));

  let supervisor: Supervisor | undefined;
  try {
    supervisor = new Supervisor(
      context,
      config,
      engineNamed(context, config.engine),
      await lockWorkspace(context, plan.workspace),
    );
    await (fresh ? startAgents(supervisor, fresh, signal) : supervisor.adopt(signal));
    const serving = serve(supervisor, signal);
    detached = true;
    log.verbosity = 0;
    await tell({ ready: true });
    await serving;
    await supervisor.stop();
    return 0;
  } catch (error) {
    await supervisor?.stop();
    const fix = error instanceof SandyError ? error.fix : 'Run again with -vv to see the steps.';
    if (detached) log.error(errorMessage(error), fix);
    await tell({ failed: errorMessage(error), fix, lostLock: error instanceof BusyError && error.joinable });
    return 1;
  }
}

async function startAgents(
  supervisor: Supervisor,
  { size, startOptions }: NonNullable<DaemonConfig['fresh']>,
  signal: AbortSignal,
): Promise<void> {
  const { home, workspace, signIns } = supervisor.plan;
  await supervisor.start(signal);
  await supervisor.openPanes(size);
  const notes = await awaitPrompts(() => supervisor.describe(), signIns, signal);
  for (const note of notes) supervisor.session.context.log.warn(note);
  saveStartOptions(home, workspace.name, startOptions);
  keepStartOptionsWithRun(home, workspace.name, startOptions);
}

/** Until a signal comes, the last agent has gone or the sandbox has ended. */
async function serve(supervisor: Supervisor, signal: AbortSignal): Promise<void> {
  const { session, plan } = supervisor;
  const { log } = session.context;
  const closed = new AbortController();
  const check = async (): Promise<Response> => {
    if (supervisor.isEnding()) return {};
    const description = await supervisor.describe();
    if (description?.open === false) setImmediate(() => closed.abort());
    return { background: true, description };
  };
  session.onRequest('describe', check);
  // The operator's own socket, so that a restart has the settings and keys that this start had.
  session.onRequest('environment', () => ({ env: process.env }));
  session.onRequest('messages', () => {
    const stream = new PassThrough();
    const stop = session.messages.listen((message) => stream.writableLength < 1 << 20 && writeLine(stream, message));
    return { stream: stream.once('close', stop) };
  });
  // Two misses in a row, as in the bash sandy, whose scripts look at a container just after its tmux has gone.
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
