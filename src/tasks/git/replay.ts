// A rebase with no work tree.
import { type Git, GitFailure } from '../../checkpoints/git/program.ts';
import { joinRecords, parseRawChanges, splitRecords } from '../../checkpoints/git/records.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import { SandyError } from '../../shared/errors.ts';
import { range } from './import.ts';

const USAGE_ERROR = 129;

/** The commit or tree that came of a merge, or the paths that collide. */
export type Outcome = { id: string } | { collisions: string[] };

/** Whether the other side has had this version of a path as uncommitted work. `id` is absent for a deletion. */
export type WasShared = (path: string, id: string | undefined) => boolean;

export async function isAncestor(git: Git, ancestor: string, commit: string): Promise<boolean> {
  return ancestor === commit || (await git.attempt(['merge-base', '--is-ancestor', ancestor, commit])).status === 0;
}

/** The tree of a commit, or the empty tree for none. */
export function treeOf(git: Git, commit: string | undefined): Promise<string> {
  return commit ? git.line(['rev-parse', `${commit}^{tree}`]) : git.line(['mktree'], '');
}

/** A collision over what `wasShared` is none: `ours` has had that version, and has moved on from it. */
export async function mergeTrees(
  git: Git,
  { base, ours, theirs }: Sides<string>,
  wasShared?: WasShared,
): Promise<Outcome> {
  if (base === ours || ours === theirs) return { id: theirs };
  // Before git 2.40, only commits can tell merge-tree what the base is.
  const root = await git.line(['commit-tree', '-m', 'base', base]);
  const tips = await Promise.all(
    [ours, theirs].map((tree) => git.line(['commit-tree', '-m', 'side', '-p', root, tree])),
  );
  const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...tips];
  const result = await git.attempt(args);
  if (result.status === USAGE_ERROR)
    throw new SandyError(
      'unsupported',
      'Both sides have new commits, and to combine them sandy needs git 2.38 or later on the host.',
      'Update git, or take the work as a branch with --branch.',
    );
  const [id, ...collisions] = splitRecords(result.stdout);
  if (result.status > 1 || !id) throw new GitFailure(args, result);
  if (result.status === 0) return { id };
  if (!wasShared || collisions.length === 0) return { collisions };
  const changes = parseRawChanges(await git.run(['diff-tree', '-r', '-z', '--raw', '--no-renames', base, theirs]));
  const shared = changes.filter(
    (it) => collisions.includes(it.path) && wasShared(it.path, Number(it.mode) ? it.id : undefined),
  );
  if (shared.length === 0) return { collisions };
  const scratch = git.with({
    GIT_INDEX_FILE: await git.line(['rev-parse', '--path-format=absolute', '--git-path', 'merge-index']),
  });
  await scratch.run(['read-tree', theirs]);
  const records = shared.map(({ oldMode, oldId, path }) => `${oldMode} ${oldId}\t${path}`);
  await scratch.run(['update-index', '-z', '--replace', '--index-info'], joinRecords(records));
  return mergeTrees(git, { base, ours, theirs: await scratch.line(['write-tree']) });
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
  wasShared: WasShared,
): Promise<Outcome> {
  if (!onto || ((!base || (await isAncestor(git, base, onto))) && (await isAncestor(git, onto, tip))))
    return { id: tip };
  const list = ['log', '--first-parent', '--reverse', '--format=%H %T %P', '--stdin'];
  let [head, tree] = [onto, await treeOf(git, onto)];
  for (const line of await git.lines(list, range([tip], [onto, ...(base ? [base] : [])]))) {
    const [id = '', theirs = '', parent, ...merged] = line.trim().split(' ');
    const before = await treeOf(git, parent);
    const outcome = await mergeTrees(git, { base: before, ours: tree, theirs }, wasShared);
    if ('collisions' in outcome) return outcome;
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
