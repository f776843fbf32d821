import { join } from 'node:path';
import { readText, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseObject } from '../../shared/json.ts';
import { statAt, textAt } from '../../untrusted/absolute.ts';
import { parseGitConfig } from '../git/config.ts';
import { gitFolderOf } from '../git/folders.ts';
import type { Guards, Role } from '../guards.ts';

/** How things stood as the sandbox started. It is stored, for a successor and for the sweep after a crash. */
export interface Baseline {
  format: 1;
  startedMs: number;
  head: string | undefined;
  /** By path. Lines are kept as hashes, since they may hold secrets. */
  mounted: Record<string, { identity: string | undefined; lines: string[] }>;
}

/** File systems stamp with a coarser clock than ours. */
const CLOCK_SLACK_MS = 20;

export function takeBaseline(guards: Guards, workspace: string, runDir: string): Baseline {
  const mounted: Baseline['mounted'] = {};
  for (const path of [...guards.pinned, ...guards.copied, ...guards.masked.map((it) => it.path)]) {
    mounted[path] = { identity: identityOf(path), lines: [] };
  }
  for (const { path, role } of guards.readOnly) {
    mounted[path] = { identity: identityOf(path), lines: linesOf(path, role).map((line) => sha256(line)) };
  }
  const baseline: Baseline = { format: 1, startedMs: Date.now() - CLOCK_SLACK_MS, head: headOf(workspace), mounted };
  replaceFile(join(runDir, 'baseline.json'), JSON.stringify(baseline));
  return baseline;
}

export function storedBaseline(runDir: string): Baseline | undefined {
  const stored = parseObject(readText(join(runDir, 'baseline.json')));
  return stored?.format === 1 ? (stored as unknown as Baseline) : undefined;
}

/** A new file can get the number of one just deleted, but not its time of birth. */
export function identityOf(path: string): string | undefined {
  const found = statAt(path);
  return found && `${found.dev}:${found.ino}:${found.birthtimeMs}`;
}

/** A git config reads as its settings, since a line's meaning depends on its section. */
export function linesOf(path: string, role: Role): string[] {
  const text = textAt(path) ?? '';
  if (role === 'config') return parseGitConfig(text).settings.map((setting) => setting.join('='));
  return text.split('\n').filter((line) => line.trim() !== '');
}

/** A branch's name or a commit. */
export function headOf(workspace: string): string | undefined {
  const folder = gitFolderOf(workspace)?.path;
  const [, branch, commit] =
    /^(?:ref: *(?:refs\/heads\/|(?=refs\/))(\S+)|([0-9a-f]{40,64}))\s*$/.exec(
      (folder && textAt(join(folder, 'HEAD'))) ?? '',
    ) ?? [];
  return branch ?? (commit && `a detached ${commit.slice(0, 12)}`);
}
