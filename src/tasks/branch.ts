// Delivers a task's work as a branch: its commits, and one more for what it has not committed. Each of its other
// branches becomes one beside that. No file is touched.
import { coveredDifferences, isLeaf } from '../checkpoints/changes.ts';
import {
  branchOf,
  ownerOf,
  refInWords,
  repositoriesIn,
  resolveRef,
  shortBranch,
} from '../checkpoints/git/repositories.ts';
import type { History, Planned } from '../checkpoints/history.ts';
import { locate } from '../checkpoints/place.ts';
import type { Protected } from '../checkpoints/protected.ts';
import { below, type Entry } from '../checkpoints/trees.ts';
import { SandyError } from '../shared/errors.ts';
import { commandFor } from '../store/identity.ts';
import type { Tip } from '../store/schemas/checkpoints.ts';
import { oncePerPath } from './apply.ts';
import { type Branch, doubtsInWords, howToTake, olderCommits, rewrittenStart } from './branch-advice.ts';
import { mergedDelivery, receivingHead, recordDelivery, unmergedTips } from './delivery.ts';
import { changedSinceTaken, onTopOfMerged } from './git/follow-up.ts';
import { openTwin, Receiver, type Twin } from './git/receiver.ts';
import { isAncestor } from './git/replay.ts';
import { changedSinceCommit, commitRest, stagedOnly } from './git/uncommitted.ts';
import { refuseGitSpellings } from './hostile.ts';
import { stateOf } from './task.ts';

export async function planBranch(task: History, work: Entry): Promise<Planned> {
  const { store, sandbox } = task;
  const { trees } = store;
  const workspace = task.sibling(undefined);
  const { place } = workspace;
  const base = await trees.load(stateOf(task).base);
  const before = await workspace.snapshot({ alsoHide: task.timeline.hide });
  const [bases, own, others] = [
    await repositoriesIn(store, place, base),
    await repositoriesIn(store, place, before.tree),
    await repositoriesIn(store, place, work),
  ];
  if (!own.some(({ workTree }) => others.some((it) => it.workTree === workTree)))
    throw new SandyError(
      'not_found',
      'A branch needs a git repository, both in the workspace and in the task.',
      `Take the work as a patch: ${commandFor(sandbox)} --diff`,
    );
  const merged = await mergedDelivery(task, before.tree);
  const unmerged = await unmergedTips(task, before.tree);
  const applied = merged ? await trees.load(merged.tree) : base;
  const changedSince = (tree: Entry): string[] =>
    coveredDifferences(store, tree, work)
      .differences.filter(([, was, is]) => isLeaf(was) || isLeaf(is))
      .map(([path]) => path);
  const changed = [...new Set([...changedSince(base), ...(merged ? changedSince(applied) : [])])];
  refuseGitSpellings(changed);
  const leftPaths = changed.filter((path) => !ownerOf(others, path));
  const [found, notes, leftRefs]: [Protected, string[], string[]] = [[], [], []];
  const tips: Tip[] = [];
  /** A merge may miss a change to these with no word, so it must not make them count as applied. */
  const unfinished: string[] = [];
  let target = before.tree;
  for (const repository of others) {
    const { workTree } = repository;
    const [twin, old] = [own, bases].map((list) => list.find((it) => it.workTree === workTree));
    if (!twin) {
      leftPaths.push(workTree || '.git');
      continue;
    }
    const [ours, theirs] = [await openTwin(store, target, twin), await openTwin(store, work, repository)];
    const paths = changed
      .filter((path) => ownerOf(others, path) === repository)
      .map((path) => path.slice(workTree ? workTree.length + 1 : 0));
    const start = old && (await openTwin(store, base, old));
    const where = workTree && ` in ${workTree}`;
    const moved = otherMovedRefs(start, ours, theirs);
    const branches = moved.filter(([ref]) => ref.startsWith('refs/heads/'));
    for (const [ref] of moved) if (/^refs\/(stash$|tags\/)/.test(ref)) leftRefs.push(refInWords(ref) + where);
    leftRefs.push(...(await stagedOnly(store, start, theirs)).map((path) => `the staged version of ${path}`));
    const hasWork = paths.length > 0 || theirs.head !== start?.head;
    if (!hasWork && branches.length === 0) continue;
    const receiver = new Receiver(store, ours, theirs);
    await receiver.open(locate(place, below(twin.commonDir, 'objects')));
    await receiver.fetch([...(theirs.head ? [theirs.head] : []), ...branches.map(([, id]) => id)], true);
    const message = `Uncommitted work of the task ${sandbox.task}`;
    const uncommitted = [...new Set([...paths, ...(await changedSinceCommit(store, start, theirs))])];
    const { tip: whole, left } = await commitRest(store, [ours, theirs], uncommitted, message);
    const previous = merged?.tips.find((it) => it.isCurrent && it.workTree === workTree);
    const tip =
      whole && previous
        ? await onTopOfMerged(receiver.git, previous.id, theirs.head, whole, sandbox.task ?? '')
        : whole;
    const isMerged = previous !== undefined && tip === previous.id;
    if (isMerged) tips.push(previous);
    leftPaths.push(...left.flatMap((path) => (paths.includes(path) ? below(workTree, path) : [])));
    const receiving = { ...ours, head: await receivingHead(task, ours) };
    const taken = paths.filter((path) => !left.includes(path));
    const doubts = tip ? await changedSinceTaken(store, [applied, work], receiving, tip, taken) : [];
    unfinished.push(...doubts.flatMap(({ names, conflicts }) => (conflicts ? [] : names)));
    const wanted: Branch[] = hasWork && tip && !isMerged ? [{ id: tip }] : [];
    for (const [ref, id] of branches)
      if (!tip || !(await isAncestor(receiver.git, id, tip))) wanted.push({ other: shortBranch(ref), id });
    const placed = await placeBranches(receiver, ours, `refs/heads/sandy/${sandbox.task}`, wanted);
    for (const branch of placed) {
      const { other, id, isNew } = branch;
      const rewritten = await rewrittenStart(receiver, start, theirs, branch);
      // A task that has only dropped commits ends on one that the workspace has, which is no sign of a merge.
      const isBehind = rewritten !== undefined && (await isAncestor(receiver.git, id, receiving.head ?? ''));
      tips.push({ workTree, id, isCurrent: other === undefined && !isBehind });
      if (isNew && other === undefined && !isBehind) {
        const older = unmerged.find((it) => it.workTree === workTree);
        if (older && !(await isAncestor(receiver.git, older.id, id)))
          notes.push(
            `This replaces the task's last branch${where}. If you merge both, git may keep what the task has removed since.`,
          );
        notes.push(...doubtsInWords(doubts, commandFor(sandbox)));
      }
      if (isNew && start && (other !== undefined || !previous))
        notes.push(...(await olderCommits(start, receiving, theirs, branch, where)));
      if (isNew) notes.push(...(await howToTake(receiver, ours, branch, rewritten, where)));
    }
    const fresh = placed.filter(({ isNew }) => isNew);
    if (fresh.length === 0) continue;
    if (trees.at(work, below(repository.gitDir, 'MERGE_HEAD')))
      notes.push(`The task is in the middle of a merge${where}, so its last commit may have conflict markers.`);
    found.push(...(await receiver.protectedPaths([], trees.folder([], 0))));
    target = trees.with(target, await receiver.finish(`sandy: deliver the task ${sandbox.task}`)) as Entry;
  }
  const plan = {
    ...(await workspace.changes(before.tree, target, { adds: true })),
    title: `Deliver the task ${sandbox.task} as a branch`,
    protected: [],
    notes: [
      ...oncePerPath(found).map(({ path, reason }) => `Look before you check it out: ${path} ${reason}`),
      ...[...leftPaths, ...leftRefs].map((what) => `This stays in the task: ${what}`),
      ...notes,
    ],
  };
  const afterwards = async (): Promise<void> => {
    const state = stateOf(task);
    recordDelivery(task, { tree: trees.graft(trees.graft(work, applied, unfinished), base, leftPaths).id, tips });
    state.leftBehind = [...new Set([...state.leftBehind, ...leftRefs])];
    await task.save();
  };
  return { plan, before, target, operation: { kind: 'apply', task: sandbox.task }, afterwards };
}

