// What sandy reports of a change. The library exports these, so fields are added, and never renamed or removed.

export interface FileChange {
  /** Relative to the workspace. An empty directory ends in a slash. */
  path: string;
  status: 'added' | 'modified' | 'deleted';
  /** The program on the host that runs or obeys this file, if there is one. */
  hostTool?: string;
}

export interface RefChange {
  /** The work tree of its repository. It is empty for the workspace's own. */
  repository: string;
  /** Such as `refs/heads/main`, `refs/stash` or `HEAD`. */
  ref: string;
  /** An object's id or, for `HEAD`, the name of a branch. Absent where the ref did not exist. */
  from?: string;
  to?: string;
}

export interface CommitSummary {
  repository: string;
  id: string;
  author: string;
  subject: string;
}

export interface Changes {
  files: FileChange[];
  /** Remote-tracking branches are left out. */
  refs: RefChange[];
  /** The commits that a branch, a tag or `HEAD` has gained, newest first. At most 1000 for each repository. */
  commits: CommitSummary[];
  /** Those that none of them reaches any more. */
  droppedCommits: CommitSummary[];
  /** Other parts of git directories, such as `.git/index` for staged changes, or `.git/objects` if some went or came back. */
  git: string[];
  /** Paths that were committed or staged anew, though their files did not change. No patch shows them. */
  onlyInGit: string[];
  /** Paths that changed, and whose content no checkpoint has. */
  uncovered: string[];
}

export interface DiffFile extends Omit<FileChange, 'status'> {
  status: FileChange['status'] | 'renamed';
  oldPath?: string;
  /** Both are absent for a binary file. */
  insertions?: number;
  deletions?: number;
}

export interface Diff extends Omit<Changes, 'files'> {
  /** The checkpoints that are compared. `to` is absent for the present state, and `from` for a task's base. */
  from?: number;
  to?: number;
  files: DiffFile[];
  /** For `git apply`. It is untrusted, and need not be UTF-8. */
  patch: Uint8Array;
}

/** What an undo, an apply or a refresh does. */
export interface ChangePlan extends Changes {
  /** In words, such as `Undo the run of 2026-01-31 09:30`. */
  title: string;
  /** What lets an agent run code on the host, each with the reason. It needs a consent of its own. */
  protected: { path: string; reason: string }[];
  /** What is left out, and other things to know. */
  notes: string[];
}

export interface CheckpointSummary {
  id: number;
  at: Date;
  /** Such as `before a run`. */
  reason: string;
  /** The operation that ended with it, if any. */
  ends?: 'run' | 'apply' | 'refresh' | 'undo';
  /** How many files differ from the checkpoint before it. Absent for the oldest. */
  changedFiles?: number;
  /** What it has only the name of. */
  skipped: { path: string; reason: string }[];
}

export interface ChangeResult extends ChangePlan {
  /** `planned` is the end of a dry run. `nothing`: all was as the plan would have it already. */
  outcome: 'written' | 'nothing' | 'planned' | 'declined';
}
