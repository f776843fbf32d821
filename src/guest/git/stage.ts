// The git commands that leave read-only files alone, and still must not take an overlay or a mask for a change.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { type Holds, isCovered, liftHolds, outside } from '../../shared/git/holds.ts';
import { askGit, indexEntries, runGit, updateIndex } from '../../shared/git/repository.ts';
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { survivingHookReset } from './hook-reset.ts';
import { filesMatching, type Invocation, NESTED, named, programOf, runRealGit, tell } from './invocation.ts';
import { checkMixedReset, checkPartialCommit, checkRemoval, commitPaths, isMixedReset } from './refusals.ts';
import { SPARSE, withPatterns } from './sparse.ts';
import { isCheckedOut, pathsFrom, readHolds, saveHolds, stagedPaths, withEntries } from './tree.ts';

/** `add`, `commit`, `rm`, `mv` and a `reset` that spares the work tree. The caller must settle the holds. */
export async function stage(invocation: Invocation, tree: GuardedTree, before: Holds): Promise<number> {
  const { line, repository, gitDir } = invocation;
  const held = outside(tree.overlays, [...before.held.keys()]);
  if (isMixedReset(line)) checkMixedReset(invocation, held);
  if (line.verb === 'commit') checkPartialCommit(invocation, held);
  if (line.verb === 'rm' || line.verb === 'mv') checkRemoval(invocation, [...tree.readOnly, ...tree.hidden]);
  const covered = [...tree.overlays, ...tree.hidden];
  const entries = indexEntries(repository, covered);
  const bystanders = line.verb === 'commit' ? editsLeftOut(invocation, tree) : [];
  saveHolds(gitDir, {
    ...withEntries(before, new Map([...entries, ...indexEntries(repository, bystanders)])),
    covered,
  });
  await updateIndex(repository, '--skip-worktree', bystanders);
  // The index is shared with the host and a commit can take long, so it clears as few skip-worktree bits as it can.
  const onlyEdited = line.verb === 'commit' && commitPaths(invocation).length === 0;
  await liftHolds(repository, before, heldInOverlays(invocation, tree, before, onlyEdited));
  if (line.verb === 'commit') {
    const paths = { readOnly: tree.readOnly, unwritable: [...tree.readOnly, ...tree.hidden, ...held] };
    return survivingHookReset(repository, paths, () =>
      commit(invocation, held, [...before.held.keys(), ...bystanders]),
    );
  }
  const adds = ['add', 'stage'].includes(line.verb);
  const needed = adds ? withoutHeldOperands(invocation) : line;
  const status = needed ? await runRealGit(programOf(invocation), needed, { [NESTED]: gitDir }) : 0;
  if (!adds) return status;
  // A hidden file would be committed empty, and a file that git has removed would come back.
  const watched = indexEntries(repository, [...tree.hidden, ...outside(tree.overlays, before.removed)]);
  const strays = [...watched.keys()].filter((path) => !entries.has(path));
  await updateIndex(repository, '--force-remove', strays);
  if (strays.length > 0) tell(`These protected files are not staged: ${named(strays)}.`);
  return status;
}

/** Hooks get the real git. lint-staged undoes a failed task with a hard reset, which a staged held file would stop. */
async function commit(invocation: Invocation, held: string[], marked: string[]): Promise<number> {
  const { line, repository, gitDir } = invocation;
  const run = (...options: string[]): Promise<number> =>
    runRealGit(programOf(invocation), { ...line, options: [...line.options, ...options] }, { [NESTED]: gitDir });
  if (stagedPaths(repository, held).length === 0) return run();
  const entries = indexEntries(repository, marked);
  const leftOut = marked.filter((path) => entries.get(path)?.skipsWorkTree ?? held.includes(path));
  const tree = askGit(repository, 'write-tree');
  const status = await withPatterns(invocation, leftOut, [], () => run(...SPARSE));
  // The hook's stash has put a removed file back, since that is still on the disk.
  const isDamaged = status !== 0 && tree && stagedPaths(repository, held, tree).length > 0;
  if (isDamaged) runGit(repository, ['read-tree', '--reset', '-i', tree]);
  return status;
}

/** Only the host needs skip-worktree on a held file of an overlay, so git here gets a copy of the index without it. */
export async function showOverlayEdits(
  invocation: Invocation,
  tree: GuardedTree,
  scratch: string,
): Promise<number | undefined> {
  const { line, repository, gitDir } = invocation;
  const holds = readHolds(gitDir);
  const edited = heldInOverlays(invocation, tree, holds, true);
  if (edited.length === 0) return undefined;
  const env = { GIT_INDEX_FILE: join(scratch, 'index') };
  // git tells by the index's own time which files may have changed within the second in which it was written.
  cpSync(join(gitDir, 'index'), env.GIT_INDEX_FILE, { preserveTimestamps: true });
  await liftHolds({ ...repository, env: { ...repository.env, ...env } }, holds, edited);
  return runRealGit(programOf(invocation), line, env);
}

/** A commit's hooks may set unstaged edits aside, as pre-commit and lint-staged do, and would fail half way at these. */
function editsLeftOut(invocation: Invocation, tree: GuardedTree): string[] {
  const { line, repository } = invocation;
  if (hasOption(line, '-a', '--all', '-p', '--patch', '--interactive')) return [];
  const edited = pathsFrom(repository, ['diff-files', '--name-only', '--diff-filter=u'], tree.readOnly);
  if (edited.length === 0) return [];
  const included = commitPaths(invocation);
  return edited.filter((path) => !included.includes(path));
}

/** git fails at a path whose every file has the bit, though those are staged already. `undefined` if nothing else is named. */
function withoutHeldOperands(invocation: Invocation): CommandLine | undefined {
  const { line } = invocation;
  const isHeld = (pathspec: string): boolean => {
    const tagged = filesMatching(invocation, [pathspec], '-t', '--cached', '--others', '--exclude-standard');
    return tagged.length > 0 && tagged.every((record) => record.startsWith('S '));
  };
  const given = operands(line);
  const anyHeld = given.length > 0 && filesMatching(invocation, given, '-t').some((record) => record.startsWith('S '));
  const held = anyHeld ? given.filter(isHeld) : [];
  if (held.length > 0 && held.length === given.length) return undefined;
  return { ...line, args: line.args.filter((arg) => !held.includes(arg)) };
}

function heldInOverlays({ repository }: Invocation, tree: GuardedTree, holds: Holds, onlyEdited: boolean): string[] {
  const paths = outside([...tree.hidden, ...holds.ownBits], [...holds.held.keys()]);
  return [
    ...indexEntries(
      repository,
      paths.filter((path) => isCovered(tree.overlays, path)),
    ),
  ]
    .filter(([path, entry]) => !entry.isUnmerged && !(onlyEdited && isCheckedOut(repository, path, entry)))
    .map(([path]) => path);
}