/** The refs, other than its current branch, that the task has set to something that the workspace lacks. */
function otherMovedRefs(start: Twin | undefined, ours: Twin, theirs: Twin): [ref: string, id: string][] {
  return [...theirs.refs]
    .filter(([ref, id]) => ref !== branchOf(theirs.refs) && resolveRef(theirs.refs, ref) === id)
    .filter(([ref, id]) => ![start, ours].some((it) => it?.refs.get(ref) === id));
}

/** Gives each its ref. One that the workspace has already keeps the id that it has there. */
async function placeBranches(
  receiver: Receiver,
  ours: Twin,
  stem: string,
  wanted: Branch[],
): Promise<(Branch & { ref: string; isNew: boolean })[]> {
  const placed = [];
  for (const { other, id } of wanted) {
    const { ref, existing } = await freeBranch(receiver, ours, other ? `${stem}-${other}` : stem, id);
    if (!existing) receiver.setRef(ref, id);
    placed.push({ other, id: existing ?? id, ref, isNew: !existing });
  }
  return placed;
}

/** The first name that loses no commit by being set to `tip`. `existing` is its commit, if it has this work already. */
async function freeBranch(
  receiver: Receiver,
  { refs }: Twin,
  wanted: string,
  tip: string,
): Promise<{ ref: string; existing?: string }> {
  const { git } = receiver;
  const checkedOut = await receiver.checkedOut();
  const stem = refs.has('refs/heads/sandy') ? wanted.replace('/sandy/', '/sandy-') : wanted;
  const contentOf = (id: string): Promise<string> => git.line(['log', '-1', '--format=%T %P', id]);
  for (let count = 1; ; count++) {
    const ref = count === 1 ? stem : `${stem}-${count}`;
    const old = refs.get(ref);
    if (!old) return { ref };
    if ((await contentOf(old)) === (await contentOf(tip))) return { ref, existing: old };
    if (!checkedOut.has(ref) && (await isAncestor(git, old, tip))) return { ref };
  }
}
