import * as v from 'valibot';
import { GuardsSchema } from './guards.ts';

/**
 * The state of the protected paths at launch. It is stored for a supervisor that takes over, and for the sweep after a
 * crash.
 */
export const BaselineSchema = v.object({
  format: v.literal(1),
  startedMs: v.number(),
  head: v.optional(v.string()),
  /** The commit at HEAD, where a protected file could be tracked. */
  commit: v.optional(v.string()),
  /** By path. Lines are kept as hashes, since they may hold secrets. */
  mounted: v.record(v.string(), v.object({ identity: v.optional(v.string()), lines: v.array(v.string()) })),
  /**
   * By path, the identity of each writable directory. This field and those below are missing from the baselines of
   * earlier releases.
   */
  roots: v.optional(v.record(v.string(), v.string())),
  boot: v.optional(v.string()),
  tools: v.optional(v.record(v.string(), v.string())),
  /** The guarded paths that the sandbox reaches by another spelling. The run's directory has a copy of each. */
  exposed: v.optional(v.array(v.string())),
  /** By path, what the operator has accepted during the run: a file's fingerprints, or hashes of a config's settings. */
  accepted: v.optional(v.record(v.string(), v.array(v.string()))),
  /** Set once the host has moved or deleted a writable directory. It then replaces the plan's guards and workspace. */
  relocated: v.optional(v.object({ guards: GuardsSchema, workspace: v.optional(v.string()) })),
});

export type Baseline = v.InferOutput<typeof BaselineSchema>;
