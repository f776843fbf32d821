import { chooseEngine } from '../engines/index.ts';
import type { Context } from '../host/context.ts';
import { catchSignals } from '../host/interruption.ts';
import { BusyError, lockWorkspace, recoverCrashedRun } from '../supervisor/lock.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { requireTerminal, runInForeground } from './foreground.ts';
import { joinLiveSandbox } from './join.ts';
import { type LaunchOptions, planLaunch } from './planning/index.ts';

/** Runs what the operator asked for in a new sandbox, and gives its exit status. */
export async function launch(context: Context, options: LaunchOptions, signal = catchSignals()): Promise<number> {
  await recoverCrashedRun(context, options.workspace);
  const planned = await planLaunch(context, options);
  const engine = await chooseEngine(context, planned.plan);
  if (options.request.command.kind === 'panes') requireTerminal();
  await engine.prepare(planned.plan.image, { effort: options.rebuild ? 'rebuild' : 'trust', signal });
  const supervisor = new Supervisor(context, planned, engine, await lockWorkspace(context, options.workspace));
  try {
    await supervisor.start(signal);
    return await runInForeground(supervisor, options, signal);
  } finally {
    await supervisor.stop();
  }
}

/** Runs a program in the workspace's live sandbox, or else in a new one. */
export async function joinOrLaunch(context: Context, options: LaunchOptions, argv: string[]): Promise<number> {
  const signal = catchSignals();
  for (;;) {
    try {
      return (
        (await joinLiveSandbox(context, options.workspace, argv, signal)) ?? (await launch(context, options, signal))
      );
    } catch (error) {
      // Another launch won the lock just now, so there is a sandbox to join after all.
      if (!(error instanceof BusyError && error.joinable)) throw error;
    }
  }
}
