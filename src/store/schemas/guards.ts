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

/** What a path is to the host: a git `config`, something that git `runs`, or only worth a `report`. */
const RoleSchema = v.picklist(['config', 'runs', 'report']);

export type Role = v.InferOutput<typeof RoleSchema>;

const Paths = v.array(v.string());

/** What keeps the agent from the host's own programs. Every path is the host's, absolute and free of links. */
export const GuardsSchema = v.object({
  /** What the sandbox can write. */
  roots: Paths,
  readOnly: v.array(v.object({ path: v.string(), role: RoleSchema })),
  masked: v.array(v.object({ path: v.string(), kind: v.picklist(['file', 'folder']) })),
  /** `.sandy` folders, of which the sandbox sees a copy. */
  copied: Paths,
  /** Folders that may not be renamed. */
  pinned: Paths,
  /** No mount can cover these two kinds, so they are watched. */
  absent: v.array(v.object({ path: v.string(), role: RoleSchema })),
  links: v.array(v.object({ path: v.string(), text: v.string() })),
  /** The repositories that were there at launch. Those in `bareFolders` may have come with a clone. */
  gitFolders: Paths,
  bareFolders: Paths,
  workTrees: Paths,
  /** Values of `core.hooksPath` that mean another folder in each work tree. */
  relativeHooks: Paths,
  /** The rest are missing from the run records of earlier releases. */
  overlays: v.optional(v.array(OverlaySchema)),
  /** Protected folders that `SANDY_WRITABLE` has opened for part of their content, with the names that they held. */
  opened: v.optional(v.array(v.object({ path: v.string(), names: Paths }))),
  /** Entries whose names begin a pattern of a host tool's. */
  toolEntries: v.optional(Paths),
  ignoresCase: v.optional(v.boolean()),
});

export type Guards = v.InferOutput<typeof GuardsSchema>;
