// How commands and the library reach a live supervisor: over a Unix socket that is never mounted, with one JSON line each
// way. Some replies are followed by a stream. A newer sandy talks to an older supervisor, so no name here may change.

import type { Duplex } from 'node:stream';
import * as v from 'valibot';
import type { PublishedPort } from '../../gateway/types.ts';
import type { UsageRecord } from '../../gateway/usage/stored.ts';
import type { AgentActivity, AgentLogEntry } from '../../shared/activity.ts';
import { sha256 } from '../../shared/hash.ts';
import type { EgressReport } from '../../store/schemas/unchecked.ts';
import type { AgentStatus } from '../activity/board.ts';
import type { Description } from '../pane-reports.ts';

const Strings = v.array(v.string());
/** By the name of a setting, its `settingDigest`. */
const Digests = v.record(v.string(), v.string());
const Nothing = v.object({});

const CommandSchema = v.object({
  run: v.union([v.object({ argv: Strings }), v.picklist(['agent', 'acp', 'attach'])]),
  terminal: v.optional(
    v.object({
      columns: v.number(),
      rows: v.number(),
      env: v.record(v.string(), v.string()),
      separateStderr: v.boolean(),
    }),
  ),
});

export const REQUESTS = {
  /** Then the command's frames. */
  run: v.object({ command: CommandSchema }),
  /** Then the agent's frames. The prompt is its stdin. */
  prompt: v.object({ agent: v.string(), conversation: v.optional(v.string()) }),
  /** Counts the client as a user of the sandbox, until it sends a byte or goes. */
  hold: v.object({ settings: Digests, compare: v.optional(Digests) }),
  describe: Nothing,
  diagnose: v.object({ killed: v.boolean() }),
  /** Then one event a line: the kept ones whose number is above `after`, and each new one. */
  events: v.object({ after: v.optional(v.number()), types: v.optional(Strings) }),
  /** With `settled`, the reply waits for the checkpoint of the latest turn. */
  activity: v.object({ settled: v.optional(v.boolean()) }),
  /** These four are answered with a feed. `agent` is by default the first for `send`, and every one for `wait`. */
  send: v.object({ agent: v.optional(v.string()), text: v.string(), wait: v.boolean() }),
  wait: v.object({ agent: v.optional(v.string()) }),
  logs: Nothing,
  vitals: Nothing,
  /** A feed too. It brings the host's copy of a task in a cluster, and the pod's, to the same content. */
  synchronise: Nothing,
  /** Masks the secrets that the supervisor knows. */
  redact: v.object({ text: v.string() }),
  egress: Nothing,
  allow: v.object({ entries: Strings }),
  publish: v.object({ ports: Strings }),
  usage: Nothing,
  /** The new cap on all that the run uses, what it has used already included. */
  setTokenBudget: v.object({ tokens: v.pipe(v.number(), v.safeInteger(), v.minValue(1)) }),
  /** Puts back what the guards set aside. A change with no `mode` is a removal. */
  restore: v.object({
    changes: v.array(v.object({ path: v.string(), mode: v.optional(v.string()), base64: v.optional(v.string()) })),
  }),
  /** Look for approved mail now. */
  'handoff-nudge': Nothing,
  /** Start the caller's sandy with the supervisor's environment, to update this sandbox. It dials `socket`. */
  startUpdater: v.object({ node: v.string(), script: v.string(), socket: v.string() }),
};

type Empty = Record<never, never>;

interface Replies {
  /** `started` is false while the sandbox is ending. */
  run: { started: boolean };
  prompt: { started: boolean };
  /** Nothing is held if any of `settings` is `differing`. `unlike` names those of `compare` that are known to differ. */
  hold: { held: boolean; differing?: string[]; unlike?: string[] };
  /** `description` is absent while the guest does not answer. */
  describe: { background?: boolean; description?: Description };
  diagnose: { cause?: string };
  events: Empty;
  activity: { agents: AgentActivity[]; offline?: true };
  send: Empty;
  wait: Empty;
  logs: Empty;
  vitals: Empty;
  synchronise: Empty;
  redact: { text: string };
  egress: EgressReport;
  allow: { warning?: string };
  publish: { ports: PublishedPort[] };
  usage: UsageRecord;
  setTokenBudget: UsageRecord;
  restore: Empty;
  'handoff-nudge': Empty;
  startUpdater: Empty;
}

/** What a live sandbox looks like from outside. The counts are sums over its run. */
export interface Vitals {
  agents: AgentStatus[];
  /** Its link is down, so the rest may be out of date. */
  offline?: true;
  tokens: number;
  trafficBytes: number;
  /** As `HOST:PORT`, those that it was refused and has not been allowed since. The latest comes first. */
  refused: string[];
  /** Absent until it has been measured. `at` is in milliseconds since 1970. */
  load?: { at: number; cpuMs: number; memoryBytes: number };
  /** How many checkpoints its turns have brought. */
  checkpoints: number;
  /** Absent until that number first changes. */
  handoffsWaiting?: number;
}

/** The values in each feed. */
export interface Feeds {
  /** One value once the prompt is in, or cannot go in. With `wait`, another when its turn has ended or stalled. */
  send: AgentActivity & { sent: boolean; answer?: string; failure?: string };
  /** One value. */
  wait: { agents: AgentActivity[] };
  /** The whole log, then each new entry. */
  logs: AgentLogEntry;
  /** One value now, and one after each change. */
  vitals: Vitals;
  /** One value, once it is done. */
  synchronise: true;
}

export type RequestName = keyof typeof REQUESTS;
export type ControlRequest<Name extends RequestName> = v.InferOutput<(typeof REQUESTS)[Name]>;
export type ControlReply<Name extends RequestName> = Replies[Name];

/** With a `stream` the connection stays open after the reply, and is joined to it. */
export type HandlerResult<Name extends RequestName> = ControlReply<Name> & { stream?: Duplex };
export type RequestHandler<Name extends RequestName> = (
  request: ControlRequest<Name>,
) => HandlerResult<Name> | Promise<HandlerResult<Name>>;
export type RequestHandlers = { [Name in RequestName]?: RequestHandler<Name> };

/** Lets a client and a supervisor compare a setting that may be a key. */
export function settingDigest(config: Record<string, unknown>, name: string): string {
  return sha256(JSON.stringify(config[name] ?? null));
}
