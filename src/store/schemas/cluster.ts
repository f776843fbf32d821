import * as v from 'valibot';

const Strings = v.array(v.string());
const Texts = v.record(v.string(), v.string());

/** With no `context`, kubectl runs inside the cluster. */
const PlaceSchema = v.object({ context: v.optional(v.string()), namespace: v.string() });
export type ClusterPlace = v.InferOutput<typeof PlaceSchema>;

const TemplateSchema = v.object({
  labels: Texts,
  annotations: Texts,
  /** The fields of a pod's spec that say where it runs. */
  placement: v.record(v.string(), v.unknown()),
  requests: Texts,
});
export type PodTemplate = v.InferOutput<typeof TemplateSchema>;

export const ClaimSchema = v.object({ format: v.literal(1), place: PlaceSchema, claim: v.string() });
export type ClaimRecord = v.InferOutput<typeof ClaimSchema>;

/** All that it takes to fetch a task's work from its claim, with no plan at hand. */
export const ClusterRecordSchema = v.object({
  ...ClaimSchema.entries,
  /** The claim may hold work that the host lacks. It is set before a pod starts, and cleared by the last fetch. */
  isAhead: v.boolean(),
  /** The paths that the last fetch could not bring. */
  unfetched: Strings,
  /** The directories that go both ways, by their paths below the sandbox's directory and on the claim. */
  folders: v.array(v.object({ path: v.string(), kind: v.picklist(['workTree', 'git', 'outbox']), skips: Strings })),
  /** The name of the latest run's pod. */
  pod: v.string(),
  image: v.string(),
  user: v.object({ uid: v.number(), gid: v.number() }),
  pullSecret: v.optional(v.string()),
  runtimeClass: v.optional(v.string()),
  template: TemplateSchema,
  storageBytes: v.number(),
  startTimeoutMs: v.number(),
  orphanMs: v.number(),
});
export type ClusterRecord = v.InferOutput<typeof ClusterRecordSchema>;

export const SyncBaseSchema = v.object({
  format: v.literal(1),
  /** Of the claim. A base counts for no other. */
  generation: v.string(),
  base: v.array(v.tuple([v.string(), v.string()])),
  cache: v.array(v.tuple([v.string(), v.tuple([v.string(), v.string()])])),
});
