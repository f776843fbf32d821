// What a task has not committed, on its way into a branch.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isLeaf } from '../../checkpoints/changes.ts';
import { diffTrees, joinRecords, splitRecords } from '../../checkpoints/git/records.ts';
import { textOf } from '../../checkpoints/git/repositories.ts';
import { changedPaths } from '../../checkpoints/git/revert.ts';
import type { Index } from '../../checkpoints/git/shadow.ts';
import type { CheckpointStore } from '../../checkpoints/store.ts';
import { below, isSkipped, type Slot } from '../../checkpoints/trees.ts';
import { unpack } from '../../checkpoints/unpack.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { Twin } from './receiver.ts';
import { treeOf } from './replay.ts';
import { versionIn } from './staged.ts';

const RULE_FILES = /^\.git(ignore|attributes)$/;

/** The paths whose newly staged content is neither in the task's last commit nor in its work tree. */
export async function stagedOnly(store: CheckpointStore, start: Twin | undefined, theirs: Twin): Promise<string[]> {
  const { shadow, tree, repository, head } = theirs;
  const index: Index = (await shadow.index()) ?? new Map();
  const staged = changedPaths((await start?.shadow.index()) ?? new Map(), index).flatMap((path) => {
    const id = versionIn(index, path)?.split(' ')[1];
    const file = store.trees.at(tree, below(repository.workTree, path));
    return id && id !== file?.id ? [{ path, id }] : [];
  });
  if (staged.length === 0) return [];
  const names = untrusted.encodeName(staged.map(({ path }) => `${head}:${path}\n`).join(''));
  const { stdout } = await (await shadow.addObjects()).git.attempt(['cat-file', '--batch-check=%(objectname)'], names);
  return staged.filter(({ id }) => !stdout.includes(id)).map(({ path }) => below(repository.workTree, path));
}

/**
 * The paths that the task's commits have changed and that its work tree has otherwise. Such a file may be just as the
 * base has it, so a comparison of the work trees would miss it.
 */
export async function changedSinceCommit(
  { trees }: CheckpointStore,
  start: Twin | undefined,
  theirs: Twin,
): Promise<string[]> {
  const { git } = await theirs.shadow.addObjects({ alsoOf: start?.shadow });
  const committed = await diffTrees(git, await treeOf(git, start?.head), await treeOf(git, theirs.head));
  const index = await theirs.shadow.index();
  const at = (path: string): Slot => trees.at(theirs.tree, below(theirs.repository.workTree, path));
  const isDeleted = (path: string): boolean =>
    !at(path) &&
    !index?.get(path)?.skipsWorkTree &&
    ![...path.matchAll(/\//g)].some((slash) => isSkipped(at(path.slice(0, slash.index))));
  return committed.flatMap(({ path, mode, id }) => {
    const differs = isLeaf(at(path)) ? at(path)?.id !== id : /^1[02]0/.test(mode) && isDeleted(path);
    return differs ? path : [];
  });
}

/** `left` are the paths that git ignores, or that need a filter such as Git LFS, which the host does not run. */
export async function commitRest(
  store: CheckpointStore,
  [ours, theirs]: [Twin, Twin],
  paths: string[],
  message: string,
): Promise<{ tip: string | undefined; left: string[] }> {
  const { trees } = store;
  const { gitDir, workTree } = ours.shadow.scratch;
  const git = ours.shadow.git.with({ GIT_INDEX_FILE: join(gitDir, 'branch-index') });
  const top = trees.at(theirs.tree, theirs.repository.workTree);
  const present = paths.filter((path) => isLeaf(trees.at(top, path)));
  const rules = trees.search(
    top,
    /"\.git(ignore|attributes)"/,
    (name, { kind }) => RULE_FILES.test(name) && kind === 'file',
  );
  const wanted = [...rules, ...present.map((path): [string, Slot] => [path, trees.at(top, path)])];
  await unpack(store, trees.entries(trees.with(undefined, wanted)), workTree);
  const excluded = trees.at(ours.tree, below(ours.repository.commonDir, 'info/exclude'));
  writeFileSync(join(gitDir, 'info/exclude'), await textOf(store, excluded));
  const start = await treeOf(git, theirs.head);
  await git.run(['read-tree', start]);
  const ignored = await git.attempt(['check-ignore', '-z', '--stdin'], joinRecords(present.map((path) => `./${path}`)));
  const attributes = splitRecords(await git.run(['check-attr', '-z', '--stdin', 'filter'], joinRecords(present)));
  const filtered = present.filter((_, index) => !['unspecified', 'unset'].includes(attributes[index * 3 + 2] ?? ''));
  const left = new Set([...splitRecords(ignored.stdout).map((path) => path.slice(2)), ...filtered]);
  const gone = paths.filter((path) => !isLeaf(trees.at(top, path)));
  await git.run(['update-index', '-z', '--force-remove', '--stdin'], joinRecords(gone));
  await git.run(
    ['update-index', '-z', '--add', '--replace', '--stdin'],
    joinRecords(present.filter((it) => !left.has(it))),
  );
  const tree = await git.line(['write-tree']);
  const parent = theirs.head ? ['-p', theirs.head] : [];
  const tip = tree === start ? theirs.head : await git.line(['commit-tree', '-m', message, ...parent, tree]);
  return { tip, left: [...left] };
}
