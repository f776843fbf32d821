// A branch that follows work which the workspace has taken already. git merges from the last commit that both sides
// have, so unless that commit holds the earlier work, a merge conflicts with it or keeps what the task has removed since.
import type { Git } from '../../checkpoints/git/program.ts';
import { splitRecords } from '../../checkpoints/git/records.ts';
import type { CheckpointStore } from '../../checkpoints/store.ts';
import { below, type Entry, isSame } from '../../checkpoints/trees.ts';
import type { Twin } from './receiver.ts';
import { isAncestor, treeOf } from './replay.ts';

/**
 * A commit with the files of `tip` that descends from `merged`, an earlier delivery, and from the task's `head`.
 * That is `merged` itself if nothing is new.
 */
export async function onTopOfMerged(
  git: Git,
  merged: string,
  head: string | undefined,
  tip: string,
  task: string,
): Promise<string> {
  if (await isAncestor(git, merged, tip)) return tip;
  const tree = await treeOf(git, tip);
  const parents = !head || (await isAncestor(git, head, merged)) ? [merged] : [head, merged];
  if (parents.length === 1 && tree === (await treeOf(git, merged))) return merged;
  const message = `Work of the task ${task} since its last branch`;
  return git.line(['commit-tree', '-m', message, ...parents.flatMap((id) => ['-p', id]), tree]);
}

/**
 * Those of `paths` that the task has changed since `applied`, where the user has committed to them too and a merge of
 * `tip` would start from another version.
 */
export async function changedSinceTaken(
  { trees }: CheckpointStore,
  git: Git,
  [applied, work]: [Entry, Entry],
  { head, repository }: Twin,
  tip: string,
  paths: string[],
): Promise<string[]> {
  const start = head && (await git.attempt(['merge-base', head, tip])).stdout.toString().trim();
  if (!head || !start) return [];
  const records = splitRecords(await git.run(['diff-tree', '-r', '-z', '--no-renames', start, head]));
  const versionAtStart = new Map<string, string | undefined>();
  for (let index = 0; index < records.length; index += 2) {
    const [, , id = ''] = (records[index] ?? '').split(' ');
    versionAtStart.set(records[index + 1] ?? '', /^0+$/.test(id) ? undefined : id);
  }
  return paths.filter((path) => {
    const [was, is] = [applied, work].map((tree) => trees.at(tree, below(repository.workTree, path)));
    return versionAtStart.has(path) && !isSame(was, is) && was?.id !== versionAtStart.get(path);
  });
}
