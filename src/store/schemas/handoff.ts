// Who may hand work to whom. The ledger's own files are in `ledger.ts`.
import * as v from 'valibot';

/** The operator's latest `--pair` or `--unpair` for two workspaces. */
export const PairSchema = v.object({
  version: v.literal(1),
  workspaces: v.array(v.string()),
  state: v.picklist(['paired', 'unpaired']),
  at: v.string(),
});

/** The workspaces from which a sandbox's last launch took mail. */
export const PeersSchema = v.object({ version: v.literal(1), workspace: v.string(), peers: v.array(v.string()) });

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

export type Presence = v.InferOutput<typeof PresenceSchema>;
