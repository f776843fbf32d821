// The guards of a run, as its plan and its baseline store them.
import * as v from 'valibot';

export const OverlaySchema = v.object({
  /** The host's directory. */
  path: v.string(),
  /** The copy, in the sandbox's own directory. */
  store: v.string(),
  /** Files and directories of the host's that are never copied. */
  hidden: v.array(v.string()),
});

export type Overlay = v.InferOutput<typeof OverlaySchema>;

/**
 * Why a path is guarded: it is a git `config`, something that git `runs`, or a file whose changes only get a `report`.
 */
const GuardRoleSchema = v.picklist(['config', 'runs', 'report']);

export type GuardRole = v.InferOutput<typeof GuardRoleSchema>;

const Paths = v.array(v.string());

/** What keeps the agent from the host's own programs. Every path is the host's, absolute and free of links. */
export const GuardsSchema = v.object({
  /** What the sandbox can write. */
  roots: Paths,
  readOnly: v.array(v.object({ path: v.string(), role: GuardRoleSchema })),
  masked: v.array(v.object({ path: v.string(), kind: v.picklist(['file', 'folder']) })),
  /** `.sandy` folders, of which the sandbox sees a copy. */
  copied: Paths,
  /** Folders that may not be renamed. */
  pinned: Paths,
  /**
   * Protected paths that do not exist, and below them the symlinks on the way to one. No mount can guard either, so
   * both are watched.
   */
  absent: v.array(v.object({ path: v.string(), role: GuardRoleSchema })),
  links: v.array(v.object({ path: v.string(), text: v.string() })),
  /** The repositories that were there at launch. Those in `bareFolders` may have come with a clone. */
  gitFolders: Paths,
  bareFolders: Paths,
  workTrees: Paths,
  /** Values of `core.hooksPath` that mean another folder in each work tree. */
  relativeHooks: Paths,
  /** This field and those below are missing from the run records of earlier releases. */
  overlays: v.optional(v.array(OverlaySchema)),
  /** Protected folders that `SANDY_WRITABLE` has opened for part of their content, with the names that they held. */
  opened: v.optional(v.array(v.object({ path: v.string(), names: Paths }))),
  /** Paths whose names match the first part of a pattern in `HOST_TOOLS`. */
  toolEntries: v.optional(Paths),
  ignoresCase: v.optional(v.boolean()),
});

export type Guards = v.InferOutput<typeof GuardsSchema>;
