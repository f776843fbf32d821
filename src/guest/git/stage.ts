// The git commands that leave read-only files alone, and still must not take an overlay or a mask for a change.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { type Holds, isCovered, liftHolds, outside } from '../../shared/git/holds.ts';
import { indexEntries, updateIndex } from '../../shared/git/repository.ts';
import { hasOption, operands } from './command-line.ts';
import { askHere, type Invocation, NESTED, named, programOf, runRealGit, tell } from './invocation.ts';
import { checkMixedReset, isMixedReset } from './refusals.ts';
import { isCheckedOut, pathsFrom, readHolds, saveHolds, withEntries } from './tree.ts';

/** `add`, `commit`, `rm`, `mv` and a `reset` that spares the work tree. The caller settles the record. */
export async function stage(invocation: Invocation, tree: GuardedTree, before: Holds): Promise<number> {
  const { line, repository, gitDir } = invocation;
  if (isMixedReset(line)) checkMixedReset(invocation, outside(tree.overlays, [...before.held.keys()]));
  const covered = [...tree.overlays, ...tree.hidden];
  const entries = indexEntries(repository, covered);
  const bystanders = line.verb === 'commit' ? editsLeftOut(invocation, tree) : [];
  saveHolds(gitDir, {
    ...withEntries(before, new Map([...entries, ...indexEntries(repository, bystanders)])),
    covered,
  });
  await updateIndex(repository, '--skip-worktree', bystanders);
  // A commit can take long, so it lifts no bit that it does not need lifted.
  const onlyEdited = ['add', 'stage', 'commit'].includes(line.verb);
  await liftHolds(repository, before, heldInOverlays(invocation, tree, before, onlyEdited));
  const status = await runRealGit(programOf(invocation), line, { [NESTED]: gitDir });
  if (!['add', 'stage'].includes(line.verb)) return status;
  // A hidden file would be committed empty, and a file that git has removed would come back.
  const watched = indexEntries(repository, [...tree.hidden, ...outside(tree.overlays, before.removed)]);
  const strays = [...watched.keys()].filter((path) => !entries.has(path));
  await updateIndex(repository, '--force-remove', strays);
  if (strays.length > 0) tell(`These protected files are not staged: ${named(strays)}.`);
  return status;
}

/** The bit on a held file of an overlay is for the host's sake, so here git gets a copy of the index without it. */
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
  copyFileSync(join(gitDir, 'index'), env.GIT_INDEX_FILE);
  await liftHolds({ ...repository, env: { ...repository.env, ...env } }, holds, edited);
  return runRealGit(programOf(invocation), line, env);
}

/** A commit's hooks may set unstaged edits aside, as pre-commit and lint-staged do, and would fail half way at these. */
function editsLeftOut(invocation: Invocation, tree: GuardedTree): string[] {
  const { line, repository } = invocation;
  if (hasOption(line, '-a', '--all', '-p', '--patch', '--interactive')) return [];
  const edited = pathsFrom(repository, ['diff-files', '--name-only', '--diff-filter=u'], tree.readOnly);
  if (edited.length === 0) return [];
  // A word of the message is an operand too, and matches no file.
  const named = operands(line).flatMap(
    (word) => askHere(programOf(invocation), line, 'ls-files', '-z', '--full-name', '--', word)?.split('\0') ?? [],
  );
  return edited.filter((path) => !named.includes(path));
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
