// What a sandbox's agents said and did in its latest run, one JSON line each. It outlasts the run.
import { appendFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { AgentLogEntry } from '../../shared/activity.ts';
import { readText, removeTree } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { IN_SANDBOX } from '../../store/layout.ts';

/** At this size the file takes the place of the older one. */
const MAX_FILE_BYTES = 4 << 20;

function filesIn(sandboxDir: string): [older: string, newer: string] {
  return [join(sandboxDir, IN_SANDBOX.olderAgentLog), join(sandboxDir, IN_SANDBOX.agentLog)];
}

export function clearAgentLog(sandboxDir: string): void {
  for (const path of filesIn(sandboxDir)) removeTree(path);
}

export function appendToAgentLog(sandboxDir: string, entry: AgentLogEntry): void {
  const [older, newer] = filesIn(sandboxDir);
  if ((statSync(newer, { throwIfNoEntry: false })?.size ?? 0) >= MAX_FILE_BYTES) renameSync(newer, older);
  // The line feed comes first, so that a line which a full disk has cut short spoils no other.
  appendFileSync(newer, `\n${JSON.stringify(entry)}`, { mode: 0o600 });
}

/** Oldest first. */
export function readAgentLog(sandboxDir: string): AgentLogEntry[] {
  const lines = filesIn(sandboxDir).flatMap((path) => readText(path)?.split('\n') ?? []);
  return lines.flatMap((line) => (line && (parseObject(line) as AgentLogEntry | undefined)) || []);
}
