// git's `-z` format. Paths in it are bytes, which `untrusted.decodePath` keeps whole.
import * as untrusted from '../../untrusted/index.ts';
import type { Git } from './program.ts';

export function splitRecords(output: Buffer): string[] {
  const records: string[] = [];
  for (let start = 0, end = output.indexOf(0); end >= 0; start = end + 1, end = output.indexOf(0, start))
    records.push(untrusted.decodePath(output.subarray(start, end)));
  return records;
}

export function joinRecords(records: Iterable<string>): Buffer {
  return untrusted.encodeName([...records].map((record) => `${record}\0`).join(''));
}

/** One changed path, as `git diff-tree --raw` gives it. A mode of `000000` means that the path is absent. */
export interface RawChange {
  oldMode: string;
  oldId: string;
  mode: string;
  id: string;
  status: string;
  path: string;
  /** For a rename. */
  oldPath?: string;
}

export function parseRawChanges(output: Buffer): RawChange[] {
  const records = splitRecords(output).reverse();
  const changes: RawChange[] = [];
  for (let head = records.pop(); head !== undefined; head = records.pop()) {
    if (!head.startsWith(':')) continue;
    const [oldMode = '', mode = '', oldId = '', id = '', status = ''] = head.slice(1).split(' ');
    const oldPath = status.startsWith('R') ? records.pop() : undefined;
    changes.push({ oldMode, oldId, mode, id, status: status.slice(0, 1), oldPath, path: records.pop() ?? '' });
  }
  return changes;
}

/** With no search for renames. */
export async function diffTrees(git: Git, from: string, to: string): Promise<RawChange[]> {
  return parseRawChanges(await git.run(['diff-tree', '-r', '-z', '--raw', '--no-renames', from, to]));
}
