// Version 1 of the ledger's files. New types and new fields may be added within a version: a reader passes over
// what it does not know. A change that an older reader must not miss needs a new version.

import * as v from 'valibot';
import { ATTACHMENT_KINDS, isAttachmentName } from '../../handoff/format/attachments.ts';
import { ACTIONS } from '../../handoff/format/letter.ts';
import { isId, KINDS } from '../../handoff/format/names.ts';

/** A moment that other processes can compare with their own clock. */
export interface Stamp {
  /** For display, and for durations that span a reboot. */
  utcMs: number;
  bootId: string;
  /** Since that boot, sleep included. */
  monotonicMs: number;
}

export const IdSchema = v.pipe(v.string(), v.check(isId));
export const StampSchema = v.object({ utcMs: v.number(), bootId: v.string(), monotonicMs: v.number() });
const OptionalText = v.nullable(v.string());
const Party = v.object({
  workspace: v.string(),
  /** For another machine's, a name that no sandbox here has. */
  sandbox: v.string(),
  task: v.optional(v.string()),
  host: v.optional(v.string()),
  /** The task that was made from a handoff's patch, and now speaks for this end. `sandbox` is then that task's. */
  via: v.optional(v.string()),
});
const Attached = v.object({
  name: v.pipe(v.string(), v.check(isAttachmentName)),
  kind: v.picklist(ATTACHMENT_KINDS),
  bytes: v.number(),
  sha256: v.string(),
});

/** What an id stands for. It is fixed when the intent is prepared, and never rebound. */
const Binding = v.object({
  /** How the target is reached. Mail between sandboxes is `sandbox`. */
  route: v.string(),
  target: v.string(),
  /** Which run of the target was meant; null when it was not running. */
  generation: OptionalText,
  bodySha256: v.string(),
  /** The target as the operator named it, and the SSH destination if it is elsewhere. */
  address: v.optional(v.string()),
  host: v.optional(v.string()),
  /** A hash of whatever else must be the same at the attempt, such as an agent's home. */
  context: v.optional(v.string()),
  /** The `target` of the JSON, so that a later query can show it too. */
  shown: v.optional(v.unknown()),
});

/** The part of an intent that only the `sandbox` route has. */
const Mail = v.object({
  kind: v.picklist(KINDS),
  topic: v.string(),
  from: v.object({
    ...Party.entries,
    launch: v.string(),
    sessionNonce: v.string(),
    sandyVersion: v.string(),
  }),
  to: Party,
  hop: v.number(),
  maxHops: v.optional(v.number()),
  attachments: v.optional(v.array(Attached)),
  inReplyTo: v.nullable(IdSchema),
  action: v.nullable(v.picklist(ACTIONS)),
  expiresAt: OptionalText,
  bytes: v.number(),
  /** Equal for two sends that are duplicates. */
  digest: v.string(),
  /** How long after preparation the mail may be stored. */
  delayMs: v.number(),
});

