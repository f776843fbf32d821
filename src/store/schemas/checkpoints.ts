import * as v from 'valibot';

/** The id of a directory's listing in a workspace's store. It stands for the whole tree below. */
const Tree = v.pipe(v.string(), v.regex(/^[0-9a-f]{40}$/));
const Id = v.pipe(v.number(), v.safeInteger());

/** Of a linked worktree or a submodule: its git directory outside the workspace, and the worktree's own part of that. */
const OutsideGitSchema = v.object({ path: v.string(), own: v.string() });
export type OutsideGitFolder = v.InferOutput<typeof OutsideGitSchema>;

const CheckpointSchema = v.object({
  id: Id,
  at: v.string(),
  /** Such as `before a run`. */
  reason: v.string(),
  tree: Tree,
  /** It was taken while an agent ran, so no guard had yet removed what that agent planted. */
  isLive: v.optional(v.boolean()),
  /** Only a turn asked for it. A sandbox can claim any number of those, so they are the first to be forgotten. */
  isTurn: v.optional(v.boolean()),
});
export type Checkpoint = v.InferOutput<typeof CheckpointSchema>;

/** How the base of a task moves with an operation. */
const BaseMoveSchema = v.object({
  task: v.string(),
  from: Tree,
  to: Tree,
  leftBehind: v.optional(v.array(v.string())),
});
export type BaseMove = v.InferOutput<typeof BaseMoveSchema>;

/** The checkpoints before and after a turn of an agent. */
const TurnSchema = v.object({ from: Id, to: Id });
export type Turn = v.InferOutput<typeof TurnSchema>;

const OperationSchema = v.object({
  kind: v.picklist(['run', 'apply', 'refresh', 'undo']),
  /** The checkpoints before and after it. */
  from: Id,
  to: Id,
  /** The task that was applied. */
  task: v.optional(v.string()),
  bases: v.optional(v.array(BaseMoveSchema)),
  /** A run that crashed, so that its second checkpoint was taken some time after its end. */
  isLate: v.optional(v.boolean()),
  /** Of a later part of a run that a write of sandy's has split: the run's first checkpoint. */
  began: v.optional(Id),
  /** An undo of named paths, unless it takes back another undo. */
  isPartial: v.optional(v.boolean()),
  /** Of an undo: the turns that it took back, and those that it put back by reversing another undo. */
  undoneTurns: v.optional(v.array(TurnSchema)),
  restoredTurns: v.optional(v.array(TurnSchema)),
});
/** Something that changed the workspace or a task's copy, and so can be undone. */
export type Operation = v.InferOutput<typeof OperationSchema>;

/** `isCurrent`: it stands for the branch that the task was on, with the uncommitted work, so merging it applies the task. */
const TipSchema = v.object({ workTree: v.string(), id: v.string(), isCurrent: v.boolean() });
export type Tip = v.InferOutput<typeof TipSchema>;

/** The copy as one `--branch` delivered it, and the commits that the branches were set to. */
const DeliverySchema = v.object({ tree: Tree, tips: v.array(TipSchema) });
export type Delivery = v.InferOutput<typeof DeliverySchema>;

const TaskStateSchema = v.object({
  /** What the copy and the workspace last had in common. */
  base: Tree,
  /** The copy when it was last delivered as a branch, less the files that no branch could take. */
  delivered: v.optional(Tree),
  /** The base at that time, and the commits that the branches were set to. `earlier` had that base too, newest first. */
  delivery: v.optional(
    v.object({ base: Tree, tips: v.array(TipSchema), earlier: v.optional(v.array(DeliverySchema)) }),
  ),
  /** Work that an apply or a branch could not take along, in words. */
  leftBehind: v.array(v.string()),
  isSetUp: v.boolean(),
  /** The generation of the volume claim on which the set-up ran. Absent when it ran on this machine. */
  setUpOn: v.optional(v.string()),
});
export type TaskState = v.InferOutput<typeof TaskStateSchema>;

export const TimelineSchema = v.object({
  format: v.literal(1),
  workspace: v.string(),
  outside: v.optional(OutsideGitSchema),
  /** `SANDY_HIDE` at the last launch or, for a task, when its copy was made. */
  hide: v.optional(v.array(v.string())),
  /** Both are oldest first. */
  checkpoints: v.array(CheckpointSchema),
  operations: v.array(OperationSchema),
  /**
   * The latest run, also one that changed nothing. While it lasts, `from` and `to` are the same. After a write of
   * sandy's during it they stand for the rest, and `began` is its first checkpoint.
   */
  lastRun: v.optional(v.object({ from: Id, to: Id, began: v.optional(Id) })),
  /** The latest turns that changed something, oldest first. */
  turns: v.optional(v.array(TurnSchema)),
  /** An operation of sandy's own that has begun to write, and is not done. */
  unfinished: v.optional(OperationSchema),
  task: v.optional(TaskStateSchema),
});
export type Timeline = v.InferOutput<typeof TimelineSchema>;
