import { join } from 'node:path';
import { lockDir, runDir } from '../host/home.ts';
import { type Holder, lockHolder } from '../host/lock.ts';
import type { Plan } from '../plan/types.ts';
import { readText, replaceFile } from '../shared/files.ts';
import { parseObject } from '../shared/json.ts';

/** What a successor needs to take a run over or clean up after it. It is there from before the start to after the end. */
export interface RunRecord {
  format: 1;
  engine: string;
  /** The agents were started in tmux, so the sandbox is of use without the command that started it. */
  hasPanes: boolean;
  plan: Plan;
}

/** A workspace's sandbox as the disk shows it. A record with no live holder is what a crash left. */
export interface RunState {
  holder: Holder | undefined;
  record: RunRecord | undefined;
}

export function writeRunRecord(record: Omit<RunRecord, 'format'>): void {
  replaceFile(join(record.plan.runDir, 'run.json'), JSON.stringify({ format: 1, ...record }));
}

export function readRunRecord(home: string, name: string): RunRecord | undefined {
  const record = parseObject(readText(join(runDir(home, name), 'run.json'))) as RunRecord | undefined;
  // A SANDY_HOME that was copied or moved brings along records of runs that are not its own.
  return record?.format === 1 && record.plan.runDir === runDir(home, name) ? record : undefined;
}

export function runState(home: string, name: string): RunState {
  return { holder: lockHolder(lockDir(home, name)), record: readRunRecord(home, name) };
}
