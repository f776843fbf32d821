// The library's view of the ledger. docs/ledger.md explains the states and the reasons.

/** Sends messages to running agents on this machine, each at most once. A refusal throws an error with a `reason`. */
export interface Ledger {
  /** Starts the ledger if there is none. A launch with handoff on does the same. */
  init(): Promise<{ ledgerEpoch: string }>;
  /** The agents and sandboxes that can be sent to. */
  targets(options?: TargetsOptions): Promise<TargetList>;
  /** Reserves an id for this body and this run of the target, and sends nothing. Store the id before you send. */
  prepare(options: PrepareOptions): Promise<MessageStatus>;
  /** Once an id is spent it resolves, also on a failure or an abort, since the caller needs the outcome. Check `ok`. */
  send(options: SendOptions): Promise<SendResult>;
  /** Writes nothing. */
  status(correlationId: string): Promise<MessageStatus>;
  /** Waits for the receipt or a sandbox's answer, and never sends. A timeout resolves with `ok: false`, and an abort rejects. */
  wait(
    correlationId: string,
    options?: LedgerWaitOptions & Pick<SendOptions, 'waitFor'>,
  ): Promise<MessageStatus & { ok: boolean }>;
}

export interface LedgerWaitOptions {
  /** Counted from the call. From 1 ms to 24 hours; default 25 s. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** An agent's own flags of `sandy-peer`, under the names in docs/ledger.md. */
export type RouteOptions = Record<string, string | boolean | undefined>;

export interface TargetsOptions extends LedgerWaitOptions {
  /** An agent's name, or `sandy` for sandboxes. Default: `all`. */
  agent?: string;
  /** Also those that cannot be reached now. */
  all?: boolean;
  routeOptions?: RouteOptions;
}

export interface TargetList {
  /** False when one kind of target could not be listed. The others are still there. */
  ok: boolean;
  sessions: ListedTarget[];
  /** Live sandboxes that take no message now. */
  unreachable: { name: string; reason: string; detail: string }[];
  error?: string;
}

/** Each kind of target adds fields of its own. */
export interface ListedTarget {
  /** An agent's name, or `sandy` for a sandbox. */
  agent: string;
  /** The value for `to`. */
  to: string;
  alive: boolean;
  /** Names this run of it. Null when it is not running, or when its kind has no such name. */
  targetGeneration: string | null;
  [field: string]: unknown;
}

export interface PrepareOptions extends LedgerWaitOptions {
  /** `sandy:PATH` for a workspace's sandbox, or the `to` of a listed target. */
  to: string;
  body: string;
  /** Refuses with `stale_target` unless the target is still this run. */
  targetGeneration?: string;
  routeOptions?: RouteOptions;
}

export interface SendOptions extends PrepareOptions {
  /** From `prepare`, with the same target and body. A second send with it throws `handoff_already_attempted`. */
  correlationId?: string;
  /** Asks the recipient for a receipt, which `wait` can then await. */
  requestAck?: boolean;
  /** Waits for a receipt, or for a sandbox's answer, within the same `timeoutMs`. */
  waitFor?: 'acknowledged' | 'answered';
  /** Checks the target and the body, and sends nothing. */
  dryRun?: boolean;
  /** An address for the message's `Reply-To` line. */
  replyTo?: string;
  /** Leaves out the line that names this user and machine. */
  anonymous?: boolean;
}

export interface MessageStatus {
  handoff: MessageState;
  /** For a message to a sandbox. None of these is inferred from another. */
  sandbox?: { stored: boolean; notified: boolean; acknowledged: boolean; answered: boolean };
  /** After a wait for one. `id` and the untrusted `body` come with `answered`. */
  answer?: { status: 'answered' | 'timed_out' | 'stopped' | 'unsupported' | 'failed'; id?: string; body?: string };
  /** Absent while the outcome is unknown. */
  submitted?: boolean;
  [field: string]: unknown;
}

/** It has no `handoff` when nothing was recorded: for an agent on the host, with no id and no receipt asked for. */
export interface SendResult extends Partial<MessageStatus> {
  /** It was submitted, and acknowledged if that was waited for. */
  ok: boolean;
  /** Why it was refused or is unknown, for programs. */
  reason?: string;
  /** The same, for people. */
  error?: string;
}

export interface MessageState {
  correlationId: string;
  /** Names the ledger. It changes when a new one is started. */
  ledgerEpoch: string;
  /** After `unknown`, never send the message again: ask the recipient. */
  state: 'validated' | 'refused' | 'unknown' | 'submitted' | 'timed_out_unknown' | 'acknowledged';
  submission: { status: 'not_attempted' | 'submitted' | 'refused' | 'unknown' };
  ack: {
    status: 'not_requested' | 'pending' | 'unsupported' | 'acknowledged';
    /** How the receipt came: `sandbox_receipt`, `token_possession` or `operator_confirmed`. */
    assurance?: string;
    receivedAtUtcMs?: number;
    /** It came after the first wait had ended. */
    late?: boolean;
  };
  /** The latest wait. */
  wait: {
    for: 'none' | 'delivered' | 'acknowledged';
    status: 'not_requested' | 'pending' | 'satisfied' | 'timed_out_unknown' | 'stopped' | 'unsupported' | 'failed';
    reason?: string;
    deadlineAtUtcMs?: number;
  };
  targetGeneration: string | null;
  /** Those of `keep_waiting`, `reconcile` and `stop_waiting` that make sense now. */
  nextActions: string[];
}
