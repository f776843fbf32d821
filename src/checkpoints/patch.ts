// Has git compare two trees of the store, by way of scratch trees that hold only the paths that differ.
import { join } from 'node:path';
import type { DiffFile } from './change-types.ts';
import { coveredDifferences, hostToolFor, isLeaf } from './changes.ts';
import { joinRecords, parseRawChanges, type RawChange, splitRecords } from './git/records.ts';
import { borrowObjects, newRepository } from './git/scratch.ts';
import type { CheckpointStore } from './store.ts';
import type { Entry } from './trees.ts';

const STATUSES: Record<string, DiffFile['status']> = { A: 'added', D: 'deleted', R: 'renamed' };

export interface Comparison {
  changes(): Promise<RawChange[]>;
  files(): Promise<DiffFile[]>;
  patch(): Promise<Buffer>;
}

export async function compare(store: CheckpointStore, before: Entry, after: Entry): Promise<Comparison> {
  const { objects } = store;
  const { differences } = coveredDifferences(store, before, after);
  await objects.flush();
  const scratch = newRepository(store, [['core.compression', '0']]);
  borrowObjects(scratch, [join(objects.repository, 'objects')]);
  const treeOf = async (side: 1 | 2): Promise<string> => {
    const leaves = differences.flatMap((it) => (isLeaf(it[side]) ? [[it[0], it[side] as Entry] as const] : []));
    const git = scratch.git.with({ GIT_INDEX_FILE: join(scratch.gitDir, `index-${side}`) });
    for (const path of new Set(leaves.flatMap(([, entry]) => objects.pathOf(entry) ?? [])))
      await git.run(['hash-object', '-w', '--no-filters', path]);
    const records = leaves.map(([path, entry]) => `${gitMode(entry)} ${entry.id}\t${path}`);
    await git.run(['update-index', '-z', '--index-info'], joinRecords(records));
    return git.line(['write-tree']);
  };
  const trees = [await treeOf(1), await treeOf(2)];
  const diff = (...options: string[]): Promise<Buffer> =>
    scratch.git.run(['diff-tree', '-r', '-M', ...options, ...trees]);
  const changes = async (): Promise<RawChange[]> => parseRawChanges(await diff('-z', '--raw'));
  return {
    changes,
    patch: () => diff('--patch', '--binary'),
    async files() {
      // Both formats list the same changes in the same order. A rename's two names follow its counts.
      const records = splitRecords(await diff('-z', '--numstat')).reverse();
      return (await changes()).map(({ path, oldPath, status }) => {
        const [insertions = Number.NaN, deletions] = (records.pop() ?? '').split('\t', 2).map(Number);
        if (oldPath !== undefined) records.length -= 2;
        const hostTool = hostToolFor(path);
        return {
          path,
          status: STATUSES[status] ?? 'modified',
          ...(oldPath !== undefined && { oldPath }),
          ...(!Number.isNaN(insertions) && { insertions, deletions }),
          ...(hostTool && { hostTool }),
        };
      });
    },
  };
}

function gitMode({ kind, mode }: Entry): string {
  if (kind === 'link') return '120000';
  return mode & 0o100 ? '100755' : '100644';
}
