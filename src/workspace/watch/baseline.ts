import { join } from 'node:path';
import { readText, replaceFile } from '../../shared/files.ts';
import { askGit } from '../../shared/git/repository.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseObject } from '../../shared/json.ts';
import { isWithin } from '../../shared/paths.ts';
import { statAt, textAt } from '../../untrusted/absolute.ts';
import { parseGitConfig } from '../git/config.ts';
import { gitFolderOf } from '../git/folders.ts';
import { hostRepository } from '../git/repository.ts';
import type { Guards, Role } from '../guards.ts';

/** How things stood as the sandbox started. It is stored, for a successor and for the sweep after a crash. */
export interface Baseline {
  format: 1;
  startedMs: number;
  head: string | undefined;
  /** The commit at HEAD, where a protected file could be tracked. */
  commit?: string;
  /** By path. Lines are kept as hashes, since they may hold secrets. */
  mounted: Record<string, { identity: string | undefined; lines: string[] }>;
}

/** File systems stamp with a coarser clock than ours. */
const CLOCK_SLACK_MS = 20;

export function takeBaseline(env: NodeJS.ProcessEnv, guards: Guards, workspace: string, runDir: string): Baseline {
  const mounted: Baseline['mounted'] = {};
  for (const path of [...guards.pinned, ...guards.copied, ...guards.masked.map((it) => it.path)]) {
    mounted[path] = { identity: identityOf(path), lines: [] };
  }
  for (const { path, role } of guards.readOnly) {
    mounted[path] = { identity: identityOf(path), lines: linesOf(path, role).map((line) => sha256(line)) };
  }
  const startedMs = Date.now() - CLOCK_SLACK_MS;
  const isTrackable = guards.readOnly.some(({ path }) => !guards.gitFolders.some((it) => isWithin(it, path)));
  const repository = isTrackable ? hostRepository(env, workspace) : undefined;
  const commit = repository && askGit(repository, 'rev-parse', '--verify', '--quiet', 'HEAD');
  const baseline: Baseline = { format: 1, startedMs, head: headOf(env, workspace), commit, mounted };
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
export function headOf(env: NodeJS.ProcessEnv, workspace: string): string | undefined {
  const folder = gitFolderOf(workspace)?.path;
  const stored = (folder && textAt(join(folder, 'HEAD'))) ?? '';
  // With reftable the file is only a placeholder.
  const repository = stored.includes('refs/heads/.invalid') ? hostRepository(env, workspace) : undefined;
  const symbolic = repository && askGit(repository, 'symbolic-ref', '--quiet', 'HEAD');
  const text = symbolic ? `ref: ${symbolic}` : ((repository && askGit(repository, 'rev-parse', 'HEAD')) ?? stored);
  const [, branch, commit] = /^(?:ref: *(?:refs\/heads\/|(?=refs\/))(\S+)|([0-9a-f]{40,64}))\s*$/.exec(text) ?? [];
  return branch ?? (commit && `a detached ${commit.slice(0, 12)}`);
}
