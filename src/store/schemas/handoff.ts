// Who may hand work to whom. The ledger's own files are in `ledger.ts`.
import * as v from 'valibot';

/** The operator's latest `--pair` or `--unpair` for two addresses. */
export const PairSchema = v.object({
  version: v.literal(1),
  workspaces: v.array(v.string()),
  state: v.picklist(['paired', 'unpaired']),
  at: v.string(),
  /** One of them is on another machine, which this one never dials. */
  incoming: v.optional(v.boolean()),
});

/** The addresses from which a sandbox's last launch took mail, and on what terms. The first release stored no terms. */
export const PeersSchema = v.object({
  /** 2 where `holds` is set, so that a sender of the first release refuses, and does not pass over it. */
  version: v.picklist([1, 2]),
  workspace: v.string(),
  task: v.optional(v.string()),
  peers: v.array(v.string()),
  maxHops: v.optional(v.number()),
  holds: v.optional(v.boolean()),
});

/** How the latest exchange with another machine went. */
export const ContactSchema = v.object({ version: v.literal(1), at: v.string(), problem: v.nullable(v.string()) });

/** Exists while a sandbox's relay runs. */
export const PresenceSchema = v.object({
  version: v.literal(1),
  pid: v.number(),
  /** The same process as `pid@birth`. The first release did not store it. */
  process: v.optional(v.string()),
  generation: v.string(),
  autoTurn: v.boolean(),
  /** Why a notice that is due cannot be delivered now. */
  blocked: v.nullable(v.string()),
});

export type Consent = v.InferOutput<typeof PeersSchema>;
export type Presence = v.InferOutput<typeof PresenceSchema>;
