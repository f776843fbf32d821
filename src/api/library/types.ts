// The library's options and results. They are a promise to users: fields are added, and never renamed or removed.

import type { Readable, Writable } from 'node:stream';
import type { LogEntry } from '../../host/log.ts';
import type { Activity } from '../../shared/activity.ts';
import type { HostTraffic } from '../../store/schemas/unchecked.ts';
import type { SandboxUsage } from '../../store/schemas/usage-types.ts';
import type { SandboxEvent } from '../../supervisor/event-types.ts';
import type { ApprovalRequest, Approve } from '../planning/approval-types.ts';

export interface SandyOptions {
  /** What the `sandy` command would find in its environment: `HOME`, `PATH`, keys and settings. It is copied. */
  env: Record<string, string | undefined>;
  /** Where a relative path starts. With none, a relative path is an error. */
  cwd?: string;
  /** Gets what the command would print on stderr. An error that it throws is ignored. */
  onLog?: (entry: LogEntry) => void;
}

export interface Abortable {
  /** Aborting it ends the operation, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface OpenOptions extends Abortable {
  /** The project's directory. */
  workspace: string;
  /** Work in a private copy of this name, which the first launch makes. Default: in the workspace itself. */
  task?: string;
  /** One agent or several. Default: those of the live sandbox, else `SANDY_AGENT`. */
  agent?: string | string[];
  /** By their names in a config file, such as `SANDY_EGRESS_STRICT`. They win over files and the environment. */
  settings?: Record<string, string | number | boolean | string[] | undefined>;
  /** Is asked about each thing that would loosen the sandbox. With none, the answer is no. */
  approve?: ApproveCallback;
}

/**
 * Only `true` is a yes. `'read'` grants read-only access where the request allows it. Once `signal` is aborted the answer
 * no longer counts, so a dialog can close.
 */
export type ApproveCallback = (request: ApprovalRequest, options: { signal: AbortSignal }) => ReturnType<Approve>;

export interface StartOptions extends OpenOptions {
  /** For the agent's own command line. */
  args?: string[];
  /** Start a new conversation. Without it Claude resumes the last. */
  newConversation?: boolean;
}

export interface SandboxSummary {
  id: string;
  /** Absent when its record is lost. */
  workspace: string | undefined;
  /** Only the sandbox of a task has it. */
  task?: string;
  engine: string | undefined;
  /**
   * `foreground`: a command or a handle of the library has it. `unsupervised`: its supervisor was killed, and its agents may
   * still run. `bash`: the bash sandy has it.
   */
  state: 'stopped' | 'foreground' | 'background' | 'unsupervised' | 'bash';
  /** The most urgent among its agents, by its own account. Absent when no agent runs. */
  activity?: Activity;
  /** The link to its pod is down, so `activity` may be out of date. */
  offline?: true;
  /** Those of its last launch. */
  agents: string[];
  /** When its panes last changed or, for a stopped one, when its last run ended. */
  activeAt: Date | undefined;
  /** Handoffs that wait for an approval or a notice. */
  pendingHandoffs: number;
  /** Changes that its guards have set aside for `sandy --accept`. */
  setAside: number;
}

export interface SpawnOptions extends Abortable {
  /** Where it runs, as a path inside or relative to the workspace. Default: the workspace. */
  cwd?: string;
}

export interface ExecOptions extends SpawnOptions {
  /** The command's whole stdin. Default: empty. */
  input?: string | Uint8Array;
  /** For each of stdout and stderr. Default: 64 MiB. */
  maxOutputBytes?: number;
}

export interface ExecResult {
  /** 128+n after signal n, and 127 when there is no such program. */
  status: number;
  stdout: string;
  stderr: string;
}

/** A running command. A write after its end fails with `EPIPE`. Read both outputs, or `resume()` them: as with a pipe, it waits while one is full. */
export interface SandboxProcess {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Rejects when the sandbox ends first, or the signal is aborted. */
  status: Promise<number>;
  /** Default: `SIGTERM`. */
  kill(signal?: NodeJS.Signals): void;
}

export interface PromptOptions extends Abortable {
  /** Default: the first of the handle's agents. */
  agent?: string;
  /** `true` continues the conversation of this handle's last prompt to that agent. A string is an earlier `conversation`. */
  continue?: boolean | string;
}

export interface PromptResult {
  /** The agent's final answer. It is untrusted text. */
  text: string;
  agent: string;
  /** Pass it as `continue`, also to a later handle of this workspace. Absent if the agent named none. */
  conversation: string | undefined;
}

export interface EventsOptions extends Abortable {
  /** Start after the event with this number. Default: 0, which replays those that the supervisor still has. */
  after?: number;
}

/** A live sandbox. One that `open` started ends when its last handle closes. */
export interface Sandbox extends AsyncDisposable {
  readonly id: string;
  /** The workspace's physical path. */
  readonly workspace: string;
  readonly task: string | undefined;
  readonly engine: string;
  readonly agents: readonly string[];
  /** False when `open` started it. */
  readonly joined: boolean;
  /** What the launch warned of, such as settings that were not approved. Later warnings are events. */
  readonly warnings: readonly string[];
  /** Runs one turn of an agent, with no terminal interface. Rejects with `agent_failed` when the turn fails. */
  prompt(text: string, options?: PromptOptions): Promise<PromptResult>;
  /** Runs a program in the workspace, with no shell. A status other than 0 is a result, and no error. */
  exec(argv: readonly string[], options?: ExecOptions): Promise<ExecResult>;
  /** Like `exec`, with streams. */
  spawn(argv: readonly string[], options?: SpawnOptions): Promise<SandboxProcess>;
  /** Ends with the sandbox, or when the handle is closed. */
  events(options?: EventsOptions): AsyncIterable<SandboxEvent>;
  /** Lets the sandbox reach `HOST[:PORT]`, until it ends or with `save` in later launches too. */
  allow(hosts: string | readonly string[], options?: { save?: boolean } & Abortable): Promise<void>;
  /** Puts a port of the sandbox on the host's loopback, by default under the same number. */
  publish(
    port: number,
    options?: { hostPort?: number } & Abortable,
  ): Promise<{ hostPort: number; sandboxPort: number }>;
  /** The hosts that it has reached or been refused. */
  egress(options?: Abortable): Promise<HostTraffic[]>;
  /** The tokens that this run has used, by agent and model. */
  usage(options?: Abortable): Promise<SandboxUsage>;
  /** Raises or lowers this run's cap. `tokens` includes what it has used already. */
  setTokenBudget(tokens: number, options?: Abortable): Promise<void>;
  /** Ends this handle's commands and lets go of the sandbox. If that ends the sandbox, it waits for the clean-up. */
  close(): Promise<void>;
}
