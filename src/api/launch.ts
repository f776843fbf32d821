import { chooseEngine } from '../engines/index.ts';
import type { Context } from '../host/context.ts';
import type { Planned } from '../plan/index.ts';
import type { Plan } from '../plan/types.ts';
import { BusyError, lockSandbox } from '../supervisor/lock.ts';
import { recoverCrashedRun } from '../supervisor/recovery/index.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { runInForeground } from './foreground.ts';
import { joinLiveSandbox } from './join.ts';
import type { LaunchOptions } from './planning/index.ts';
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
  const planned = await planLaunch(context, options);
  const engine = await chooseEngine(context, planned.plan);
  check?.(planned.plan);
  await engine.prepare(planned.plan.image, { effort: options.rebuild ? 'rebuild' : 'trust', signal });
  const supervisor = new Supervisor(context, planned, engine, await lockSandbox(context, options.sandbox));
  try {
    await supervisor.start(signal);
    return supervisor;
  } catch (error) {
    await supervisor.stop();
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
