import { join } from 'node:path';
import { bootId } from '../../host/process-identity.ts';
import { askGit } from '../../shared/git/repository.ts';
import { sha256 } from '../../shared/hash.ts';
import { isWithinAny } from '../../shared/paths.ts';
import { replaceSynced } from '../../store/durable.ts';
import { IN_RUN } from '../../store/layout.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import { BaselineSchema } from '../../store/schemas/baseline.ts';
import type { GuardRole, Guards } from '../../store/schemas/guards.ts';
import { readIfIntact } from '../../store/stored-json.ts';
import * as untrusted from '../../untrusted/index.ts';
import { parseGitConfig } from '../../workspace/git/config.ts';
import { gitFolderOf } from '../../workspace/git/folders.ts';
import { hostRepository } from '../../workspace/git/repository.ts';
import { ToolFileFinder } from '../tool-files.ts';
import { stampTools } from './tool-changes.ts';
import { surveyTools } from './tool-survey.ts';

/** File systems stamp with a coarser clock than ours. */
export const CLOCK_SLACK_MS = 20;

export function takeBaseline(env: NodeJS.ProcessEnv, guards: Guards, workspace: string): Baseline {
  const mounted: Baseline['mounted'] = {};
  const roles = new Map(guards.readOnly.map(({ path, role }) => [path, role]));
  // Neighbours in a row, since each look-up then starts where the last one ended.
  const paths = [...guards.pinned, ...guards.copied, ...guards.masked.map((it) => it.path), ...roles.keys()].sort();
  for (const path of paths) {
    const [role, found] = [roles.get(path), untrusted.statAt(path)];
    const lines = role && found?.kind === 'file' ? linesOf(path, role) : [];
    mounted[path] = { identity: identityFrom(found), lines: lines.map((line) => sha256(line)) };
  }
  const folders = guards.roots.filter((root) => untrusted.statAt(root)?.kind === 'folder');
  const finder = ToolFileFinder.forDisk(guards.ignoresCase === true);
  const gitFolders = new Set(guards.gitFolders);
  const isTrackable = guards.readOnly.some(({ path }) => !isWithinAny(gitFolders, path));
  const repository = isTrackable ? hostRepository(env, workspace) : undefined;
  return {
    format: 1,
    head: headOf(env, workspace),
    commit: repository && askGit(repository, 'rev-parse', '--verify', '--quiet', 'HEAD'),
    mounted,
    roots: Object.fromEntries(folders.map((root) => [root, identityOf(root) ?? ''])),
    boot: bootId(),
    tools: stampTools(surveyTools(guards, finder, guards.toolEntries ?? [], guards.workTrees)),
    startedMs: Date.now() - CLOCK_SLACK_MS,
  };
}

export function saveBaseline(runDir: string, baseline: Baseline): void {
  replaceSynced(join(runDir, IN_RUN.baseline), JSON.stringify(baseline));
}

/** `undefined` when it is missing or damaged. */
export function storedBaseline(runDir: string): Baseline | undefined {
  return readIfIntact(join(runDir, IN_RUN.baseline), BaselineSchema);
}

/** Device, inode and birth time. A new file can reuse the inode number of a deleted one, but not its birth time. */
export function identityOf(path: string): string | undefined {
  return identityFrom(untrusted.statAt(path));
}

function identityFrom(found: untrusted.EntryStat | undefined): string | undefined {
  return found && `${found.dev}:${found.ino}:${found.birthtimeMs}`;
}

/** A device's number is left out, since a reboot may change it. */
export function hasIdentity(path: string, identity: string | undefined): boolean {
  return identity !== undefined && identityOf(path)?.replace(/^\d+/, '') === identity.replace(/^\d+/, '');
}

/**
 * Whether a directory is certainly not the one that had this identity. Some disks number their files anew at each
 * mount, and some keep no time of birth, so in doubt it is the same.
 */
export function isAnother(path: string, identity: string): boolean {
  const [found, bornMs] = [untrusted.statAt(path), Number(identity.split(':')[2])];
  return !found || (bornMs > 0 && found.birthtimeMs > 0 && found.birthtimeMs !== bornMs);
}

/** A git config reads as its settings, since a line's meaning depends on its section. */
export function linesOf(path: string, role: GuardRole): string[] {
  const text = untrusted.textAt(path) ?? '';
  if (role === 'config') return parseGitConfig(text).settings.map((setting) => setting.join('='));
  return text.split('\n').filter((line) => line.trim() !== '');
}

/** A branch's name or a commit. */
export function headOf(env: NodeJS.ProcessEnv, workspace: string): string | undefined {
  const folder = gitFolderOf(workspace)?.path;
  const stored = (folder && untrusted.textAt(join(folder, 'HEAD'))) ?? '';
  // With reftable the file is only a placeholder.
  const repository = stored.includes('refs/heads/.invalid') ? hostRepository(env, workspace) : undefined;
  const symbolic = repository && askGit(repository, 'symbolic-ref', '--quiet', 'HEAD');
  const text = symbolic ? `ref: ${symbolic}` : ((repository && askGit(repository, 'rev-parse', 'HEAD')) ?? stored);
  const [, branch, commit] = /^(?:ref: *(?:refs\/heads\/|(?=refs\/))(\S+)|([0-9a-f]{40,64}))\s*$/.exec(text) ?? [];
  return branch ?? (commit && `a detached ${commit.slice(0, 12)}`);
}
