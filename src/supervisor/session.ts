import type { Duplex } from 'node:stream';
import type { Context } from '../host/context.ts';
import type { HostEnd } from '../link/host-end.ts';
import type { NoticeResult } from '../link/protocol.ts';
import type { Plan, RunPlace, Secrets } from '../plan/types.ts';
import type { Protection } from '../protection/watch/mount-watch.ts';
import type { GuardState } from '../protection/watch/roots.ts';
import type { JsonObject } from '../shared/json.ts';

/** What a supervisor offers to its services. */
export interface Session {
  context: Context;
  plan: Plan;
  secrets: Secrets;
  link: HostEnd;
  /** The engine's name, to pass on. */
  engine: string;
  /** This supervisor took over a sandbox that was already running. */
  adopted: boolean;
  /** Aborting it ends all the sandbox's traffic, for the rest of the run. */
  cutOff: AbortController;
  /** Once the sandbox has stopped: what its guards applied to in the end. */
  standing?: GuardState;
  /** Aborted by `end`. */
  ending: AbortController;
  /** Ends the sandbox at once, and tells the operator why. */
  end(reason: string): void;
  /** Runs before a request counts the sandbox as live, and may `end` it. */
  checkWorkspace(): void;
  /** Mounts a path of the live sandbox onto itself, or covers it. False where the engine cannot. */
  remount(target: string, protection: Protection, isFolder: boolean): boolean;
  /** Runs once the first guest is set up. Nothing else starts inside until it is done, and an error ends the launch. */
  beforeFirstCommand(task: () => Promise<void>): void;
  /** Answers an operator's command, as sent by `callSupervisor`. */
  onRequest(name: string, handler: RequestHandler): void;
  /** Runs each time a guest has connected and is set up. */
  onReady(listener: () => void): void;
  onFirstReady(listener: () => void): void;
  /** Runs once the sandbox has stopped, before the lock is released. The last one added runs first. */
  afterStop(task: () => void | Promise<void>): void;
  /** Is asked when a command has failed, and may name a likely cause with its fix. */
  onFailure(suspect: () => string | undefined): void;
  /** Sets one slot of the status bar. An empty text clears it. */
  showStatus(slot: string, text: string): void;
  /** Tells the operator from the host's side, where the agent cannot hide it. */
  warn(text: string): void;
  /** Like `warn`, past the cap on warnings. Only for what the sandbox cannot cause again and again. */
  alarm(text: string): void;
  /** Like `warn`, for the warnings that a guest's reply claims to hold. */
  passOnWarnings(claim: unknown): void;
  /** Raises a notification in any attached terminal, and leaves the screen alone. */
  announce(text: string): void;
  /** With no `blocked`, a notice could go in now. */
  canNotify(): Promise<{ blocked?: string }>;
  /** Starts a turn of the target agent with this text. Never rejects. */
  notify(text: string): Promise<NoticeResult>;
}

/** Its result is the reply. A result of `{ stream }` keeps the connection, and joins it to that stream. */
export type RequestHandler = (request: JsonObject) => Response | Promise<Response>;
export type Response = JsonObject & { stream?: Duplex };

/** A job that lasts as long as the supervisor. It is started before the sandbox is. */
export type Service = (session: Session) => void | Promise<void>;

/** Runs under the lock once a crashed run's sandbox has been ended, while its `runDir` is still there. */
export type CrashTask = (context: Context, place: RunPlace, aftermath: Aftermath) => void | Promise<void>;

/** What could be learnt about a crashed run. */
export interface Aftermath {
  /** Absent when there is nothing to sweep. */
  standing: GuardState | undefined;
  /** When its sandbox ended at the latest, if that is known. */
  endedMs: number | undefined;
  hadVenvOverlay: boolean;
}
