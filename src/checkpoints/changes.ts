// What differs between two trees, in the user's terms.

import { ToolFileFinder } from '../protection/tool-files.ts';
import type { Changes, CommitSummary, FileChange, RefChange } from './change-types.ts';
import { branchOf, type Refs, type Repository, repositoriesIn, resolveRef } from './git/repositories.ts';
import { changedPaths } from './git/revert.ts';
import { Shadow } from './git/shadow.ts';
import { absolutePath, type Place } from './place.ts';
import type { CheckpointStore } from './store.ts';
import { MAX_COMMITS } from './summary.ts';
import {
  below,
  covers,
  type Entry,
  isFolder,
  isGitName,
  isSame,
  isSkipped,
  nameOf,
  OUTSIDE,
  type Slot,
} from './trees.ts';

/** The parts of a git directory that someone chose, and that no ref or index entry stands for. */
const NOTABLE = [
  'config',
  'config.worktree',
  'hooks',
  'info/exclude',
  'shallow',
  'MERGE_HEAD',
  'rebase-merge',
  'rebase-apply',
];

/** They run only when the user builds or tests, so no guard watches them. By file name, the tool. */
const BUILD_SCRIPTS = new Map(
  Object.entries({
    npm: ['package.json'],
    make: ['Makefile', 'makefile', 'GNUmakefile'],
    just: ['justfile', 'Justfile'],
    CMake: ['CMakeLists.txt'],
    pip: ['setup.py'],
    pytest: ['conftest.py'],
    Bundler: ['Gemfile'],
    Rake: ['Rakefile'],
    Maven: ['pom.xml', 'mvnw'],
    Gradle: ['build.gradle', 'build.gradle.kts', 'gradlew'],
  }).flatMap(([tool, names]) => names.map((name) => [name, tool])),
);

export function noChanges(): Changes {
  return { files: [], refs: [], commits: [], droppedCommits: [], git: [], onlyInGit: [], uncovered: [] };
}

export function isEmpty({ files, refs, git }: Changes): boolean {
  return files.length + refs.length + git.length === 0;
}

export function isLeaf(entry: Slot): entry is Entry & { kind: 'file' | 'link' } {
  return entry?.kind === 'file' || entry?.kind === 'link';
}

/** The differences outside git directories, apart from those at and below a path that either tree has skipped. */
export function coveredDifferences(
  { trees }: CheckpointStore,
  before: Entry,
  after: Entry,
): { differences: ReturnType<typeof trees.differences>; uncovered: string[] } {
  const uncovered: string[] = [];
  let skipped: string | undefined;
  const differences = trees
    .differences(before, after, (name) => !isGitName(name))
    .map(([path, ...sides]): [string, Slot, Slot] => {
      const [a, b] = sides.map((side) => (side?.kind === 'special' ? undefined : side));
      return [path, a, b];
    })
    .filter(([path, a, b]) => {
      if (skipped !== undefined && covers(skipped, path)) return false;
      if (!isSkipped(a) && !isSkipped(b)) return Boolean(a || b);
      skipped = path;
      if (![a, b].some((side) => side?.kind === 'hidden')) uncovered.push(path);
      return false;
    });
  return { differences, uncovered };
}

export function fileChanges(store: CheckpointStore, before: Entry, after: Entry): Pick<Changes, 'files' | 'uncovered'> {
  const { differences, uncovered } = coveredDifferences(store, before, after);
  const isBare = (entry: Slot): boolean => isFolder(entry) && store.trees.list(entry).size === 0;
  const files = differences.flatMap(([path, a, b]): FileChange[] => {
    const hostTool = hostToolFor(path);
    const status = (was: boolean, is: boolean): FileChange['status'] =>
      was && is ? 'modified' : is ? 'added' : 'deleted';
    if (isLeaf(a) || isLeaf(b)) return [{ path, status: status(isLeaf(a), isLeaf(b)), ...(hostTool && { hostTool }) }];
    const isNotable = a && b ? a.mode !== b.mode : isBare(a) || isBare(b);
    return isNotable ? [{ path: `${path}/`, status: status(Boolean(a), Boolean(b)) }] : [];
  });
  return { files, uncovered };
}

export function hostToolFor(path: string): string | undefined {
  return ToolFileFinder.forDisk(true).rowFor(path)?.tool.name ?? BUILD_SCRIPTS.get(nameOf(path));
}

export interface ChangeOptions {
  /** Objects that come back count as a change, and not those that go. */
  restores?: boolean;
  /** Objects are only added, so they are no news. */
  adds?: boolean;
}

