import { join } from 'node:path';
import { prettyJson } from '../../shared/json.ts';
import { replaceUnsynced } from '../../store/durable.ts';
import { IN_SANDBOX } from '../../store/layout.ts';
import { UsageSchema } from '../../store/schemas/usage.ts';
import type { RunUsage } from '../../store/schemas/usage-types.ts';
import { type DAMAGED, inspectStored } from '../../store/stored-json.ts';

/** The figures of a sandbox's latest run, for `--usage` and for a supervisor that takes over. */
export interface UsageRecord extends RunUsage {
  format: 1;
  launched_at: string;
}

export function readUsage(sandboxDir: string): UsageRecord | typeof DAMAGED | undefined {
  return inspectStored(join(sandboxDir, IN_SANDBOX.usage), UsageSchema);
}

/** It changes with every request, so it is not synced. A power cut ends the run and its budget anyway. */
export function writeUsage(sandboxDir: string, record: UsageRecord): void {
  replaceUnsynced(join(sandboxDir, IN_SANDBOX.usage), prettyJson(record));
}
