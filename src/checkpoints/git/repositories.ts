// Finds the repositories in a tree, and reads their refs with no git, which would refuse a damaged one.
import { dirname, resolve } from 'node:path';
import * as untrusted from '../../untrusted/index.ts';
import { absolutePath, type Place, pathInTree } from '../place.ts';
import type { CheckpointStore } from '../store.ts';
import { below, covers, type Entry, isFolder, OUTSIDE, type Slot } from '../trees.ts';

/** Each is a path in a tree. */
export interface Repository {
  workTree: string;
  gitDir: string;
  /** Where its objects and branches are. It differs from `gitDir` for a linked worktree. */
  commonDir: string;
}

/** By full name, an object's id or `ref: NAME`. It includes `HEAD`. */
export type Refs = Map<string, string>;

const MAX_POINTER_BYTES = 4096;
const MAX_PACKED_BYTES = 256 << 20;

export function repositoryAt(gitDir: string, workTree = ''): Repository {
  return { workTree, gitDir, commonDir: gitDir.replace(/\/worktrees\/[^/]+$/, '') };
}

/** Those whose git directory the tree has too, the outermost first. */
export async function repositoriesIn(store: CheckpointStore, place: Place, tree: Entry): Promise<Repository[]> {
  const found: Repository[] = [];
  if (place.outside) found.push(repositoryAt(below(OUTSIDE, place.outside.own)));
  for (const [path, entry] of store.trees.search(tree, /"\.git"/, (name) => name === '.git')) {
    const workTree = path === '.git' ? '' : dirname(path);
    const gitDir = isFolder(entry) ? path : await pointedAt(store, place, workTree, entry);
    if (gitDir && isFolder(store.trees.at(tree, gitDir)) && !found.some((it) => it.gitDir === gitDir))
      found.push(repositoryAt(gitDir, workTree));
  }
  return found.sort((a, b) => a.workTree.length - b.workTree.length);
}

/** The innermost of these repositories whose work tree has the path. */
export function ownerOf(repositories: Repository[], path: string): Repository | undefined {
  return repositories.findLast(({ workTree }) => covers(workTree, path));
}

/** Only a path within a git directory counts, so that no ordinary directory is taken for one. */
async function pointedAt(
  store: CheckpointStore,
  place: Place,
  from: string,
  entry: Entry,
): Promise<string | undefined> {
  if (entry.kind !== 'file' || entry.size > MAX_POINTER_BYTES) return undefined;
  const text = /^gitdir: (.+)/.exec(untrusted.decodePath(await store.objects.read(entry)))?.[1];
  const path = text && pathInTree(place, resolve(absolutePath(place, from), text.trim()));
  return path && /(^|\/)(\.git|\0)\/./.test(path) ? path : undefined;
}

export async function textOf(store: CheckpointStore, entry: Slot): Promise<string> {
  const isReadable = entry?.kind === 'file' && entry.size <= MAX_PACKED_BYTES;
  return isReadable ? untrusted.decodePath(await store.objects.read(entry)) : '';
}

/** The refs that one git directory keeps in files. */
export async function refFiles(store: CheckpointStore, gitDir: Slot): Promise<Refs> {
  const { trees, objects } = store;
  const packed = await textOf(store, trees.at(gitDir, 'packed-refs'));
  const refs: Refs = new Map(
    [...packed.matchAll(/^([0-9a-f]{40,64}) (refs\/.+)$/gm)].map(([, id = '', name = '']) => [name, id]),
  );
  const loose = [
    ['HEAD', trees.at(gitDir, 'HEAD')] as const,
    ...trees.entries(trees.at(gitDir, 'refs')).map(([path, entry]) => [`refs/${path}`, entry] as const),
  ].filter(([, entry]) => entry?.kind === 'file' && entry.size <= MAX_POINTER_BYTES);
  for await (const batch of objects.readEach(loose, ([, entry]) => entry as Entry))
    for (const [[name], bytes] of batch) refs.set(name, untrusted.decodePath(bytes as Buffer).trim());
  return refs;
}

/** The commit that a ref leads to. `undefined` for a branch with no commit yet. */
export function resolveRef(refs: Refs, name: string): string | undefined {
  const value = refs.get(branchOf(refs, name) ?? name);
  return value && /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(value) ? value : undefined;
}

/** The full name of the ref that a symbolic one names. */
export function branchOf(refs: Refs, name = 'HEAD'): string | undefined {
  return /^ref: *(refs\/.+)$/.exec(refs.get(name) ?? '')?.[1];
}

export function shortBranch(ref: string): string {
  return ref.replace(/^refs\/heads\//, '');
}

/** Such as `the tag v1`. */
export function refInWords(ref: string): string {
  return ref === 'refs/stash'
    ? 'the stash'
    : ref.replace(/^refs\/heads\//, 'the branch ').replace(/^refs\/tags\//, 'the tag ');
}
