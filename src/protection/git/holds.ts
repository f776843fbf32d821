// The host's side of held files. `shared/git/holds.ts` says what those are.

import { basename, join } from 'node:path';
import { HOLDS_FILE, type Holds, holdsText, parseHolds, settle } from '../../shared/git/holds.ts';
import { askGit, exactPattern, literalPathspecs, runGit } from '../../shared/git/repository.ts';
import { PLATFORM } from '../../shared/platform.ts';
import type { Content, SandboxState } from '../../untrusted/index.ts';
import * as untrusted from '../../untrusted/index.ts';
import { gitFolderOf, verifiedCommonFolder } from '../../workspace/git/folders.ts';
import type { HostRepository } from '../../workspace/git/repository.ts';

const MAX_EXCLUDED = 1000;
const MAX_EXCLUDE_BYTES = 16 << 20;

export function hasHolds(workTree: string): boolean {
  const gitDir = gitFolderOf(workTree)?.path;
  return gitDir !== undefined && untrusted.statAt(join(gitDir, HOLDS_FILE)) !== undefined;
}

export function holdsIn(gitDir: string): Holds {
  return parseHolds(untrusted.textAt(join(gitDir, HOLDS_FILE)));
}

/** Absolute paths. */
export function heldPaths(workTree: string): string[] {
  const gitDir = gitFolderOf(workTree)?.path;
  return gitDir ? [...holdsIn(gitDir).held.keys()].map((path) => join(workTree, path)) : [];
}

/** With the sandbox stopped: ends each hold that is no longer needed, and those that `isSettled`. Paths are absolute. */
export async function releaseHolds(
  repository: HostRepository,
  { isSettled, isInOverlay }: Record<'isSettled' | 'isInOverlay', (path: string) => boolean>,
): Promise<Holds> {
  const { workTree, gitDir } = repository;
  const holds = await settle(repository, holdsIn(gitDir), {
    isInOverlay: (path) => isInOverlay(join(workTree, path)),
    upToDate: (paths, entries) =>
      paths.filter(
        (path) => isSettled(join(workTree, path)) || hasVersion(repository, path, entries.get(path)?.version ?? ''),
      ),
  });
  const text = holdsText(holds);
  if (text) untrusted.writeFileAtomic('/', join(gitDir, HOLDS_FILE).slice(1), text, 'stopped');
  else untrusted.removeEntry('/', join(gitDir, HOLDS_FILE).slice(1), 'stopped');
  excludeRemoved(gitDir, 'stopped');
  return holds;
}

/**
 * Whether the host's file has this version, given as an index entry's mode and object id. The empty version means no
 * file.
 */
export function hasVersion(repository: HostRepository, path: string, version: string): boolean {
  const content = untrusted.contentAt(join(repository.workTree, path));
  if (!content) return version === '';
  const conversion =
    content.mode === untrusted.SYMLINK_MODE || !repository.converts ? '--no-filters' : `--path=${path}`;
  const id = String(runGit(repository, ['hash-object', conversion, '--stdin'], content.bytes).stdout).trim();
  return version === `${content.mode} ${id}`;
}

/** Whether a commit or a stash has this blob at this path. False if git cannot tell. */
export function isInHistory(repository: HostRepository, path: string, blob: string): boolean {
  const walk = ['rev-list', '--all', '--reflog', '--full-history', '--objects', '--missing=allow-any'];
  return askGit(repository, ...walk, ...literalPathspecs([path]))?.includes(`${blob} `) === true;
}

/** What git would check out. Throws if it cannot be read. */
export function contentOf(repository: HostRepository, path: string, version: string): Content | undefined {
  const [mode, id] = version.split(' ');
  if (!mode || !id) return undefined;
  const how = mode === untrusted.SYMLINK_MODE || !repository.converts ? ['blob'] : ['--filters', `--path=${path}`];
  const { ok, stdout, stderr } = runGit(repository, ['cat-file', ...how, id]);
  if (!ok) throw new Error(`git cannot read ${path}: ${stderr}`);
  return { mode, bytes: stdout };
}

/** Keeps a block of `info/exclude` equal to the files that git has removed, so that `git add -A` leaves them out. */
export function excludeRemoved(gitDir: string, sandbox: SandboxState): void {
  const common = verifiedCommonFolder(gitDir);
  const patterns = holdsIn(gitDir).removed.slice(0, MAX_EXCLUDED).map(exactPattern);
  // Worktrees share the file, so each has a block of its own.
  const name = common === gitDir ? 'the main worktree' : `the worktree ${basename(gitDir).replace(/\s/g, '_')}`;
  const [begin, end] = [`# sandy: removed in ${name}, until sandy --accept\n`, `# sandy: end of ${name}\n`];
  const file = join(common, 'info/exclude');
  const found = untrusted.statAt(file);
  if (found && found.kind !== 'file') return;
  // Latin-1 keeps every byte of the user's lines.
  const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
  const text = (found && untrusted.readFile('/', file.slice(1), MAX_EXCLUDE_BYTES)?.toString('latin1')) ?? '';
  const [from, to] = [text.indexOf(asBytes(begin)), text.indexOf(asBytes(end))];
  const rest = from >= 0 && to > from ? text.slice(0, from) + text.slice(to + asBytes(end).length) : text;
  const block = patterns.length > 0 ? asBytes(`${begin}${patterns.join('\n')}\n${end}`) : '';
  if (block ? text.includes(block) : rest === text) return;
  const separator = block && rest && !rest.endsWith('\n') ? '\n' : '';
  // While a sandbox runs, macOS can safely write only directly below a trusted root. `info` is a mount point, so it is
  // one.
  const [root, path] = PLATFORM.pinsFolders ? [common, 'info/exclude'] : [join(common, 'info'), 'exclude'];
  if (untrusted.statAt(root)?.kind === 'folder')
    untrusted.writeFileAtomic(root, path, Buffer.from(rest + separator + block, 'latin1'), sandbox);
}
