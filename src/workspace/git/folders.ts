// How git finds its folders.
import type { Dirent } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesAt, statAt, textAt } from '../../untrusted/absolute.ts';
import { follow, MAX_PATH_LENGTH, walk } from '../../untrusted/index.ts';
import { foldName } from '../spellings.ts';
import { parseGitConfig, valuesOf } from './config.ts';

/** A file or link that names a folder. */
export interface Pointer {
  text: string;
  /** Free of links. */
  path: string;
}

/** Where the `.git` of a work tree leads. */
export function gitFolderOf(workTree: string): Pointer | undefined {
  const entry = follow(workTree, '.git');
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
  if (back) return follow(gitDir, dirname(back)).path;
  const named = valuesOf(parseGitConfig(textAt(join(gitDir, 'config')) ?? '').settings, 'core.worktree').at(-1);
  return named && pointerTo(gitDir, named)?.path;
}

export function isRecordOf(common: string, gitDir: string): boolean {
  return basename(dirname(gitDir)) === 'worktrees' && dirname(dirname(gitDir)) === common;
}

/** The common directory, if this is one of its worktrees. A `commondir` that names any other may be planted. */
export function vouchedCommonFolder(gitDir: string): string {
  const common = commonFolderOf(gitDir)?.path;
  return common && isRecordOf(common, gitDir) ? common : gitDir;
}

export function isGitFolder(folder: string): boolean {
  const has = (name: string): boolean => statAt(join(folder, name)) !== undefined;
  return has('HEAD') && (has('commondir') || (has('objects') && has('refs')));
}

/** These two heed file systems that ignore case. */
export function isDotGit(name: string): boolean {
  return mayBeShort(name) && foldName(name) === '.git';
}

export function isHead(entry: Dirent): boolean {
  return mayBeShort(entry.name) && foldName(entry.name) === 'head' && !entry.isDirectory();
}

/** Spares a scan the folding of nearly every name. Only invisible characters can make a longer one equal. */
function mayBeShort(name: string): boolean {
  return name.length === 4 || /[\u200c-\ufeff]/.test(name);
}

/** The folders of a repository's submodules and linked worktrees, and of theirs. */
export function innerGitFolders(gitDir: string): string[] {
  const found = new Set<string>();
  const enters = (name: string, parent: string): boolean =>
    !found.has(parent) || name === 'modules' || name === 'worktrees';
  const tops = (entriesAt(gitDir) ?? []).filter(
    ({ name, kind }) => kind === 'folder' && /^(modules|worktrees)$/i.test(name),
  );
  for (const { name } of tops) {
    for (const { folder, entries } of walk(join(gitDir, name), enters)) {
      if (entries?.some(isHead) !== false && isGitFolder(folder)) found.add(folder);
    }
  }
  return [...found];
}

function pathIn(file: string): string | undefined {
  const text = textAt(file);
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
  const { path, links } = follow(base, text);
  if (path.length > MAX_PATH_LENGTH) return undefined;
  const way = [path, ...links.flatMap((link) => [link.path, link.text])];
  return way.some((step) => /^\/(proc|dev\/fd)\/|\ufffd/.test(step)) ? undefined : { text, path };
}
