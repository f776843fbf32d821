// What `--branch` tells the user about taking a branch with git, and about what a plain merge would get wrong.
import { branchOf, resolveRef, shortBranch } from '../checkpoints/git/repositories.ts';
import { shellWord } from '../shared/text.ts';
import type { Doubt } from './git/follow-up.ts';
import type { Receiver, Twin } from './git/receiver.ts';
import { isAncestor, mergeBase } from './git/replay.ts';

export interface Branch {
  /** Its name in the task. Absent for the branch that the task is on. */
  other?: string;
  id: string;
}

/** A branch of the workspace, or a detached `HEAD`, as the task got it. */
interface Start {
  ref: string | undefined;
  id: string;
}

/** Where a branch of the task began, if it no longer has that commit. */
export async function rewrittenStart(
  { git }: Receiver,
  start: Twin | undefined,
  theirs: Twin,
  { other, id }: Branch,
): Promise<Start | undefined> {
  if (!start) return undefined;
  const own = other ? `refs/heads/${other}` : branchOf(theirs.refs);
  const ref = other || (own && start.refs.has(own)) ? own : branchOf(start.refs);
  const began = ref ? resolveRef(start.refs, ref) : start.head;
  return began && !(await isAncestor(git, began, id)) ? { ref, id: began } : undefined;
}

/** A merge of rewritten commits succeeds, and silently keeps what the rewrite removed. */
export async function howToTake(
  { git }: Receiver,
  ours: Twin,
  { other, ref }: Branch & { ref: string },
  rewritten: Start | undefined,
  where: string,
): Promise<string[]> {
  const [what, name] = [`${other ? `its branch ${other}` : 'it'}${where}`, shellWord(shortBranch(ref))];
  if (!rewritten) return [`To take ${what}: git merge ${name}`];
  const branch = shellWord(shortBranch(rewritten.ref ?? 'HEAD'));
  // A refresh can leave a task its own version of a branch, so missing commits do not prove a rewrite.
  const notes = [
    `${name}${where} lacks commits of ${branch}. If the task rewrote them, a merge keeps whatever it removed from them.`,
    `To merge ${what} anyway: git merge ${name}`,
  ];
  const own = rewritten.ref && resolveRef(ours.refs, rewritten.ref);
  if (!rewritten.ref || !own || !(await isAncestor(git, rewritten.id, own))) return notes;
  const range = `${rewritten.id.slice(0, 10)} ${branch}`;
  return [...notes, `To drop those commits and take the task's: git rebase --onto ${name} ${range}`];
}

/** The user may have amended or left the commits that the task builds on, and a merge would bring those back. */
export async function olderCommits(
  start: Twin,
  ours: Twin,
  theirs: Twin,
  { other, ref, id }: Branch & { ref: string },
  where: string,
): Promise<string[]> {
  const own = other && start.refs.has(`refs/heads/${other}`) ? `refs/heads/${other}` : undefined;
  const began = own ? resolveRef(start.refs, own) : start.head;
  const head = (own && resolveRef(ours.refs, own)) || ours.head;
  if (!began || !head) return [];
  // If both sides have rewritten the commit that the task began on, only the task still has its objects.
  const { git } = theirs.shadow;
  const kept = await mergeBase(git, began, id);
  if (!kept || (await isAncestor(git, kept, head))) return [];
  const name = shellWord(shortBranch(ref));
  return [
    `${name}${where} builds on earlier commits that your branch lacks, or has under other ids, and a merge brings them too.`,
    ...(kept === id ? [] : [`To take only what is new: git cherry-pick ${kept.slice(0, 10)}..${name}`]),
  ];
}

/** `command` is sandy with the task's flag. */
export function doubtsInWords(doubts: Doubt[], command: string): string[] {
  const notes = doubts.map(
    ({ names }) =>
      `git does not know of a version of ${names.at(-1)} that you and the task both had, and may keep what the task has removed since.`,
  );
  return doubts.every(({ conflicts }) => conflicts)
    ? notes
    : [...notes, `After the merge, finish with: ${command} --apply`];
}
