// The checkpoints before and after a run, and the copy of a new task.
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { type History, withHistory } from '../../checkpoints/history.ts';
import { beginRun, endRun } from '../../checkpoints/runs.ts';
import { checkpointSettings } from '../../checkpoints/settings.ts';
import { hostConfig } from '../../config/load.ts';
import type { Context } from '../../host/context.ts';
import type { Plan, RunPlace } from '../../plan/types.ts';
import { asSandyError, unless } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import { commandFor } from '../../store/identity.ts';
import { IN_RUN, IN_SANDBOX, STATE_DIRS } from '../../store/layout.ts';
import { DISK_FULL } from '../../store/reserve.ts';
import { hasEntry } from '../../store/stored-json.ts';
import { sayOnce } from '../hints.ts';
import type { Session } from '../session.ts';

export async function checkpointService(session: Session, signal: AbortSignal): Promise<void> {
  const { plan, context, adopted } = session;
  const { sandbox, checkpoints: settings, task } = plan;
  if (!settings) return;
  session.afterStop(async () => {
    // The checkpoints go by the workspace's path.
    const hasMoved = !task && session.guardState && session.guardState.workspace !== sandbox.workspace;
    if (!hasMoved) await lastCheckpoint(session.reportingContext('checkpoints'), plan, false);
  });
  const isNewTask = task && !hasEntry(join(plan.sandboxDir, STATE_DIRS.copy));
  if (adopted || !(settings.isOn || isNewTask)) return;
  const copy = isNewTask
    ? await withHistory(
        context,
        sandbox,
        settings,
        async (it) => (await import('../../tasks/copy.ts')).makeCopy(it, task.copy),
        signal,
      )
    : undefined;
  if (!settings.isOn) return;
  try {
    const begin = async (history: History): Promise<string[]> => {
      const skips = await beginRun(history, copy);
      return [...(skips && !task ? [skips] : []), ...uncoveredMounts(plan, history)];
    };
    sayOnce(context, plan, await withHistory(context, sandbox, settings, begin, signal));
    context.log.step('Took a checkpoint');
  } catch (error) {
    signal.throwIfAborted();
    const { message, fix } = asSandyError(error);
    session.warn(
      'checkpoints',
      `No checkpoint was taken, so ${commandFor(sandbox)} --undo cannot take this run back. ${message} ${fix}`,
    );
  }
}

/** A hint for each place beside the workspace where the agent can write. */
function uncoveredMounts({ mounts, sandbox }: Plan, { place }: History): string[] {
  const covered = [place.root, ...(place.outside ? [place.outside.root] : [])];
  const sources = mounts.flatMap((it) =>
    it.role === 'workspace' && it.kind === 'bind' && !it.readOnly ? it.source : [],
  );
  return [...new Set(sources)]
    .filter((source) => !covered.some((root) => isWithin(root, source)))
    .map(
      (source) =>
        `${printable(source)} is mounted writable. ${commandFor(sandbox)} --undo takes back nothing outside the workspace.`,
    );
}

export function checkpointAfterCrash(context: Context, run: RunPlace): Promise<void> {
  return lastCheckpoint(context, run, true);
}

async function lastCheckpoint(
  context: Context,
  run: RunPlace & Pick<Plan, 'checkpoints'>,
  isLate: boolean,
): Promise<void> {
  const mark = join(run.runDir, IN_RUN.checkpointed);
  if (!hasEntry(mark)) return;
  if (run.sandbox.task === undefined && !hasEntry(run.sandbox.workspace)) return;
  const settings = run.checkpoints ?? checkpointSettings(hostConfig(context));
  try {
    await withHistory(context, run.sandbox, settings, (history) => endRun(history, isLate));
  } catch (error) {
    const { message, fix } = asSandyError(error);
    const command = commandFor(run.sandbox);
    // A rename works on a full disk.
    const isDue = unless(
      [...DISK_FULL, 'ENOENT'],
      () => renameSync(mark, join(run.sandboxDir, IN_SANDBOX.overdueCheckpoint)) ?? true,
    );
    const next = isDue
      ? `The next launch, ${command} --diff or --undo takes it.`
      : `The one before it is kept: find it with ${command} --checkpoints, and go back with --undo --from ID.`;
    context.log.warn(`The checkpoint after the run failed. ${message} ${fix}\n${next}`);
  }
}
