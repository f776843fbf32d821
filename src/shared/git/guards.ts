// What the host tells the sandbox's `git` wrapper.

/** Its first line holds flags for the wrapper's shell script, and its second is a `GitGuards` as JSON. */
export const GIT_GUARDS_FILE = '/etc/sandy-git.json';
/** The host's own directories, read-only, where the sandbox sees a private stand-in. */
export const GIT_ORIGINALS = '/run/sandy-git/host';
/** Git settings and hooks that were installed inside. They last between runs, and never reach the host's git. */
export const GIT_STATE = '/run/sandy-git/state';
/**
 * Starts the name of a file in `GIT_STATE`, followed by a hash of a symlink's target: the supervisor replaced that
 * symlink.
 */
export const RESTORED_LINK = 'restored-link-';

export interface GitGuards {
  trees: GuardedTree[];
  /** Writable copies of a hook manager's generated directory, which its installer rewrites. */
  copies: { original: string; path: string }[];
  /** The user's ignore, attributes and template files, by their paths inside. */
  files: Record<string, string>;
  /** The git directories whose config is read-only. */
  gitDirs: string[];
  /** The writable directories whose content outlives the sandbox. */
  roots: string[];
  /** Values of `core.hooksPath` that mean another directory in each work tree. */
  relativeHooks: string[];
  /** The workspace's repository has a format that an older git may refuse. */
  checksFormat: boolean;
}

/** One work tree. The lists hold paths relative to it. */
export interface GuardedTree {
  workTree: string;
  gitDir: string;
  /** A private directory stands in for a read-only `info`, so that the wrapper can write sparse-checkout patterns. */
  hasPrivateInfo?: boolean;
  originalInfo?: string;
  /** Read-only, with the host's content. */
  readOnly: string[];
  /** Those of `readOnly` that are symlinks, which are watched and not mounted. */
  links: string[];
  /** Read-only, and shown empty. */
  hidden: string[];
  /** Protected, and missing at launch. */
  absent: string[];
  /** Writable copies of the host's directories. */
  overlays: string[];
  /** Mount points that git has no business with, such as a `.venv`. */
  ownFolders: string[];
}
