import { renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Plan, RunPlace } from '../plan/types.ts';
import { unless } from '../shared/errors.ts';
import { readRecord, removeTree, updateFile } from '../shared/files.ts';
import { replaceSynced, syncPath } from '../store/durable.ts';
import { IN_RUN, lockDir, mountsDirsOf, runDir } from '../store/layout.ts';
import { type Holder, lockHolder } from '../store/lock.ts';
import { RunRecordSchema } from '../store/schemas/run-record.ts';
import { readIfIntact } from '../store/stored-json.ts';

/** What a successor needs to take a run over or clean up after it. It is there from before the start to after the end. */
export interface RunRecord {
  format: 1;
  engine: string;
  /** The agents were started in tmux, so the sandbox can outlive the command that started it. */
  hasPanes: boolean;
  plan: Plan;
}

/** A workspace's sandbox as the disk shows it. A record with no live holder is what a crash left. */
export interface RunState {
  holder: Holder | undefined;
  record: RunRecord | undefined;
}

export function writeRunRecord(record: Omit<RunRecord, 'format'>): void {
  replaceSynced(join(record.plan.runDir, IN_RUN.record), JSON.stringify({ format: 1, ...record }));
}

/** When the run began, in milliseconds since the epoch. */
export function runRecordTime(home: string, name: string): number | undefined {
  return statSync(join(runDir(home, name), IN_RUN.record), { throwIfNoEntry: false })?.mtimeMs;
}

export function markStarting({ runDir }: RunPlace, engine: string): void {
  updateFile(join(runDir, IN_RUN.starting), engine);
}

/** It waits for the disk: if the mark came back after a power cut, nobody would sweep up after the agent. */
export function markBegun({ runDir }: RunPlace): void {
  removeTree(join(runDir, IN_RUN.starting));
  syncPath(runDir);
}

/**
 * Removes the directories of a sandbox's run, without reading its record, which may be damaged. The caller holds the
 * lock.
 */
export function removeRunFolders(home: string, id: string): void {
  for (const folder of mountsDirsOf(home, id)) removeTree(folder);
  // Last, since this folder is what tells the next launch of a crash.
  const run = runDir(home, id);
  // A kill between two of these steps must not look like a run whose record or baseline was lost.
  unless(['ENOENT', 'ENOTDIR', 'ENOSPC'], () => renameSync(join(run, IN_RUN.record), join(run, IN_RUN.spentRecord)));
  removeTree(join(run, IN_RUN.baseline));
  removeTree(run);
}

/** The engine of a run in which no agent can have run yet. */
export function startingEngine(home: string, name: string): string | undefined {
  return readRecord(join(runDir(home, name), IN_RUN.starting));
}

export function readRunRecord(home: string, name: string): RunRecord | undefined {
  const record = intactRunRecord(home, name);
  // A SANDY_HOME that was copied or moved brings along records of runs that are not its own.
  return record?.plan.runDir === runDir(home, name) ? record : undefined;
}

/** Like `readRunRecord`, but also gives a record that was copied from another `SANDY_HOME`. */
export function intactRunRecord(home: string, name: string): RunRecord | undefined {
  const record = readIfIntact(join(runDir(home, name), IN_RUN.record), RunRecordSchema) as RunRecord | undefined;
  // The plans of earlier releases name their sandbox only in `workspace`.
  if (record) record.plan.sandbox ??= { id: record.plan.workspace.name, workspace: record.plan.workspace.path };
  return record;
}

export function runState(home: string, name: string): RunState {
  return { holder: lockHolder(lockDir(home, name)), record: readRunRecord(home, name) };
}