const Known = v.variant('type', [
  v.object({ type: v.literal('prepared'), id: IdSchema, epoch: IdSchema, binding: Binding, mail: v.optional(Mail) }),
  // One process has begun to move the mail into the inbox. If it dies, any other completes the same rename.
  v.object({ type: v.literal('claimed'), by: v.string() }),
  v.object({ type: v.literal('stored') }),
  // The receiver takes mail into its inbox only once it is approved.
  v.object({ type: v.literal('withheld') }),
  v.object({ type: v.literal('approved') }),
  v.object({ type: v.literal('applied'), task: v.string() }),
  // Written before the first byte goes to another machine. From then on that machine may have it.
  v.object({ type: v.literal('dispatched') }),
  // The other machine has it in its ledger. The events after this one repeat what that machine reports.
  v.object({ type: v.literal('transferred'), maxHops: v.number() }),
  // The machine that sent it has heard this many of its facts.
  v.object({ type: v.literal('reported'), facts: v.number() }),
  // No automatic turn: the receiver had used its quota of them.
  v.object({ type: v.literal('held') }),
  // Nothing was sent, and the id can never be used again.
  v.object({ type: v.literal('refused'), reason: v.string(), cause: v.optional(v.string()) }),
  // Written before the attempt, and forbids a second one. With no `attempted` after it, the outcome stays unknown.
  v.object({
    type: v.literal('fenced'),
    generation: OptionalText,
    automatic: v.boolean(),
    tokenHash: v.optional(v.string()),
  }),
  // `blocked` says that nothing was sent, and is the only outcome that lifts the fence.
  v.object({
    type: v.literal('attempted'),
    outcome: v.picklist(['submitted', 'refused', 'unknown', 'blocked']),
    /** What the route learnt from the attempt, such as a queue's id for the message. */
    shown: v.optional(v.record(v.string(), v.unknown())),
  }),
  v.object({ type: v.literal('acknowledged'), assurance: v.string(), receiptId: IdSchema }),
  v.object({ type: v.literal('answered'), by: IdSchema }),
  // `sandy-peer` has sent mail that it had only prepared. This also approves it.
  v.object({ type: v.literal('released') }),
  // A send has begun: the evidence that it asks for, and its process. If that dies before the fence, another may send.
  v.object({ type: v.literal('requested'), ack: v.boolean(), observation: v.boolean(), by: v.optional(v.string()) }),
  v.object({
    type: v.literal('waiting'),
    operationId: IdSchema,
    for: v.picklist(['delivered', 'acknowledged']),
    forMs: v.number(),
  }),
  v.object({
    type: v.literal('waited'),
    operationId: IdSchema,
    status: v.picklist(['satisfied', 'timed_out_unknown', 'stopped', 'unsupported', 'failed']),
    reason: v.optional(v.string()),
  }),
  // The ledger was restored from a backup, so this history may lack its end. Nothing more is sent.
  v.object({ type: v.literal('quarantined') }),
  // Its body has been deleted.
  v.object({ type: v.literal('compacted') }),
]);

const KNOWN_TYPES: string[] = Known.options.map((option) => option.entries.type.literal);
const Other = v.pipe(
  v.object({ type: v.pipe(v.string(), v.notValues(KNOWN_TYPES)) }),
  v.transform(() => ({ type: 'other' as const })),
);

export const EventFileSchema = v.object({ version: v.literal(1), at: StampSchema, event: v.union([Known, Other]) });

export type Binding = v.InferOutput<typeof Binding>;
export type Mail = v.InferOutput<typeof Mail>;
export type Party = v.InferOutput<typeof Party>;
export type LedgerEvent = v.InferOutput<typeof Known>;
export type EventFile = v.InferOutput<typeof EventFileSchema>;
export type Stamped<Type extends LedgerEvent['type']> = Extract<LedgerEvent, { type: Type }> & { at: Stamp };

/** `idKey` is the secret from which the ids of mail are derived. */
export const LedgerHeaderSchema = v.object({
  version: v.literal(1),
  epoch: IdSchema,
  idKey: v.string(),
  createdAt: StampSchema,
});

export type LedgerHeader = v.InferOutput<typeof LedgerHeaderSchema>;

/** An entry of a sender's index: one piece of its mail, with the launch that sent it and the receiving sandbox. */
export const SentSchema = v.object({
  id: IdSchema,
  launch: v.string(),
  to: v.string(),
  /** Its place among that launch's mail, from 1. The first release kept an entry for each piece instead. */
  number: v.optional(v.number()),
});
/** An entry of a receiver's index: a turn that mail started with no approval. */
export const TurnSchema = v.object({ id: IdSchema, at: StampSchema });

export type Sent = v.InferOutput<typeof SentSchema>;
export type Turn = v.InferOutput<typeof TurnSchema>;

export function indexSchema<T>(entry: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, { entries: T[] }> {
  return v.object({ version: v.literal(1), entries: v.array(entry) });
}
