import { join } from 'node:path';
import { removeStubs } from '../../engines/mount-points.ts';
import type { Context } from '../../host/context.ts';
import type { Plan } from '../../plan/types.ts';
import { errorMessage } from '../../shared/errors.ts';
import { noteVenv } from '../../workspace/venv.ts';
import { type Baseline, storedBaseline, takeBaseline } from '../../workspace/watch/baseline.ts';
import { Inspector } from '../../workspace/watch/inspector.ts';
import { PacedJob } from '../../workspace/watch/paced-job.ts';
import { headNotice } from '../../workspace/watch/report.ts';
import { Triggers } from '../../workspace/watch/triggers.ts';
import type { Session } from '../session.ts';

const CHECK_EVERY_MS = 3000;
const SWEEP_EVERY_MS = 5000;
const NEW_VENV =
  '.venv was made during this run, and later runs keep using it. If it fails on the host, make it anew there: the sandbox then gets one of its own.';

/** Watches for what mounts cannot prevent, and reports at exit. */
export function protectionService(session: Session): void {
  const { plan, context } = session;
  const { guards } = plan;
  if (!guards) return;
  const baseline =
    (session.adopted && storedBaseline(plan.runDir)) ||
    takeBaseline(context.env, guards, plan.workspace.path, plan.runDir);
  let hasStopped = false;
  const teller =
    (way: 'warn' | 'alarm') =>
    (text: string): void => {
      if (hasStopped) context.log.warn(text);
      else session[way](text);
      session.showStatus('protection', 'see the warnings at exit');
    };
  const inspector = new Inspector(guards, baseline, {
    warn: teller('warn'),
    alarm: teller('alarm'),
    exposed() {
      session.cutOff.abort();
      return "The sandbox's traffic is cut.";
    },
  });
  const guarded = (job: () => void | Promise<void>) => async (): Promise<void> => {
    try {
      await job();
    } catch (error) {
      session.warn(`The watch on protected paths failed: ${errorMessage(error)}`);
    }
  };
  const check = new PacedJob(
    guarded(() => {
      onChange.refresh();
      inspector.check();
    }),
    CHECK_EVERY_MS,
  );
  const sweep = new PacedJob(
    guarded(() => {
      onStaging.refresh();
      return inspector.sweep();
    }),
    SWEEP_EVERY_MS,
  );
  const onChange = new Triggers(inspector.watched, guards.roots, () => check.ask());
  // The host's git enters a nested repository only once an index names it.
  const staged = guards.gitFolders.flatMap((folder) => ['index', 'rebase-merge'].map((name) => join(folder, name)));
  const onStaging = new Triggers([...staged, join(plan.workspace.path, '.git')], guards.roots, () => sweep.ask());
  onChange.refresh();
  onStaging.refresh();
  if (session.adopted) {
    inspector.check();
    sweep.ask();
  }
  session.afterStop(async () => {
    onChange.close();
    onStaging.close();
    await Promise.all([check.stop(), sweep.stop()]);
    hasStopped = true;
    await closeUp(context, plan, inspector, baseline);
  });
}

export async function protectionAfterCrash(context: Context, plan: Plan): Promise<void> {
  const baseline = storedBaseline(plan.runDir);
  if (!plan.guards || !baseline) return;
  const warn = (text: string): void => context.log.warn(text);
  const operator = { warn, alarm: warn, exposed: () => 'That run has ended.' };
  await closeUp(context, plan, new Inspector(plan.guards, baseline, operator), baseline);
}

/** The report goes straight to the log, so that a flood of earlier warnings cannot crowd it out. */
async function closeUp({ log, env }: Context, plan: Plan, inspector: Inspector, baseline: Baseline): Promise<void> {
  try {
    const { path } = plan.workspace;
    for (const text of [...(await inspector.finish()), ...headNotice(env, path, baseline)]) log.warn(text);
    if (!plan.guest.env.SANDY_VENV_OVERLAY_ACTIVE && noteVenv(plan.sandboxDir, path, baseline.startedMs))
      log.info(NEW_VENV);
  } finally {
    for (const path of removeStubs(plan))
      log.detail(env.SANDY_DEBUG_CLEANUP === '1' ? 0 : 2, `Removed the mount point ${path}`);
  }
}
