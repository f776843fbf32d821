import { once } from 'node:events';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { listenAt } from '../../host/unix-socket.ts';
import { errorFromJson, SandyError } from '../../shared/errors.ts';
import { onLines, writeLine } from '../../shared/json-lines.ts';
import { distPath } from '../../shared/release.ts';
import { deferred, interruption, within } from '../../shared/waiting.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { IN_RUN } from '../../store/layout.ts';
import { callSupervisor, controlSocket, exchange, MAX_LINE_BYTES } from '../../supervisor/control/client.ts';
import { spawnUpdater } from '../../supervisor/daemon.ts';
import type { RunRecord } from '../../supervisor/run-record.ts';
import { askPanes, survey } from '../upkeep/survey.ts';
import type { UpdateOrder, UpdateProgress } from './updater.ts';

const DIAL_TIMEOUT_MS = 60_000;

/** One background sandbox, after what it would now run has been built. */
export interface Candidate {
  sandbox: SandboxIdentity;
  /** `undefined` when planning or building failed. */
  stale: boolean | undefined;
  /** Minutes since it was last active. `undefined` when it does not say. */
  idleMinutes(): Promise<number | undefined>;
  restart(): Promise<void>;
  /** Ends the process that would do the restart. */
  close(): void;
}

/** Builds what each background sandbox would now run, or only the one with the id `only`. */
export async function* prepareUpdates(
  context: Context,
  { only, rebuild, dry }: { only?: string; rebuild: boolean; dry: boolean },
  signal: AbortSignal,
): AsyncGenerator<Candidate> {
  const rebuilt = new Set<string>();
  for (const { id, state, record } of survey(context.home)) {
    if (state !== 'background' || !record || (only && only !== id)) continue;
    const image = JSON.stringify([record.engine, record.plan.image]);
    const order = { record, rebuild: rebuild && (dry || !rebuilt.has(image)), dry, verbosity: context.log.verbosity };
    yield await prepareUpdate(context, order, signal);
    rebuilt.add(image);
  }
}

async function prepareUpdate(context: Context, order: UpdateOrder, signal: AbortSignal): Promise<Candidate> {
  const { sandbox } = order.record.plan;
  const socket = await startUpdater(context, order.record);
  let answer = deferred<UpdateProgress>();
  const closed = once(socket, 'close').then(
    () => undefined,
    () => undefined,
  );
  onLines(socket, MAX_LINE_BYTES, (line) => {
    const progress = line as UpdateProgress;
    if ('entry' in progress) context.log.write(progress.entry);
    else answer.resolve(progress);
  });
  const ask = async (line: object): Promise<UpdateProgress> => {
    answer = deferred();
    writeLine(socket, line);
    const progress = await Promise.race([answer.promise, closed, interruption(signal).then(() => undefined)]);
    if (progress && !('failed' in progress)) return progress;
    socket.destroy();
    signal.throwIfAborted();
    throw progress ? errorFromJson(progress.failed) : updaterLost(sandbox);
  };
  const prepared = await ask(order);
  return {
    sandbox,
    stale: 'stale' in prepared ? prepared.stale : undefined,
    idleMinutes: () => idleMinutes(context, sandbox.id),
    restart: async () => void (await ask({ restart: true })),
    close: () => socket.destroy(),
  };
}

/** Has the supervisor start this sandy as its child, and gives the connection that the child opens. */
async function startUpdater(context: Context, { plan: { sandbox, runDir } }: RunRecord): Promise<Socket> {
  const request = {
    node: process.execPath,
    script: distPath('sandy.cjs'),
    socket: join(runDir, IN_RUN.updaterSocket(process.pid)),
  };
  const arrival = deferred<Socket>();
  const server = await listenAt(request.socket, (socket) =>
    arrival.resolve(socket.on('error', () => socket.destroy())),
  );
  try {
    const started = await callSupervisor(context.home, sandbox.id, 'startUpdater', request).catch(() => undefined);
    if (!started) spawnUpdater({ ...context, env: (await olderEnvironment(context, sandbox)) ?? context.env }, request);
    const socket = await within(DIAL_TIMEOUT_MS, arrival.promise);
    if (!socket) throw updaterLost(sandbox);
    return socket;
  } finally {
    server.close();
  }
}

/** A supervisor of an earlier release cannot start the updater, and hands out its environment for that. */
async function olderEnvironment({ home }: Context, { id }: SandboxIdentity): Promise<NodeJS.ProcessEnv | undefined> {
  const answer = await exchange<{ env: NodeJS.ProcessEnv }>(controlSocket(home, id), 'environment', {});
  answer?.stream.destroy();
  return answer?.reply.env;
}

function updaterLost({ workspace }: SandboxIdentity): SandyError {
  return new SandyError(
    'internal',
    `The process that updates ${workspace} has died.`,
    'Run sandy --update-sessions again.',
  );
}

/** An agent in mid-turn is not idle, however still its screen. */
async function idleMinutes({ home }: Context, id: string): Promise<number | undefined> {
  const description = await askPanes(home, id);
  if (description?.panes.some(({ state }) => state === 'busy')) return 0;
  return description && Math.max(0, Math.floor((Date.now() / 1000 - description.activeAt) / 60));
}
