// What a killed supervisor leaves, and how it is cleared.

import { join } from 'node:path';
import { allEngines, engineNamed, recordedEngine, UNKNOWN_ENGINE } from '../../engines/index.ts';
import { removeMountPoints } from '../../engines/mount-points.ts';
import type { Engine } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import type { Plan, RunPlace } from '../../plan/types.ts';
import { isAnother, storedBaseline } from '../../protection/watch/baseline.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { removeTree } from '../../shared/files.ts';
import { IN_RUN, runDir, sandboxDir } from '../../store/layout.ts';
import { recordedTask, recordedWorkspace } from '../../store/sandbox-records.ts';
import { hasEntry } from '../../store/stored-json.ts';
import { intactRunRecord, type RunRecord, readRunRecord, removeRunFolders, startingEngine } from '../run-record.ts';
import { AFTER_CRASH } from '../services/index.ts';
import { type CrashedRun, inspectCrashedRun } from './crashed-run.ts';

/**
 * True when the agents of a dead supervisor still run, and a successor could guard them: the baseline is whole, and the
 * workspace is still the same directory. Throws if their engine is down.
 */
export async function outlivesSupervisor(context: Context, record: RunRecord | undefined): Promise<boolean> {
  if (!record?.hasPanes) return false;
  const { path } = record.plan.workspace;
  const baseline = storedBaseline(record.plan.runDir);
  const identity = baseline?.roots?.[path];
  if (!baseline || (identity && isAnother(path, identity))) return false;
  const engine = engineNamed(context, record.engine);
  return engine.capabilities.outlivesSupervisor && engine.isRunning(record.plan);
}

export interface Clearing {
  /** The operator is moving to another engine, so the last one may be down. */
  leaving?: boolean;
  /** The workspace of the present command. */
  here?: string;
}

/** The caller holds the lock. Ends the last run's sandbox and does what its supervisor would have done at exit. */
export async function clearLeftovers(context: Context, name: string, { leaving, here }: Clearing = {}): Promise<void> {
  const { home } = context;
  const record = readRunRecord(home, name);
  const marked = startingEngine(home, name);
  const starting = allEngines(context).find((it) => it.name === marked);
  if (record || starting || hasLostRecord(home, name)) {
    const run = record?.plan ?? placeWithoutRecord(home, name, here);
    // The run's directory stays, so that the next launch in that workspace sweeps it.
    if (!run) return;
    const named = record?.engine ?? starting?.name ?? recordedEngine(run.sandboxDir) ?? UNKNOWN_ENGINE;
    const engine = named === UNKNOWN_ENGINE && !record ? undefined : engineNamed(context, named);
    await sweepUp(context, run, engine, { leaving, here, hasBegun: !starting });
  }
  removeRunFolders(home, name);
}

function placeWithoutRecord(home: string, name: string, here: string | undefined): RunPlace | undefined {
  const folder = sandboxDir(home, name);
  const path = recordedWorkspace(folder) ?? here;
  if (!path) return undefined;
  return {
    sandbox: { id: name, workspace: path, task: recordedTask(folder) },
    workspace: { path, typedPath: path, sandboxPath: path, name },
    home,
    sandboxDir: folder,
    runDir: runDir(home, name),
  };
}

/** A run was started, and its record is damaged or gone. */
export function hasLostRecord(home: string, name: string): boolean {
  const has = (file: string): boolean => hasEntry(join(runDir(home, name), file));
  return [IN_RUN.record, IN_RUN.baseline].some(has) && !has(IN_RUN.spentRecord) && !intactRunRecord(home, name);
}

async function sweepUp(
  context: Context,
  run: Plan | RunPlace,
  engine: Engine | undefined,
  { leaving, here, hasBegun }: Clearing & { hasBegun: boolean },
): Promise<void> {
  context.log.step('Clearing what a crashed run left');
  await engine?.recover(run).catch((error) => {
    if (!(leaving && error instanceof SandyError)) throw error;
  });
  const crashed = hasBegun ? inspectCrashedRun(context, run, engine, here) : forgetStart(run);
  for (const task of AFTER_CRASH) {
    try {
      await task(context, run, crashed);
    } catch (error) {
      context.log.warn(`A step of the clean-up after a crash failed: ${errorMessage(error)}`);
    }
  }
}

/** No agent has run, so what has changed since is the user's work: it is neither swept nor put down to the run. */
function forgetStart(run: RunPlace): CrashedRun {
  removeTree(join(run.runDir, IN_RUN.checkpointed));
  removeMountPoints(run);
  return { guardState: undefined, endedMs: undefined, hadVenvOverlay: false };
}
