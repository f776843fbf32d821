// What can be learnt about a crashed run, from its records or without them.

import { lstatSync } from 'node:fs';
import { uptime } from 'node:os';
import { dirname, join } from 'node:path';
import type { Engine } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import { bootId } from '../../host/process-identity.ts';
import type { Plan, RunPlace } from '../../plan/types.ts';
import { CLOCK_SLACK_MS, hasIdentity, isAnother, storedBaseline } from '../../protection/watch/baseline.ts';
import { reconstruct } from '../../protection/watch/reconstruct.ts';
import { type GuardState, guardStateOf, relocate } from '../../protection/watch/roots.ts';
import { printable } from '../../shared/text.ts';
import { IN_SANDBOX } from '../../store/layout.ts';
import * as untrusted from '../../untrusted/index.ts';

/** `here` is the workspace of the present command, which may be that run's under a new name. */
export function inspectCrashedRun(
  context: Context,
  run: Plan | RunPlace,
  engine: Engine | undefined,
  here?: string,
): CrashedRun {
  const guardState = guardStateAfter(context, run, here);
  const bootedMs = Date.now() - uptime() * 1000;
  const { startedMs = bootedMs, boot } = guardState?.baseline ?? {};
  // A virtual machine that was paused seems to have booted later than it did.
  const hasRebooted = bootedMs > startedMs && (boot ? boot !== bootId() : bootId() === undefined);
  const byReboot = hasRebooted ? bootedMs : undefined;
  const hadVenvOverlay = !('guest' in run) || run.guest.env.SANDY_VENV_OVERLAY_ACTIVE !== undefined;
  return { guardState, endedMs: engine?.endedAt(run) ?? byReboot, hadVenvOverlay };
}

function guardStateAfter(context: Context, run: Plan | RunPlace, here: string | undefined): GuardState | undefined {
  const { path } = run.workspace;
  const planned = 'guards' in run ? run.guards : undefined;
  const baseline = storedBaseline(run.runDir);
  if (planned && baseline) return followed(context, guardStateOf(planned, baseline, path), here);
  // A task never had the workspace.
  if (run.sandbox.task !== undefined) return undefined;
  const startedMs = baseline?.startedMs ?? launchTime(run);
  const workspace = untrusted.statAt(path);
  // A directory that was made after the launch is a new one at the same path, which the agent never saw.
  if (workspace?.kind !== 'folder' || workspace.birthtimeMs > startedMs + CLOCK_SLACK_MS) return undefined;
  context.log.warn(
    "The last run's records are damaged or gone, so sandy goes by the times of files to sweep up after it.",
  );
  return reconstruct(context, path, startedMs, planned);
}

function followed({ log }: Context, guardState: GuardState, here: string | undefined): GuardState {
  const { baseline } = guardState;
  const nearby = (folder: string): string[] =>
    (untrusted.entriesAt(folder) ?? []).flatMap(({ name, kind }) => (kind === 'folder' ? [join(folder, name)] : []));
  const moves = Object.entries(baseline.roots ?? {})
    .filter(([from, identity]) => isAnother(from, identity))
    .map(([from, identity]) => {
      const to = [...(here ? [here] : []), ...nearby(dirname(from))].find((it) => hasIdentity(it, identity));
      return { from, to };
    });
  for (const { from } of moves.filter(({ to }) => !to)) {
    log.warn(
      printable(
        `${from} is not the directory that the last run had. If you moved that one, it was not swept: look before you run git there.`,
      ),
    );
  }
  return moves.length > 0 ? relocate(guardState, moves) : guardState;
}

/** Estimates the launch's time from two files that it wrote. With neither it gives 0, so the sweep suspects every file. */
function launchTime({ runDir, sandboxDir }: RunPlace): number {
  const times = [
    lstatSync(runDir).birthtimeMs,
    untrusted.statAt(join(sandboxDir, IN_SANDBOX.lastVersion))?.mtimeMs ?? 0,
  ].filter(Boolean);
  return times.length > 0 ? Math.min(...times) : 0;
}

/** Runs under the lock once a crashed run's sandbox has been ended, while its `runDir` is still there. */
export type CrashTask = (context: Context, place: RunPlace, crashed: CrashedRun) => void | Promise<void>;

/** What could be learnt about a crashed run. */
export interface CrashedRun {
  /** Absent when there is nothing to sweep. */
  guardState: GuardState | undefined;
  /** When its sandbox ended at the latest, if that is known. */
  endedMs: number | undefined;
  hadVenvOverlay: boolean;
}
