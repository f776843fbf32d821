// Runs a git command in a work tree that has protected files, and settles the holds on them afterwards.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder, readText, removeTree } from '../../shared/files.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { type Holds, isCovered, outside } from '../../shared/git/holds.ts';
import { exactPattern } from '../../shared/git/repository.ts';
import { SCRATCH_DIR } from '../../shared/layout.ts';
import { poll } from '../../shared/waiting.ts';
import { onlyLooksAtPatch } from './apply.ts';
import { type CommandLine, hasOption } from './command-line.ts';
import { stashAction } from './edits.ts';
import { linkInfo } from './info.ts';
import { type Invocation, NESTED, named, programOf, refusal, runRealGit, tell } from './invocation.ts';
import { holdRestoredLinks } from './links.ts';
import { move } from './move.ts';
import { isMixedReset } from './refusals.ts';
import { showOverlayEdits, stage } from './stage.ts';
import { readHolds, settleInside } from './tree.ts';

const EXCLUDE_WAIT_MS = 4000;

/** `undefined` when the command needs no help. */
export async function runGuarded(invocation: Invocation): Promise<number | undefined> {
  const { line, gitDir } = invocation;
  const tree = treeOf(invocation);
  // Holds apply only to the repository's own index, so a command with another GIT_INDEX_FILE needs no help.
  if (!tree || process.env[NESTED] === gitDir || process.env.GIT_INDEX_FILE) return undefined;
  if (['list', 'show', 'drop', 'clear', 'create', 'store'].includes(stashAction(line) ?? '')) return undefined;
  if (onlyLooksAtPatch(line)) return undefined;
  if (line.verb === 'sparse-checkout' && !['list', 'check-rules'].includes(line.args[0] ?? ''))
    throw refusal(
      "a sparse checkout is set in the repository's config, which is read-only.",
      'Ask the operator to run it on the host.',
    );
  if (line.verb === 'clean') return runRealGit(programOf(invocation), sparingMounts(line, tree));
  const scratch = mkdtempSync(`${SCRATCH_DIR}/git-`);
  try {
    if (['status', 'diff'].includes(line.verb)) return await showOverlayEdits(invocation, tree, scratch);
    const found = readHolds(gitDir);
    // A command that was killed has left its record unsettled, or the agent has made a removed file of an overlay anew.
    const isStale = found.covered.length > 0 || found.removed.some((path) => isCovered(tree.overlays, path));
    const before =
      holdRestoredLinks(invocation.repository, tree, found) || isStale ? await settled(invocation, tree) : found;
    await awaitExcludes(invocation, found, before);
    const stages = ['add', 'stage', 'commit', 'rm', 'mv'].includes(line.verb) || isMixedReset(line);
    const running = stages ? stage(invocation, tree, before) : move(invocation, tree, before, scratch);
    return await running.finally(async () => announce(invocation, tree, before, await settled(invocation, tree)));
  } finally {
    removeTree(scratch);
  }
}

function treeOf({ guards, repository: { workTree }, gitDir, commonDir }: Invocation): GuardedTree | undefined {
  const known = guards.trees.find((it) => it.workTree === workTree && it.gitDir === gitDir);
  const isNewWorktree = !known && gitDir !== commonDir && guards.gitDirs.includes(commonDir);
  if (!isNewWorktree || guards.relativeHooks.length === 0) return known;
  // No mount protects this work tree's hooks, and the host would move them away if git changed them.
  makeFolder(join(gitDir, 'info'));
  return {
    workTree,
    gitDir,
    readOnly: guards.relativeHooks,
    links: [],
    hidden: [],
    absent: [],
    overlays: [],
    ownFolders: [],
  };
}

async function settled({ repository, gitDir }: Invocation, tree: GuardedTree): Promise<Holds> {
  const holds = readHolds(gitDir);
  return holds.held.size + holds.covered.length > 0 ? settleInside(repository, tree, holds) : holds;
}

async function announce(invocation: Invocation, tree: GuardedTree, before: Holds, after: Holds): Promise<void> {
  const fresh = [...after.held.keys()].filter((path) => !before.held.has(path));
  const stale = outside([...tree.overlays, ...tree.hidden], fresh);
  if (stale.length > 0) {
    tell(`These files are protected, so git has moved on and they keep their old content: ${named(stale)}.`);
    tell('Commits are right all the same. The operator updates the files with: sandy --accept');
  }
  await awaitExcludes(invocation, before, after);
}

/** Waits for the supervisor to list newly removed held files in `info/exclude`, which only the host can write. */
async function awaitExcludes({ commonDir, guards }: Invocation, before: Holds, after: Holds): Promise<void> {
  const lines = (): string[] => readText(join(commonDir, 'info/exclude'))?.split('\n') ?? [];
  const isUpToDate = (path: string): boolean => lines().includes(exactPattern(path)) === after.removed.includes(path);
  const changed = [...before.removed, ...after.removed].filter(
    (it) => before.removed.includes(it) !== after.removed.includes(it),
  );
  const main = guards.trees.find(({ gitDir }) => gitDir === commonDir);
  await poll({ timeoutMs: EXCLUDE_WAIT_MS, everyMs: 10 }, () => {
    // The repository may have had no such file until now.
    if (main && changed.length > 0) linkInfo(main);
    return changed.every(isUpToDate);
  });
}

/** `git clean` fails at a mount point. With `-X` an `--exclude` would name more to delete, and `!` spares it. */
function sparingMounts(line: CommandLine, { readOnly, hidden, ownFolders }: GuardedTree): CommandLine {
  const sign = hasOption(line, '-X') ? '!' : '';
  const spared = [...readOnly, ...hidden, ...ownFolders].map((path) => `--exclude=${sign}${exactPattern(path)}`);
  return { ...line, args: [...spared, ...line.args] };
}
