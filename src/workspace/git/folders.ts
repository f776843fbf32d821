// How git finds its folders.
import type { Dirent } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { MAX_PATH_LENGTH } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import { foldName } from '../spellings.ts';
import { parseGitConfig, valuesOf } from './config.ts';

/** Where a `.git` file, a `commondir` file or a symlink points. */
export interface Pointer {
  text: string;
  /** Free of links. */
  path: string;
}

/** Where the `.git` of a work tree leads. */
export function gitFolderOf(workTree: string): Pointer | undefined {
  const entry = untrusted.follow(workTree, '.git');
  if (entry.kind === 'folder') return pointerTo(workTree, entry.links[0]?.text ?? '.git');
  return entry.kind === 'file' && pointerTo(workTree, '.git') ? pointerIn(entry.path, workTree, 'gitdir: ') : undefined;
}

/** Where a linked worktree's folder says that the config and hooks are. */
export function commonFolderOf(gitDir: string): Pointer | undefined {
  const file = pointerTo(gitDir, 'commondir');
  return file && pointerIn(file.path, gitDir);
}

/** The work tree that a git folder says it belongs to. */
export function claimedWorkTree(gitDir: string): string | undefined {
  const back = pathIn(join(gitDir, 'gitdir'));
  if (back) return untrusted.follow(gitDir, dirname(back)).path;
  const named = valuesOf(parseGitConfig(untrusted.textAt(join(gitDir, 'config')) ?? '').settings, 'core.worktree').at(
    -1,
  );
  return named && pointerTo(gitDir, named)?.path;
}

export function isWorktreeOf(common: string, gitDir: string): boolean {
  return basename(dirname(gitDir)) === 'worktrees' && dirname(dirname(gitDir)) === common;
}

/**
 * The common directory of a linked worktree, if that lists the worktree under `worktrees/`. Otherwise `gitDir` itself,
 * since the agent may have planted the `commondir` file.
 */
export function verifiedCommonFolder(gitDir: string): string {
  const common = commonFolderOf(gitDir)?.path;
  return common && isWorktreeOf(common, gitDir) ? common : gitDir;
}

export function isGitFolder(folder: string): boolean {
  const has = (name: string): boolean => untrusted.statAt(join(folder, name)) !== undefined;
  return has('HEAD') && (has('commondir') || (has('objects') && has('refs')));
}

/** Whether git may take this name for `.git`, also on a disk that ignores case. */
export function isDotGit(name: string): boolean {
  return mayBeShort(name) && foldName(name) === '.git';
}

export function isHead(entry: Dirent): boolean {
  return mayBeShort(entry.name) && foldName(entry.name) === 'head' && !entry.isDirectory();
}

/**
 * A quick test before `foldName`, which is too slow for every entry of a scan. A longer name can only match through
 * invisible characters.
 */
function mayBeShort(name: string): boolean {
  return name.length === 4 || /[\u200c-\ufeff]/.test(name);
}

/** The folders of a repository's submodules and linked worktrees, and of theirs. */
export function innerGitFolders(gitDir: string): string[] {
  const found = new Set<string>();
  const enters = (name: string, parent: string): boolean =>
    !found.has(parent) || name === 'modules' || name === 'worktrees';
  const tops = (untrusted.entriesAt(gitDir) ?? []).filter(
    ({ name, kind }) => kind === 'folder' && /^(modules|worktrees)$/i.test(name),
  );
  for (const { name } of tops) {
    for (const { folder, entries } of untrusted.walk(join(gitDir, name), enters)) {
      if (entries?.some(isHead) !== false && isGitFolder(folder)) found.add(folder);
    }
  }
  return [...found];
}

function pathIn(file: string): string | undefined {
  const text = untrusted.textAt(file);
  return text && text.length <= MAX_PATH_LENGTH ? text.replace(/[\r\n]+$/, '') : undefined;
}

function pointerIn(file: string, base: string, prefix = ''): Pointer | undefined {
  const content = pathIn(file);
  // git would stop at a NUL, and read bytes that are not UTF-8 as they are.
  if (!content?.startsWith(prefix) || content.includes('\0') || content.includes('\ufffd')) return undefined;
  const text = content.slice(prefix.length);
  return text ? pointerTo(base, text) : undefined;
}

/** `undefined` when git might end up somewhere else than we do: `/proc/self` differs for each process. */
export function pointerTo(base: string, text: string): Pointer | undefined {
  if (text.length > MAX_PATH_LENGTH) return undefined;
  const { path, links } = untrusted.follow(base, text);
  if (path.length > MAX_PATH_LENGTH) return undefined;
  const way = [path, ...links.flatMap((link) => [link.path, link.text])];
  return way.some((step) => /^\/(proc|dev\/fd)\/|\ufffd/.test(step)) ? undefined : { text, path };
}
