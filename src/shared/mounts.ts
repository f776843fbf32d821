export type Mount = BindMount | TmpfsMount | FileMount;

/**
 * What a mount is for, so that an engine can carry out each kind in its own way.
 *
 * - `workspace`: the user's own files, which are the project and whatever else they have let in.
 * - `state`: what the sandbox keeps between runs.
 * - `mailbox`: a directory through which handoffs pass.
 * - `guard`: makes a path read-only, hides it, or keeps it from being renamed.
 * - `tool`: programs and their settings, from sandy or from the host.
 * - `generated`: what sandy makes for this run, such as `/etc/passwd` and the link's socket.
 * - `scratch`: empty space that is gone at exit.
 */
export type MountRole = 'workspace' | 'state' | 'mailbox' | 'guard' | 'tool' | 'generated' | 'scratch';

interface MountBase {
  /** A plan that an earlier release stored has none, so code that adopts or clears a sandbox must not rely on it. */
  role: MountRole;
  /** The path inside. */
  target: string;
}

export interface BindMount extends MountBase {
  kind: 'bind';
  source: string;
  readOnly: boolean;
  /** What to make when the source is missing. Only for a source in `SANDY_HOME`. */
  create?: 'folder' | 'file';
  /** The same target by way of a symlink to the home. An engine that reports its mounts to scripts reports this too. */
  alias?: string;
  /** Fills the source with a copy of a folder, less these names and relative paths. */
  copy?: { of: string; without: string[] };
}

/** Empty, writable and gone at exit. */
export interface TmpfsMount extends MountBase {
  kind: 'tmpfs';
  sizeBytes: number;
}

/** A generated read-only file. */
export interface FileMount extends MountBase {
  kind: 'file';
  content: string;
}
