// A task may commit what the workspace has had as uncommitted work: from an earlier apply, or from before the task began.
// If the user has committed it too, and changed it on the way, git sees a conflict where nothing is new.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { diffTrees, type RawChange } from '../../checkpoints/git/records.ts';
import type { Shadow } from '../../checkpoints/git/shadow.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import type { Brought } from './receiver.ts';
import { treeWith, withSpareIndex } from './tree-merge.ts';

const REGULAR = /^100/;

export class SharedWork {
  /** The paths in which the workspace's lines have won over the task's. */
  readonly overruled = new Set<string>();
  private readonly shadow: Shadow;
  private readonly versionOf: (path: string) => string | undefined;

  /** `versionOf` gives the id of a file as both sides last had it. */
  constructor(shadow: Shadow, versionOf: (path: string) => string | undefined) {
    this.shadow = shadow;
    this.versionOf = versionOf;
  }

  /** `merged` is the tree with the collisions, and `ours` the workspace's. `undefined` if one of them is a true one. */
  async settle(
    { base, ours, theirs }: Sides<string>,
    merged: string,
    collisions: string[],
  ): Promise<string | undefined> {
    const git = withSpareIndex(this.shadow);
    const sides = [await diffTrees(git, base, ours), await diffTrees(git, base, theirs)];
    const settled: Brought[] = [];
    for (const path of collisions) {
      const [own, other] = sides.map((changes) => changes.find((it) => it.path === path));
      const shared = this.versionOf(path);
      if (!own || !other || shared === undefined) return undefined;
      if (own.id === shared) settled.push(other);
      else if (other.id === shared) settled.push({ ...own, id: await this.preferOwn(own, other) });
      else return undefined;
    }
    return settled.length > 0 ? treeWith(git, merged, settled) : undefined;
  }

  /** The blob with both sides' changes, and the workspace's lines where they collide. */
  private async preferOwn(own: RawChange, other: RawChange): Promise<string> {
    const { git, scratch } = this.shadow;
    this.overruled.add(own.path);
    if (![own.mode, own.oldMode, other.mode].every((mode) => REGULAR.test(mode))) return own.id;
    const files: string[] = [];
    for (const id of [own.id, own.oldId, other.id]) {
      files.push(join(scratch.gitDir, `merge-${id}`));
      writeFileSync(files.at(-1) as string, await git.run(['cat-file', 'blob', id]));
    }
    const { status, stdout } = await git.attempt(['merge-file', '--stdout', '--ours', ...files]);
    return status === 0 ? git.line(['hash-object', '-w', '--stdin'], stdout) : own.id;
  }
}
