// Runs a git command that writes a work tree with protected files.
//
// For the length of the command those files are outside a sparse checkout, so git moves the index and the history and
// leaves them alone. Afterwards only the entries that now differ from the host's copy keep their skip-worktree bit.
import { readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { type Holds, isCovered, liftHolds, outside } from '../../shared/git/holds.ts';
import { type IndexEntry, indexEntries, updateIndex } from '../../shared/git/repository.ts';
import { checkPatch } from './apply.ts';
import { hasOption } from './command-line.ts';
import { autostashes, pathCheckout, stashAction, treatmentOf } from './edits.ts';
import { ignoringProtected } from './ignoring.ts';
import { type Invocation, NESTED, programOf, runRealGit } from './invocation.ts';
import { checkNothingStaged, checkPathCheckout } from './refusals.ts';
import { Rollback } from './rollback.ts';
import { SPARSE, withPatterns } from './sparse.ts';
import { planUnstashing } from './stash.ts';
import { isPresent, pathsFrom, saveHolds, versionOnDisk, withEntries } from './tree.ts';

/**
 * git tries to remove a file even outside the sparse checkout. That warning is dropped, since the wrapper explains it.
 */
const FAILED_UNLINK = /warning: unable to unlink '.*': (Read-only file system|Device or resource busy)\n/g;

/** The caller must settle the holds afterwards, also when this throws. */
export async function move(invocation: Invocation, tree: GuardedTree, before: Holds, scratch: string): Promise<number> {
  const { line, repository, gitDir } = invocation;
  const present = [...tree.readOnly, ...tree.hidden];
  const fixed = fixedPaths(invocation, tree, before);
  const covered = [...fixed, ...tree.overlays];
  const entries = indexEntries(repository, covered);
  const holds = { ...withEntries(before, entries), covered };
  const edited = pathsFrom(repository, ['ls-files', '--modified'], tree.readOnly);
  const others = pathsFrom(repository, ['ls-files', '--others', '--exclude-standard'], tree.readOnly);
  const untracked = others.filter((path) => !before.held.has(path));
  const treatment = edited.length + untracked.length > 0 ? treatmentOf(invocation) : 'keeps';

  const merges = ['merge', 'pull'].includes(line.verb) && !hasOption(line, '--abort', '--continue', '--quit');
  const autostash = autostashes(invocation);
  const unstages =
    ['push', 'save'].includes(stashAction(line) ?? '') || (line.verb === 'reset' && hasOption(line, '--keep'));
  if (merges || autostash || unstages) checkNothingStaged(invocation, fixed);
  const checkout = pathCheckout(invocation);
  const switches = ['switch', 'checkout'].includes(line.verb) && !checkout;
  const named = checkout && checkPathCheckout(invocation, checkout, fixed);
  const unstashing = planUnstashing(invocation, { fixed, holds, entries }, scratch);
  const planned =
    unstashing?.line ??
    checkPatch(invocation, [...present, ...outside(tree.overlays, [...before.held.keys()])], scratch);
  const ignoring = ignoringProtected(invocation, tree, entries, scratch);
  const options = [...line.options, ...SPARSE, ...ignoring];

  const links = tree.links
    .map((path) => join(repository.workTree, path))
    .map((path) => ({ path, text: unless(['ENOENT', 'EINVAL'], () => readlinkSync(path)) }));
  saveHolds(gitDir, holds);
  const inSight = treatment === 'keeps' || treatment === 'stashes' ? edited : [];
  await setBits(invocation, tree, before, new Map([...entries].filter(([path]) => !inSight.includes(path))));
  const sparse = { ...repository, git: [...repository.git, ...SPARSE], env: { ...repository.env, [NESTED]: gitDir } };
  const rollback = new Rollback({ ...invocation, repository: sparse }, present, scratch);
  const status = await withPatterns(invocation, fixed, treatment === 'keeps' ? edited : [], async () => {
    const env = { ...rollback.env, [NESTED]: gitDir };
    const ended = await runRealGit(programOf(invocation), { ...planned, options }, env, FAILED_UNLINK);
    // No mount covers a symlink, so git can remove one. The host may have put it back already.
    for (const { path, text } of links) if (text) unless(['EEXIST', 'ENOENT', 'EROFS'], () => symlinkSync(text, path));
    if (ended !== 0) rollback.refuseIfBlocked();
    // Of an untracked file that is in its way, a sparse checkout only warns.
    if (merges || autostash) rollback.refuseIfOverwritten([...edited, ...untracked], entries);
    else if (switches && treatment === 'keeps') rollback.refuseIfOverwritten(untracked, entries);
    return ended;
  });
  if (status !== 0) return status;

  const takenAway = ['stashes', 'discards'].includes(treatment)
    ? edited.filter((it) => named?.includes(it) ?? true)
    : [];
  for (const path of takenAway) holds.held.set(path, versionOnDisk(repository, path, '-w'));
  for (const path of unstashing?.paths ?? []) holds.held.set(path, entries.get(path)?.version ?? '');
  saveHolds(gitDir, holds);
  unstashing?.finish();
  return 0;
}

/** The paths that git must not write. */
function fixedPaths({ repository }: Invocation, tree: GuardedTree, { held }: Holds): string[] {
  // A path that the agent has made since the launch is as writable as any other.
  const guarded = [...tree.readOnly, ...tree.hidden, ...tree.absent.filter((path) => !isPresent(repository, path))];
  return [...guarded, ...outside([...guarded, ...tree.overlays], [...held.keys()])];
}

/** Sets skip-worktree bits for the command. They are cleared in an overlay, which git can write. */
async function setBits(
  { repository }: Invocation,
  tree: GuardedTree,
  holds: Holds,
  entries: ReadonlyMap<string, IndexEntry>,
): Promise<void> {
  const merged = [...entries.keys()].filter((path) => !entries.get(path)?.isUnmerged);
  const inOverlays = outside(tree.hidden, merged).filter((path) => isCovered(tree.overlays, path));
  const toSkip = merged.filter((path) => !inOverlays.includes(path) && !entries.get(path)?.skipsWorkTree);
  const toShow = inOverlays.filter((path) => holds.held.has(path) && !holds.ownBits.includes(path));
  await updateIndex(repository, '--skip-worktree', toSkip);
  await liftHolds(repository, holds, toShow);
}