export async function changesBetween(
  store: CheckpointStore,
  place: Place,
  [before, after]: [Entry, Entry],
  { restores, adds }: ChangeOptions = {},
): Promise<Changes> {
  if (isSame(before, after)) return noChanges();
  const { trees } = store;
  const changes = { ...noChanges(), ...fileChanges(store, before, after) };
  const all = [...(await repositoriesIn(store, place, after)), ...(await repositoriesIn(store, place, before))];
  const shown = (path: string): string => (covers(OUTSIDE, path) ? absolutePath(place, path) : path);
  const seen = new Set<string>();
  const isFirst = (key: string): boolean => !seen.has(key) && seen.add(key).size > 0;
  for (const repository of all.filter(({ gitDir }) => isFirst(gitDir))) {
    const { workTree, gitDir, commonDir } = repository;
    const differs = (path: string): boolean => !isSame(trees.at(before, path), trees.at(after, path));
    const pointer = below(workTree, '.git');
    if (differs(pointer) && ![before, after].every((tree) => isFolder(trees.at(tree, pointer))))
      changes.git.push(pointer);
    if (!differs(commonDir)) continue;
    const ownsRefs = isFirst(`${commonDir}/refs`);
    const parts = NOTABLE.map((name) => below(gitDir, name)).filter(differs);
    const objects = [before, after].map((tree) => trees.at(tree, below(commonDir, 'objects')));
    const [kept, other] = restores ? objects.reverse() : objects;
    const isLost = trees
      .differences(kept, other)
      .some(([path, was]) => isLeaf(was) && /^[0-9a-f]{30,}$|\.(pack|idx)$/.test(nameOf(path)));
    if (ownsRefs && isLost && !adds) parts.push(below(commonDir, 'objects'));
    const hasOtherRefs = ['refs', 'packed-refs', 'reftable', 'logs/refs/stash'].some((name) =>
      differs(below(commonDir, name)),
    );
    const [index, head] = [
      differs(below(gitDir, 'index')),
      ['HEAD', 'reftable'].some((name) => differs(below(gitDir, name))),
    ];
    if (index || head || hasOtherRefs) {
      const [old, fresh] = [await Shadow.of(store, before, repository), await Shadow.of(store, after, repository)];
      const [one, two] = index ? [await old.index(), await fresh.index()] : [];
      const restaged = one && two && changedPaths(one, two);
      if (index && restaged?.length !== 0) parts.push(below(gitDir, 'index'));
      // Where an index came or went as a whole, its paths are no news.
      if (one?.size && two?.size)
        for (const path of restaged?.map((it) => below(workTree, it)).sort() ?? [])
          if (!differs(path)) changes.onlyInGit.push(path);
      const stashLog = differs(below(commonDir, 'logs/refs/stash'));
      if (head || hasOtherRefs) await addRefChanges(changes, repository, [old, fresh], { ownsRefs, stashLog });
    }
    if (!changes.git.includes(pointer)) changes.git.push(...parts.map(shown));
  }
  return changes;
}

async function addRefChanges(
  changes: Changes,
  { workTree: repository }: Repository,
  [old, fresh]: [Shadow, Shadow],
  { ownsRefs, stashLog }: { ownsRefs: boolean; stashLog: boolean },
): Promise<void> {
  const [before, after] = [await old.refs(), await fresh.refs()];
  const value = (refs: Refs, ref: string): string | undefined =>
    branchOf(refs, ref)?.replace(/^refs\/heads\//, '') ?? refs.get(ref)?.slice(0, 64);
  const names = [...new Set([...before.keys(), ...after.keys()])].filter((ref) => ownsRefs || ref === 'HEAD').sort();
  const refs = names
    .filter((ref) => !ref.startsWith('refs/remotes/'))
    .filter((ref) => before.get(ref) !== after.get(ref) || (ref === 'refs/stash' && stashLog))
    .map((ref): RefChange => ({ repository, ref, from: value(before, ref), to: value(after, ref) }));
  changes.refs.push(...refs);
  if (refs.length === 0) return;
  const tips = (all: Refs, pattern: RegExp): string[] =>
    [...all.keys()].filter((ref) => pattern.test(ref)).flatMap((ref) => resolveRef(all, ref) ?? []);
  const onlyIn = async (own: Refs, other: Refs): Promise<CommitSummary[]> => {
    const hidden = new Set(tips(other, /^(HEAD$|refs\/(heads|tags|remotes)\/)/));
    const wanted = tips(own, ownsRefs ? /^(HEAD$|refs\/(heads|tags)\/)/ : /^HEAD$/).filter((id) => !hidden.has(id));
    if (wanted.length === 0) return [];
    await fresh.addObjects({ alsoOf: old });
    return (await commitsIn(fresh, wanted, [...hidden])).map((commit) => ({ repository, ...commit }));
  };
  // A linked worktree's commits are mostly on a branch, and so were listed with the repository that has the branches.
  const add = (list: CommitSummary[], found: CommitSummary[]): void => {
    const listed = new Set(ownsRefs ? [] : list.map(({ id }) => id));
    list.push(...found.filter(({ id }) => !listed.has(id)));
  };
  add(changes.commits, await onlyIn(after, before));
  add(changes.droppedCommits, await onlyIn(before, after));
}

/** Newest first. Empty where the repository is too damaged to tell. */
export async function commitsIn(
  { git }: Shadow,
  tips: string[],
  without: string[],
): Promise<Omit<CommitSummary, 'repository'>[]> {
  const args = [
    'rev-list',
    '--ignore-missing',
    `--max-count=${MAX_COMMITS}`,
    '--format=%H%x00%<(100,trunc)%an%x00%<(200,trunc)%s',
    '--stdin',
  ];
  const { stdout } = await git.attempt(args, [...tips, ...without.map((id) => `^${id}`), ''].join('\n'));
  return [...String(stdout).matchAll(/^(\w+)\0(.*)\0(.*)$/gm)].map(([, id = '', author = '', subject = '']) => ({
    id,
    author: author.trimEnd(),
    subject: subject.trimEnd(),
  }));
}
