// Undoing a change to a git directory. Its files are not merged as text, but by what they mean: refs one by one, the
// index by path, and objects by keeping all of them.
import * as untrusted from '../../untrusted/index.ts';
import { awaitSides, Merge, mapSides, pick, type Sides } from '../merge.ts';
import type { CheckpointStore } from '../store.ts';
import { below, type Entry, isFolder, isSame, isSkipped, type Slot } from '../trees.ts';
import { type Refs, refFiles, repositoryAt, textOf } from './repositories.ts';
import { type Index, Shadow } from './shadow.ts';

const REF_FILES = ['HEAD', 'packed-refs', 'refs'];
const STASH = 'refs/stash';
const STASH_LOG = `logs/${STASH}`;

/** Merges whole trees, with these rules for their git directories. */
export async function revertTree(
  store: CheckpointStore,
  sides: Sides<Entry>,
  force: boolean,
): Promise<Merge & { tree: Entry }> {
  const merge = new Merge(store, { force, git: (own, path, folders) => revertGitFolder(own, sides, path, folders) });
  return Object.assign(merge, { tree: await merge.run(sides) });
}

/** `roots` are the whole trees that are being merged. */
async function revertGitFolder(merge: Merge, roots: Sides<Entry>, path: string, sides: Sides): Promise<Slot> {
  const { store } = merge;
  const { trees } = store;
  const { base, ours, theirs } = sides;
  if (isSame(base, theirs) || isSame(ours, theirs)) return ours;
  if (!isFolder(ours) || !isFolder(theirs)) {
    // Looking at a repository rewrites its index, which is no reason to keep one that is to go.
    const isUsed = async (): Promise<boolean> =>
      !sameRefs(await refFiles(store, base), await refFiles(store, ours)) ||
      !isSame(trees.at(base, 'objects'), trees.at(ours, 'objects'));
    const isWhole = isSame(base, ours) || !isFolder(ours) || !isFolder(base);
    if (isWhole && (ours || !isFolder(base))) return merge.entry(path, sides);
    if (ours && !(await isUsed())) return merge.entry(path, { ...sides, base: ours });
    const whole = await merge.entry(path, { base: ours, ours, theirs });
    return merge.collide(path, `is a repository that you have ${ours ? 'worked in' : 'deleted'} since`, {
      ours,
      theirs: whole,
    });
  }
  const at = (name: string): Sides => mapSides(sides, (side) => trees.at(side, name));
  // Reflogs, the last commit's message and the like stay as the user left them, where they collide.
  const lenient = new Merge(store);
  const entries = new Map<string, Slot>();
  for (const name of trees.namesIn(ours, theirs)) {
    const [child, childPath] = [at(name), below(path, name)];
    if (name === 'objects' || name === 'lfs' || name.startsWith('sharedindex.'))
      entries.set(name, keepAll(store, child));
    else if (name === 'modules' || name === 'worktrees') entries.set(name, await inner(merge, roots, childPath, child));
    else if (name === 'index') entries.set(name, await revertIndex(store, roots, path, child));
    else if (name === 'reftable')
      entries.set(
        name,
        (pick(child, isSame) ?? { value: merge.collide(path, 'has branches that moved since', child) }).value,
      );
    else entries.set(name, REF_FILES.includes(name) ? child.ours : await lenient.entry(childPath, child));
  }
  const mode = pick(mapSides(sides, (side) => side?.mode))?.value ?? ours.mode;
  return revertRefs(merge, path, sides, trees.folder(entries, mode));
}

/** The git directories of submodules and linked worktrees. A submodule's name may hold slashes. */
async function inner(merge: Merge, roots: Sides<Entry>, path: string, sides: Sides): Promise<Slot> {
  const { trees } = merge.store;
  const { base, ours, theirs } = sides;
  if (Object.values(sides).some((side) => trees.at(side, 'HEAD'))) return revertGitFolder(merge, roots, path, sides);
  if (isSame(base, theirs) || ![ours, theirs].every((side) => !side || isFolder(side))) return merge.entry(path, sides);
  const entries: [string, Slot][] = [];
  for (const name of trees.namesIn(ours, theirs)) {
    const child = mapSides(sides, (side) => trees.at(side, name));
    entries.push([name, await inner(merge, roots, below(path, name), child)]);
  }
  const folder = theirs ?? (entries.some(([, entry]) => entry) ? ours : undefined);
  return folder && trees.folder(entries, folder.mode);
}

/** Another worktree's index, or a ref that stays, may need any object. So none is deleted, and all that were lost return. */
function keepAll(store: CheckpointStore, sides: Sides): Slot {
  const { trees } = store;
  const { base, ours, theirs } = sides;
  if (!theirs || isSkipped(theirs) || isSame(ours, theirs) || (isSkipped(ours) && ours.kind !== 'special')) return ours;
  if (!isFolder(theirs)) return ours && !isSame(base, ours) ? ours : theirs;
  const entries = trees.namesIn(ours, theirs).map((name) => {
    const child = mapSides(sides, (side) => trees.at(side, name));
    // An agent can add one that leads to another repository of the host.
    const isPlanted = name === 'alternates' && !child.theirs && isSame(child.base, child.ours);
    return [name, isPlanted ? undefined : keepAll(store, child)] as const;
  });
  return trees.folder(entries, theirs.mode);
}

