import { engineNamed } from '../../engines/index.ts';
import type { Context } from '../../host/context.ts';
import { createContext } from '../../host/context.ts';
import type { LogEntry } from '../../host/log.ts';
import { Log } from '../../host/log.ts';
import { connectTo } from '../../host/unix-socket.ts';
import { recordVersions, unpinned } from '../../images/versions.ts';
import type { Planned } from '../../plan/index.ts';
import type { ErrorJson } from '../../shared/errors.ts';
import { asSandyError, errorMessage, errorToJson, Interrupted, SandyError } from '../../shared/errors.ts';
import { firstLine, writeLine } from '../../shared/json-lines.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { utcSeconds } from '../../shared/text.ts';
import { interruption } from '../../shared/waiting.ts';
import { MAX_LINE_BYTES } from '../../supervisor/control/client.ts';
import type { RunRecord } from '../../supervisor/run-record.ts';
import { argsForRestart, readStartOptions, restoreSettings, saveStartOptions } from '../../supervisor/start-options.ts';
import { dropSandboxedFolders } from '../../workspace/search-path.ts';
import { type LaunchOptions, planLaunch } from '../planning/index.ts';
import { updateImage } from '../upkeep/update-image.ts';
import { startPlanned } from './start.ts';
import { stopBackground } from './stop.ts';

/** One look-up serves all the sandboxes of one command. */
const FRESH_MS = 60_000;

/** A `dry` run looks nothing up and builds nothing, so it finds only the updates that sandy already knows of. */
export interface UpdateOrder {
  record: RunRecord;
  rebuild: boolean;
  dry: boolean;
  verbosity: number;
}

/** `stale` is absent when planning or building failed. `restarted` answers the line that asks for the restart. */
export type UpdateProgress =
  { entry: LogEntry } | { prepared: true; stale?: boolean } | { restarted: true } | { failed: ErrorJson };

/** Runs in a child of the sandbox's supervisor, so `env` has the keys of the first start. It ends when the socket does. */
export async function serveUpdate(env: NodeJS.ProcessEnv, path: string): Promise<void> {
  const socket = await connectTo(path);
  const left = new AbortController();
  socket.once('close', () => left.abort(new Interrupted('SIGTERM', 143)));
  const tell = (progress: UpdateProgress): void => writeLine(socket, progress);
  const order = (await firstLine(socket, MAX_LINE_BYTES)) as UpdateOrder | undefined;
  if (!order) return;
  // Waiting for the next line also makes the socket notice that the command has gone.
  const goAhead = firstLine(socket, MAX_LINE_BYTES);
  const context = createContext(env, new Log((entry) => tell({ entry })), '/');
  context.log.verbosity = order.verbosity;
  try {
    dropSandboxedFolders(context);
    const { stale, restart } = await prepare(context, order, left.signal);
    tell({ prepared: true, stale });
    if (!(await goAhead)) return;
    socket.resume();
    await restart();
    tell({ restarted: true });
  } catch (error) {
    tell({ failed: errorToJson(asSandyError(error)) });
  }
  await interruption(left.signal);
}

async function prepare(
  context: Context,
  { record, rebuild, dry }: UpdateOrder,
  signal: AbortSignal,
): Promise<{ stale?: boolean; restart(): Promise<void> }> {
  const { sandbox, workspace, guest } = record.plan;
  const agents = {
    name: 'SANDY_AGENT',
    text: guest.agents.map(({ name }) => name).join(','),
    origin: 'the running sandbox',
  };
  const startOptions = readStartOptions(context.home, sandbox.id) ?? { settings: [agents], agentArgs: [] };
  restoreSettings(context.env, startOptions);
  const agentArgs = argsForRestart(startOptions);
  const request = { command: { kind: 'panes' as const }, agentArgs, newSession: false, daemon: true };
  const options: LaunchOptions = { sandbox, workspace, request, settings: startOptions.settings, rebuild: false };
  const restart = async (): Promise<void> => {
    await stopBackground(context, sandbox);
    saveStartOptions(context.home, sandbox.id, startOptions);
    // Planned again: the agent could change the workspace until a moment ago.
    const planned = await planLaunch(context, options);
    planned.plan.updatedAt = utcSeconds(new Date());
    if (!(await startPlanned(context, planned, options, signal)))
      throw new SandyError('sandbox_busy', 'Another sandy took the workspace.', 'See sandy --list.');
  };
  try {
    let { plan } = await planLaunch(context, { ...options, rebuild, preview: dry });
    const engine = engineNamed(context, record.engine);
    const isStale = async (): Promise<boolean> =>
      guestOf(plan) !== guestOf(record.plan) || engine.isStale(record.plan, plan);
    if (dry) {
      const stale = rebuild || (await engine.workToPrepare(plan.image)) !== 'nothing' || (await isStale());
      return { restart, stale };
    }
    const job = { id: sandbox.id, sandboxDir: plan.sandboxDir, engine: engine.name, image: plan.image };
    if (rebuild) recordVersions(plan.sandboxDir, { versions: unpinned(plan.image) });
    else if (await updateImage(context, job, FRESH_MS)) ({ plan } = await planLaunch(context, options));
    await engine.prepare(plan.image, { effort: rebuild ? 'rebuild' : 'check', signal });
    return { restart, stale: await isStale() };
  } catch (error) {
    signal.throwIfAborted();
    context.log.warn(`${sandbox.id} is left as it is: ${errorMessage(error)}`);
    return { restart };
  }
}

/** The directory is named for a hash of the guest in it. */
function guestOf({ mounts }: Planned['plan']): string | undefined {
  const mount = mounts.find(({ target }) => target === GUEST_DIR);
  return mount?.kind === 'bind' ? mount.source : undefined;
}
