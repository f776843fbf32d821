// The link is one HTTP/2 connection, with the guest as its client. The first name of a stream's path is its kind.
// `/control` carries the host's orders and the guest's replies, one JSON object a line. `/back/ID` is a stream that
// an order asked for. `/activity` carries `AgentReport`s, one a line. Other kinds belong to the host's services.
// The gateway's connections go over its data socket instead, where there is one: see network.ts.
import type { Activity, TranscriptEntry } from '../shared/activity.ts';
import type { GuestPlan, GuestSecrets } from './guest-plan.ts';

export const LINK_VERSION = '1';
export const VERSION_HEADER = 'sandy-link';
export const MAX_ORDER_BYTES = 32 << 20;
export const MAX_REPLY_BYTES = 256 << 10;
export const MAX_REPORT_BYTES = 2 << 20;
export const MAX_STREAMS = 1024;
export const STREAM_WINDOW_BYTES = 1 << 20;
export const CONNECTION_WINDOW_BYTES = 16 << 20;

export interface TerminalSize {
  columns: number;
  rows: number;
}

export interface ExpectedMount {
  target: string;
  readOnly: boolean;
}

export interface ExpectedRuntime {
  name: string;
  /** Absent where the host is not Linux. */
  hostBootId?: string;
}

/** `directfs`: it is gVisor as asked, in a mode that does not keep read-only mounts whole. */
export type RuntimeVerdict = 'fits' | 'other-kernel' | 'directfs';

export interface Command {
  /** A program, the first agent with no terminal interface, the same as an editor's ACP server, or a tmux client. */
  run: { argv: string[] } | 'agent' | 'acp' | 'attach';
  /** With this the command gets a pseudo-terminal made inside. */
  terminal?: TerminalSize & {
    /** `TERM` and its kin. */
    env: Record<string, string>;
    /** The operator has redirected stderr, so it stays apart from the terminal. */
    separateStderr: boolean;
  };
}

/** `dialog`: the agent waits for the user's answer. `ready` and `busy`: its prompt is up. */
export type PaneState = 'starting' | 'ready' | 'busy' | 'dialog' | 'exited';

export interface PaneReport {
  agent: string;
  state: PaneState;
  /** Once it has exited. */
  status?: number;
  screen: string;
}

export type AgentReport = { agent: string } & ({ activity: Activity } | TranscriptEntry);

/** `blocked` means that nothing was sent, so a later try is safe. `taken` needs evidence from the agent. */
export interface NoticeResult {
  outcome: 'taken' | 'unknown' | 'blocked';
  reason?: string;
}

export interface TimeZone {
  /** A value for `TZ`. */
  name: string;
  /** The host's zone file in base64, for an image that lacks it. */
  rules?: string;
}

export const LIMIT_NAMES = ['tmp', 'home', 'shm', 'processes', 'memory'] as const;
export type LimitName = (typeof LIMIT_NAMES)[number];
/** How often each limit has been hit. */
export type LimitCounts = Record<LimitName, number>;

type Nothing = Record<never, never>;

/** Each order, as a function from its request to its reply. */
export interface Orders {
  /**
   * The first order on every connection. If one of `mounts` is missing, or the kernel does not fit `runtime`, the guest
   * says so and sets nothing up.
   */
  setUp(request: {
    plan: GuestPlan;
    secrets: GuestSecrets;
    timeZone?: TimeZone;
    mounts?: ExpectedMount[];
    runtime?: ExpectedRuntime;
  }): {
    warnings: string[];
    hints: string[];
    missingMounts?: string[];
    runtimeVerdict?: RuntimeVerdict;
  };
  /** Dial back with a command's stream. */
  run(request: Command & { stream: string }): Nothing;
  /**
   * Dial back with the stream of one headless turn of this agent. Its stdin is the prompt, and its stdout is for
   * `Agent.readAnswer`. `conversation` is the id from an earlier answer.
   */
  prompt(request: { agent: string; conversation?: string; stream: string }): Nothing;
  openPanes(request: TerminalSize): Nothing;
  /** Times are seconds since 1970. `open` is false once the tmux session has ended. */
  describe(request: { withoutPanes?: boolean }): {
    open: boolean;
    panes: PaneReport[];
    clients: number;
    activeAt: number;
  };
  showStatus(request: { text: string }): Nothing;
  /** With no `blocked`, a notice could go in now. */
  canNotify(request: { agent: number }): { blocked?: string };
  notify(request: { agent: number; text: string }): NoticeResult;
  /** Enters the operator's prompt in an agent's pane. Here `taken` means only that it was submitted. */
  send(request: { agent: string; text: string }): NoticeResult;
  /** The sums over all processes inside. The processor time only grows. */
  measure(request: Nothing): { cpuMs: number; memoryBytes: number };
  /** Listen on more ports, for entries that the operator has allowed. */
  openPorts(request: { ports: number[]; hostPorts: number[] }): Nothing;
  /** Dial back with a connection to this port of the sandbox. */
  dialPort(request: { port: number; stream: string }): Nothing;
  /** For each path and another spelling of it: whether both meet the same mount. */
  compareSpellings(request: { pairs: [string, string][] }): { same: boolean[] };
  aptSources(request: Nothing): { urls: string[] };
  /** Runs the background set-up, which needs the network. `interactive` adds the agents' own. */
  doChores(request: { interactive: boolean }): { warnings: string[] };
  /** `failed`: a command has just failed, so its last output counts as evidence. */
  diagnose(request: { failed: boolean }): { limits: LimitCounts; failedConnection?: { host: string; port: number } };
  /**
   * Replaces the agent's lent login, if `login` is given. While `renewing`, the agent waits before it starts.
   * `refused`: the agent has reported a 401 since the last such order.
   */
  lendLogin(request: { agent: string; login?: string; renewing: boolean }): { refused: boolean };
  stop(request: Nothing): Nothing;
}

export type OrderName = keyof Orders;
export type Request<Name extends OrderName> = Parameters<Orders[Name]>[0];
export type Reply<Name extends OrderName> = ReturnType<Orders[Name]>;

/** A reply as the host must treat it. The agent may have forged it, so every field needs checking. */
export type Claim<Name extends OrderName> = { [Field in keyof Reply<Name>]?: unknown };