/** A path that the user has staged since stays staged. */
async function revertIndex(store: CheckpointStore, roots: Sides<Entry>, gitDir: string, files: Sides): Promise<Slot> {
  const picked = pick(files, isSame);
  if (picked) return isSkipped(picked.value) || isSkipped(files.ours) ? files.ours : picked.value;
  const shadows = await awaitSides(mapSides(roots, (root) => Shadow.of(store, root, repositoryAt(gitDir))));
  const { base = new Map(), ours, theirs } = await awaitSides(mapSides(shadows, (shadow) => shadow.index()));
  if (!theirs) return files.ours;
  if (!ours || changedPaths(base, ours).length === 0) return files.theirs;
  const own = new Set(changedPaths(base, ours));
  const paths = changedPaths(base, theirs).filter((path) => !own.has(path));
  await shadows.ours.updateIndex(paths.map((path) => [path, theirs.get(path)]));
  return new Map(await shadows.ours.changes()).get(below(gitDir, 'index')) ?? files.ours;
}

export function changedPaths(one: Index, other: Index): string[] {
  const version = (index: Index, path: string): string | undefined => index.get(path)?.stages.join();
  return [...new Set([...one.keys(), ...other.keys()])].filter((path) => version(one, path) !== version(other, path));
}

async function revertRefs(merge: Merge, path: string, sides: Sides, folder: Entry): Promise<Slot> {
  const { store } = merge;
  const { trees, objects } = store;
  const file = async (text: string): Promise<Entry> => ({
    kind: 'file',
    mode: 0o644,
    ...(await objects.addBytes(untrusted.encodeName(text))),
  });
  const refs = await awaitSides(mapSides(sides, (side) => refFiles(store, side)));
  const stashes = await revertStashes(store, sides);
  const merged: Refs = new Map();
  for (const name of new Set([...refs.ours.keys(), ...refs.theirs.keys()])) {
    const values = mapSides(refs, (it) => it.get(name));
    let picked = pick(values);
    // These tell where the remote is, and an undo takes back no push.
    if (name.startsWith('refs/remotes/') && /^[0-9a-f]{40,64}$/.test(values.ours ?? ''))
      picked = { value: values.ours };
    if (name === STASH && stashes) picked = { value: stashes.at(-1)?.split(' ')[1] };
    const value = picked ? picked.value : merge.collide(path, `has ${name}, which has moved since`, values);
    if (value !== undefined) merged.set(name, value);
  }
  const log: [string, Slot][] = stashes
    ? [[STASH_LOG, stashes.length > 0 ? await file(stashes.join('')) : undefined]]
    : [];
  if (sameRefs(merged, refs.ours) && isFolder(trees.at(sides.ours, 'refs'))) return trees.with(folder, log);
  // The files from before, and on top of them each ref that is to differ.
  const changes = new Map<string, Slot>([
    ...REF_FILES.map((name) => [name, trees.at(sides.theirs, name)] as const),
    ...log,
  ]);
  const gone = [...refs.theirs.keys()].filter((name) => !merged.has(name));
  for (const name of gone) changes.set(name, undefined);
  for (const [name, value] of merged) {
    if (refs.theirs.get(name) !== value) changes.set(name, await file(`${value}\n`));
    const parent = [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index)).find((it) => merged.has(it));
    if (parent) merge.conflicts.push({ path, reason: `cannot have both ${parent} and ${name}` });
  }
  const packed = await textOf(store, trees.at(sides.theirs, 'packed-refs'));
  const kept = packed.replace(/^\w+ (refs\/.+)\n(\^.*\n)?/gm, (line, name) => (gone.includes(name) ? '' : line));
  if (kept !== packed) changes.set('packed-refs', await file(kept));
  return trees.with(folder, changes);
}

/** The lines of the stash's reflog, if both sides have changed it. Each is one stash. */
async function revertStashes(store: CheckpointStore, sides: Sides): Promise<string[] | undefined> {
  const logs = mapSides(sides, (side) => store.trees.at(side, STASH_LOG));
  if (pick(logs, isSame)) return undefined;
  const texts = await awaitSides(mapSides(logs, (log) => textOf(store, log)));
  const lines = mapSides(texts, (text) => new Map(text.match(/.+\n/g)?.map((line) => [line.split(' ')[1], line])));
  const ids = [...new Set([...lines.theirs.keys(), ...lines.ours.keys()])];
  const kept = ids.filter((id) => pick(mapSides(lines, (it) => it.has(id)))?.value);
  return kept.map((id) => lines.ours.get(id) ?? lines.theirs.get(id) ?? '');
}

function sameRefs(one: Refs, other: Refs): boolean {
  return one.size === other.size && [...one].every(([name, value]) => other.get(name) === value);
}
