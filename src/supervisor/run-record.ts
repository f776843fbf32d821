import { join } from 'node:path';
import * as v from 'valibot';
import type { Plan } from '../plan/types.ts';
import { replaceSynced } from '../store/durable.ts';
import { lockDir, runDir } from '../store/layout.ts';
import { type Holder, lockHolder } from '../store/lock.ts';
import { GuardsSchema } from '../store/schemas/guards.ts';
import { readIfIntact } from '../store/stored-json.ts';

/** What a successor needs to take a run over or clean up after it. It is there from before the start to after the end. */
export interface RunRecord {
  format: 1;
  engine: string;
  /** The agents were started in tmux, so the sandbox is of use without the command that started it. */
  hasPanes: boolean;
  plan: Plan;
}

const Strings = v.array(v.string());
/** It checks all that carries policy or says where the run is. The rest of a plan passes as it is. */
const RecordSchema = v.object({
  format: v.literal(1),
  engine: v.string(),
  hasPanes: v.boolean(),
  plan: v.looseObject({
    workspace: v.looseObject({ path: v.string(), name: v.string() }),
    home: v.string(),
    sandboxDir: v.string(),
    runDir: v.string(),
    launchedAt: v.string(),
    daemon: v.boolean(),
    mounts: v.array(v.looseObject({ kind: v.picklist(['bind', 'tmpfs', 'file']), target: v.string() })),
    guards: GuardsSchema,
    network: v.looseObject({
      mode: v.picklist(['permissive', 'strict', 'off']),
      builtIn: Strings,
      allow: Strings,
      lan: Strings,
      hostPorts: v.array(v.object({ port: v.number(), host: v.string() })),
      sshAgent: v.boolean(),
      github: v.optional(v.object({ scope: v.picklist(['workspace', 'all']), remotes: Strings })),
    }),
    broker: v.array(v.looseObject({ secret: v.string(), upstream: v.string() })),
    admitted: v.optional(v.object({ brokered: v.boolean(), variables: Strings })),
    guest: v.looseObject({
      env: v.record(v.string(), v.string()),
      agents: v.array(v.looseObject({ name: v.string() })),
    }),
  }),
});

export const RUN_RECORD = 'run.json';

/** A workspace's sandbox as the disk shows it. A record with no live holder is what a crash left. */
export interface RunState {
  holder: Holder | undefined;
  record: RunRecord | undefined;
}

export function writeRunRecord(record: Omit<RunRecord, 'format'>): void {
  replaceSynced(join(record.plan.runDir, RUN_RECORD), JSON.stringify({ format: 1, ...record }));
}

export function readRunRecord(home: string, name: string): RunRecord | undefined {
  const record = intactRunRecord(home, name);
  // A SANDY_HOME that was copied or moved brings along records of runs that are not its own.
  return record?.plan.runDir === runDir(home, name) ? record : undefined;
}

/** Whoever's it is. */
export function intactRunRecord(home: string, name: string): RunRecord | undefined {
  const record = readIfIntact(join(runDir(home, name), RUN_RECORD), RecordSchema) as RunRecord | undefined;
  // The plans of earlier releases name their sandbox only in `workspace`.
  if (record) record.plan.sandbox ??= { id: record.plan.workspace.name, workspace: record.plan.workspace.path };
  return record;
}

export function runState(home: string, name: string): RunState {
  return { holder: lockHolder(lockDir(home, name)), record: readRunRecord(home, name) };
}
