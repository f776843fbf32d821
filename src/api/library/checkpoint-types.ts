// The library's options for checkpoints and tasks. Fields are added, and never renamed or removed.
import type { ChangePlan, ChangeResult, CheckpointSummary, Diff } from '../../checkpoints/change-types.ts';

export interface SandboxChoice {
  /** The project's directory. */
  workspace: string;
  /** One of its tasks. Default: the workspace itself. */
  task?: string;
  /** Aborting it ends the wait for another command. A write that has begun is finished. */
  signal?: AbortSignal;
}

export interface TaskChoice extends SandboxChoice {
  task: string;
}

export interface DiffOptions extends SandboxChoice {
  /** Relative to the workspace. Default: everything. */
  paths?: string[];
  /** Compare this checkpoint with the present. */
  from?: number;
  /** Show only the last turn that changed something. */
  turn?: boolean;
}

export interface WriteOptions {
  /** Only make the plan. */
  dryRun?: boolean;
  /** Gets the plan before anything is written. Only `true` is a yes. With none, the answer is yes. */
  confirm?: (plan: ChangePlan) => boolean | Promise<boolean>;
  /** Without it, a plan with `protected` paths rejects with `approval_required`. */
  acceptProtected?: boolean;
}

export interface UndoOptions extends SandboxChoice, WriteOptions {
  paths?: string[];
  /** Undo all that sandy and its agents have done since this checkpoint. */
  from?: number;
  /** Undo the last turn that has not been undone. */
  turn?: boolean;
  /** At a conflict, take the checkpoint's version. */
  force?: boolean;
}

export interface ApplyOptions extends TaskChoice, WriteOptions {
  /** Bring only these files, and no commit. */
  paths?: string[];
}

export interface CheckpointControls {
  /** Oldest first. */
  list(options: SandboxChoice): Promise<CheckpointSummary[]>;
  save(options: SandboxChoice): Promise<CheckpointSummary>;
  /** The live run, else the last. For a task, all its work that is not applied. */
  diff(options: DiffOptions): Promise<Diff>;
  undo(options: UndoOptions): Promise<ChangeResult>;
}

/** `open` and `start` make a task, and `list` shows them. */
export interface TaskControls {
  apply(options: ApplyOptions): Promise<ChangeResult>;
  /** The result's `refs` name the branch. */
  branch(options: TaskChoice & WriteOptions): Promise<ChangeResult>;
  refresh(options: TaskChoice & WriteOptions): Promise<ChangeResult>;
  /** Without `force`, it rejects with `approval_required` if work would be lost. */
  discard(options: TaskChoice & { force?: boolean }): Promise<void>;
}
