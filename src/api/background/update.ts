import { engineNamed } from '../../engines/index.ts';
import type { Context } from '../../host/context.ts';
import { recordVersions, unpinned } from '../../images/versions.ts';
import type { Planned } from '../../plan/index.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { utcSeconds } from '../../shared/text.ts';
import { callSupervisor } from '../../supervisor/control/socket.ts';
import { argsForRestart } from '../../supervisor/restart-arguments.ts';
import type { RunRecord } from '../../supervisor/run-record.ts';
import { readStartOptions, restoreSettings, saveStartOptions } from '../../supervisor/start-options.ts';
import { type LaunchOptions, planLaunch } from '../planning/index.ts';
import { askPanes } from '../upkeep/survey.ts';
import { updateImage } from '../upkeep/update-image.ts';
import { startPlanned } from './start.ts';
import { stopBackground } from './stop.ts';

/** One look-up serves all the sandboxes of one command. */
const FRESH_MS = 60_000;

/** One background sandbox, after what it would now run has been built. */
export interface Candidate {
  record: RunRecord;
  /** `undefined` when planning or building failed. */
  stale: boolean | undefined;
  restart(): Promise<void>;
}

/** A `dry` run looks nothing up and builds nothing, so it finds only the updates that sandy already knows of. */
export async function prepareUpdate(
  base: Context,
  record: RunRecord,
  { rebuild, dry }: { rebuild: boolean; dry: boolean },
  signal: AbortSignal,
): Promise<Candidate> {
  const { workspace, guest } = record.plan;
  const env = (await callSupervisor(base.home, workspace.name, 'environment'))?.env as NodeJS.ProcessEnv | undefined;
  const context = { ...base, env: { ...(env ?? base.env) } };
  const agents = {
    name: 'SANDY_AGENT',
    text: guest.agents.map(({ name }) => name).join(','),
    origin: 'the running sandbox',
  };
  const startOptions = readStartOptions(base.home, workspace.name) ?? { settings: [agents], agentArgs: [] };
  restoreSettings(context.env, startOptions);
  const agentArgs = argsForRestart(startOptions);
  const request = { command: { kind: 'panes' as const }, agentArgs, newSession: false, daemon: true };
  const options: LaunchOptions = { workspace, request, settings: startOptions.settings, rebuild: false };
  const restart = async (): Promise<void> => {
    await stopBackground(context, workspace);
    saveStartOptions(base.home, workspace.name, startOptions);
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
      return { record, restart, stale };
    }
    const job = { name: workspace.name, sandboxDir: plan.sandboxDir, engine: engine.name, image: plan.image };
    if (rebuild) recordVersions(plan.sandboxDir, { versions: unpinned(plan.image) });
    else if (await updateImage(context, job, FRESH_MS)) ({ plan } = await planLaunch(context, options));
    await engine.prepare(plan.image, { effort: rebuild ? 'rebuild' : 'check', signal });
    return { record, restart, stale: await isStale() };
  } catch (error) {
    signal.throwIfAborted();
    base.log.warn(`${workspace.name} is left as it is: ${errorMessage(error)}`);
    return { record, restart, stale: undefined };
  }
}

/** `undefined` when the sandbox does not say. An agent in mid-turn is not idle, however still its screen. */
export async function idleMinutes({ home }: Context, name: string): Promise<number | undefined> {
  const description = await askPanes(home, name);
  if (description?.panes.some(({ state }) => state === 'busy')) return 0;
  return description && Math.max(0, Math.floor((Date.now() / 1000 - description.activeAt) / 60));
}

function guestOf({ mounts }: Planned['plan']): string {
  return JSON.stringify(mounts.find(({ target }) => target === GUEST_DIR));
}
