// Matches the repositories of a task's copy with those of its workspace, by their work trees.
import { type Repository, repositoriesIn, repositoryAt, textOf } from '../../checkpoints/git/repositories.ts';
import { formatOf } from '../../checkpoints/git/scratch.ts';
import { awaitSides, mapSides, type Sides } from '../../checkpoints/merge.ts';
import type { Place } from '../../checkpoints/place.ts';
import type { CheckpointStore } from '../../checkpoints/store.ts';
import { below, type Entry, isSame, type Slot } from '../../checkpoints/trees.ts';
import { gitConfigText } from '../../shared/git/config-text.ts';
import type { GitSetting } from '../../workspace/git/config.ts';
import type { Twin } from './receiver.ts';

export interface Pair extends Sides<Repository | undefined> {
  theirs: Repository;
}

/** Each repository of `theirs` that differs from its base, the outermost first. */
export async function changedRepositories(store: CheckpointStore, place: Place, trees: Sides<Entry>): Promise<Pair[]> {
  const all = await awaitSides(mapSides(trees, (tree) => repositoriesIn(store, place, tree)));
  return all.theirs.flatMap((theirs) => {
    const pair = { ...mapSides(all, (list) => list.find(({ workTree }) => workTree === theirs.workTree)), theirs };
    const before = pair.base && store.trees.at(trees.base, pair.base.commonDir);
    return isSame(before, store.trees.at(trees.theirs, theirs.commonDir)) ? [] : [pair];
  });
}

export function isLinked({ gitDir, commonDir }: Repository): boolean {
  return gitDir !== commonDir;
}

/** `tree` with an empty repository where `model` has one. It takes the format and the branch's name, and no setting or hook. */
export async function withEmptyTwin(store: CheckpointStore, tree: Entry, model: Twin): Promise<[Entry, Repository]> {
  const { trees, objects } = store;
  const { workTree, commonDir } = model.repository;
  const read = (name: string): Promise<string> => textOf(store, trees.at(model.tree, below(commonDir, name)));
  const file = async (text: string): Promise<Entry> => ({
    kind: 'file',
    mode: 0o644,
    ...(await objects.addBytes(Buffer.from(text))),
  });
  const format = formatOf(await read('config'), false);
  const settings: GitSetting[] = [
    ['core.repositoryformatversion', String(format.length)],
    ['core.bare', 'false'],
    ...format,
  ];
  const branch = /^ref: (refs\/heads\/\w[\w/-]*)$/.exec(model.refs.get('HEAD') ?? '')?.[1] ?? 'refs/heads/main';
  const shallow = (await read('shallow')).match(/^[0-9a-f]{40,64}\n/gm)?.join('');
  const empty = trees.folder([], 0o755);
  const parts: [string, Slot][] = [
    ['HEAD', await file(`ref: ${branch}\n`)],
    ['config', await file(gitConfigText(settings))],
    ['shallow', shallow ? await file(shallow) : undefined],
    ['objects', empty],
    ['refs', empty],
  ];
  const gitDir = below(workTree, '.git');
  return [trees.with(tree, [[gitDir, trees.folder(parts, 0o755)]]) as Entry, repositoryAt(gitDir, workTree)];
}
