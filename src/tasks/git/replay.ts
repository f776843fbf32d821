// A rebase with no work tree.
import type { Git } from '../../checkpoints/git/program.ts';
import type { Conflict, Sides } from '../../checkpoints/merge.ts';
import { range } from './import.ts';
import type { SharedWork } from './shared-work.ts';
import { type GitConflict, mergeWithMarkers } from './tree-merge.ts';

/** The commit or tree that came of a merge, or why there is none. */
export type Outcome = { id: string } | { conflicts: Conflict[] };

/** By git's type of conflict: which of its paths is one that the user knows, and what happened to it. */
const REASONS = new Map([
  ['rename/rename', { place: 0, reason: 'was renamed differently on each side' }],
  ['rename/delete', { place: 1, reason: 'was renamed on one side and deleted on the other' }],
  ['file/directory', { place: 1, reason: 'is a directory on one side and a file on the other' }],
  [
    'directory rename suggested',
    { place: 1, reason: 'was committed on one side, in a directory that the other has renamed' },
  ],
]);

export async function isAncestor(git: Git, ancestor: string, commit: string): Promise<boolean> {
  return ancestor === commit || (await git.attempt(['merge-base', '--is-ancestor', ancestor, commit])).status === 0;
}

/** `undefined` if the two commits have no history in common. */
export async function mergeBase(git: Git, one: string, other: string): Promise<string | undefined> {
  return (await git.attempt(['merge-base', one, other])).stdout.toString().trim() || undefined;
}

/** The tree of a commit, or the empty tree for none. */
export function treeOf(git: Git, commit: string | undefined): Promise<string> {
  return commit ? git.line(['rev-parse', `${commit}^{tree}`]) : git.line(['mktree'], '');
}

async function mergeTrees(git: Git, sides: Sides<string>, shared: SharedWork): Promise<Outcome> {
  const { id, collisions, conflicts } = await mergeWithMarkers(git, sides);
  const settled = conflicts.length === 0 ? id : await shared.settle(sides, id, collisions);
  return settled ? { id: settled } : { conflicts: conflicts.map(inWords) };
}

function inWords({ type, paths }: GitConflict): Conflict {
  const { place = 0, reason = 'was changed by commits on both sides' } = REASONS.get(type) ?? {};
  return { path: paths[place] ?? '', reason };
}

/**
 * Puts the commits from `base` to `tip` on top of `onto`. They keep their ids where `onto` allows it, and always their
 * authors, dates and messages. One whose change is there already is dropped.
 */
export async function replay(
  git: Git,
  base: string | undefined,
  tip: string,
  onto: string | undefined,
  shared: SharedWork,
): Promise<Outcome> {
  if (!onto || ((!base || (await isAncestor(git, base, onto))) && (await isAncestor(git, onto, tip))))
    return { id: tip };
  const list = ['log', '--first-parent', '--reverse', '--format=%H %T %P', '--stdin'];
  let [head, tree] = [onto, await treeOf(git, onto)];
  for (const line of await git.lines(list, range([tip], [onto, ...(base ? [base] : [])]))) {
    const [id = '', theirs = '', parent, ...merged] = line.trim().split(' ');
    const before = await treeOf(git, parent);
    const outcome = await mergeTrees(git, { base: before, ours: tree, theirs }, shared);
    if ('conflicts' in outcome) return outcome;
    if (outcome.id === tree && before !== theirs && merged.length === 0) continue;
    tree = outcome.id;
    const text = rewritten(await git.run(['cat-file', 'commit', id]), tree, [head, ...merged]);
    head = await git.line(['hash-object', '-t', 'commit', '-w', '--stdin'], text);
  }
  return { id: head };
}

/** A commit with another tree and other parents. A signature would no longer hold, so it goes. */
function rewritten(commit: Buffer, tree: string, parents: string[]): Buffer {
  const text = commit.toString('latin1');
  const end = text.includes('\n\n') ? text.indexOf('\n\n') + 1 : text.length;
  const kept = text.slice(0, end).replace(/^(tree|parent|gpgsig|gpgsig-sha256) .*\n( .*\n)*/gm, '');
  const lines = [`tree ${tree}\n`, ...parents.map((id) => `parent ${id}\n`), kept, text.slice(end)];
  return Buffer.from(lines.join(''), 'latin1');
}
