import { setImmediate } from 'node:timers/promises';
import { chooseEngine } from '../engines/index.ts';
import type { Engine } from '../engines/types.ts';
import { newRunId } from '../facts/index.ts';
import type { Context } from '../host/context.ts';
import { withRunId } from '../plan/engine-plan.ts';
import type { Planned } from '../plan/index.ts';
import type { Plan } from '../plan/types.ts';
import { HeadStart, rememberStart } from '../supervisor/head-start.ts';
import { BusyError, lockSandbox } from '../supervisor/lock.ts';
import { recoverCrashedRun } from '../supervisor/recovery/index.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { runInForeground } from './foreground.ts';
import { joinLiveSandbox } from './join.ts';
import type { LaunchOptions, PlannedLaunch } from './planning/index.ts';
import { planLaunch, planWithoutWorkspace } from './planning/index.ts';
import type { Terminal } from './terminal.ts';

/** Runs what the operator asked for in a new sandbox, and gives its exit status. */
export async function launch(
  context: Context,
  options: LaunchOptions,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<number> {
  const supervisor = await startSandbox(context, options, signal, ({ command }) => {
    if (command.kind === 'panes') terminal.require();
  });
  try {
    return await runInForeground(supervisor, terminal, signal);
  } finally {
    await supervisor.stop();
  }
}

/** Starts a sandbox under a supervisor in this process. `check` runs after all other validation, before anything is built. */
export async function startSandbox(
  context: Context,
  options: LaunchOptions,
  signal: AbortSignal,
  check?: (plan: Plan) => void,
): Promise<Supervisor> {
  await recoverCrashedRun(context, options.sandbox);
  const { planned, engine, headStart } = await planWithHeadStart(context, options, check, signal);
  const lock = headStart?.lock ?? (await lockSandbox(context, options.sandbox));
  const supervisor = new Supervisor(context, planned, engine, lock);
  try {
    await supervisor.start(signal, headStart);
    if (!headStart) rememberStart(context, planned.plan, planned.config, engine.name);
    return supervisor;
  } catch (error) {
    await supervisor.stop();
    throw error;
  }
}

/** Plans, and prepares the engine. A sandbox that was started meanwhile is kept only if it is the one that was planned. */
async function planWithHeadStart(
  context: Context,
  options: LaunchOptions,
  check: ((plan: Plan) => void) | undefined,
  signal: AbortSignal,
): Promise<{ planned: PlannedLaunch; engine: Engine; headStart?: HeadStart }> {
  let headStart: HeadStart | undefined;
  let wasAbandoned = false;
  const abandon = async (): Promise<void> => {
    const abandoned = headStart;
    headStart = undefined;
    wasAbandoned ||= abandoned !== undefined;
    await abandoned?.abandon();
  };
  const { approve } = options;
  // A question may stay open for hours, and nothing should run or stay locked meanwhile.
  const asking = {
    ...options,
    approve: approve && (async (request) => abandon().then(() => approve(request))),
  } satisfies LaunchOptions;
  try {
    const planned = await planLaunch(context, asking, async (config, stamp) => {
      if (!options.rebuild) headStart = await HeadStart.begin(context, options.sandbox, config, stamp);
    });
    const engine = await chooseEngine(context, planned.plan);
    check?.(planned.plan);
    if (headStart && !headStart.fits(planned.plan, engine.name)) {
      context.log.step('Starting anew, since the plan has changed');
      await abandon();
    }
    // Planning never yields, and the engine may be waiting to make the early sandbox's last mounts.
    if (headStart) await setImmediate();
    await engine.prepare(planned.plan.image, { effort: options.rebuild ? 'rebuild' : 'trust', signal });
    // No engine may be given a directory that it has mounted from and that was deleted since. See `mountsDir`.
    if (wasAbandoned) planned.plan = withRunId(planned.plan, newRunId());
    return { planned, engine, headStart };
  } catch (error) {
    await abandon();
    throw error;
  }
}

/** Runs a program in the workspace's live sandbox, or else in a new one. */
export function joinOrLaunch(
  context: Context,
  options: LaunchOptions,
  argv: string[],
  terminal: Terminal,
  signal: AbortSignal,
): Promise<number> {
  return joinOrStart(
    () => joinLiveSandbox(context, options.sandbox, argv, terminal, signal),
    () => launch(context, options, terminal, signal),
  );
}

/** `join` gives `undefined` when no sandbox is live. */
export async function joinOrStart<T>(join: () => Promise<T | undefined>, start: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return (await join()) ?? (await start());
    } catch (error) {
      // Another launch won the lock just now, so there is a sandbox to join after all.
      if (!(error instanceof BusyError && error.joinable)) throw error;
    }
  }
}

/** Builds or installs what a launch would need. */
export async function build(context: Context, options: LaunchOptions, signal: AbortSignal): Promise<void> {
  const { plan } = await planWithoutWorkspace(context, options);
  const engine = await chooseEngine(context, plan, { isBuildOnly: true });
  await engine.prepare(plan.image, { effort: options.rebuild ? 'rebuild' : 'check', signal });
}

/** The plan that a launch would carry out. It asks nothing and changes nothing. */
export function previewLaunch(context: Context, options: LaunchOptions): Promise<Planned> {
  return planLaunch(context, { ...options, approve: undefined, preview: true });
}
