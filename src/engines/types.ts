import type { Duplex } from 'node:stream';
import type { ImagePlan } from '../images/types.ts';
import type { Carrier } from '../link/host-end.ts';
import type { ExpectedMount } from '../link/protocol.ts';
import type { EnginePlan, Plan, RunPlace } from '../plan/types.ts';
import type { Protection } from '../protection/watch/mount-watch.ts';
import type { CgroupCounts } from '../shared/cgroup-events.ts';
import type { SandyError } from '../shared/errors.ts';

/** Where the engines differ. Code asks this, and never an engine's name or class. */
export interface EngineCapabilities {
  /** It runs images, so a project's Dockerfile and skill packs apply. */
  images: boolean;
  /** The programs inside are the host's own, less those that `programsLeftOut` names. */
  hostPrograms: boolean;
  /** It can pass GPUs in, where the machine has any. */
  gpus: boolean;
  /** It can give a sandbox a network interface, for `SANDY_EGRESS_NO_ISOLATION`. */
  realNetwork: boolean;
  /** It can add a mount to a running sandbox, to guard a path that the host has replaced. */
  liveRemount: boolean;
  /** A sandbox goes on when its supervisor dies, and a new supervisor can adopt it. */
  outlivesSupervisor: boolean;
  /** It mounts the host's directories. Without this it runs only tasks, and copies their files to and fro. */
  sharedDisk: boolean;
}

/** Carries out plans. Nothing outside `engines/` knows which one runs. */
export interface Engine {
  name: string;
  capabilities: EngineCapabilities;
  /** Asks whether it can run a sandbox now. If not, the result says why. */
  probe(): Promise<SandyError | undefined>;
  /** Only after a `probe` that passed. */
  report(): Promise<EngineReport>;
  /** For a plan that names an OCI runtime. Throws if the engine lacks it. Absent from an engine that has no runtimes. */
  checkRuntime?(plan: Plan & { runtime: string }): Promise<RuntimeReport>;
  /** Throws if it cannot launch this plan, for a reason that the capabilities do not tell. It changes nothing. */
  checkPlan?(plan: Plan): Promise<void>;
  /** For `--doctor`, beyond `probe` and `report`. It changes nothing. */
  examine?(plan: Plan): Promise<EngineCheck[]>;
  /** Which of the host's programs a launch would go without. It changes nothing. */
  programsLeftOut(plan: Plan): Promise<LeftOut[]>;
  /** What `prepare` would have to do. Only after a `probe` that passed. */
  workToPrepare(image: ImagePlan): Promise<Preparation>;
  /** Builds or installs what an image needs. When all is there, it asks the engine nothing. */
  prepare(image: ImagePlan, options: PrepareOptions): Promise<void>;
  /** Starts the guest, and hands each connection from it to `accept`. */
  start(plan: Plan, accept: (link: Duplex) => void, options: StartOptions): Promise<RunningSandbox>;
  /**
   * Like `start`, for a plan that is only a guess. It starts nothing unless the caches show that all is prepared. Absent
   * where a start is too costly to take back.
   */
  startIfPrepared?(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox | undefined>;
  /** For a sandbox whose supervisor has died. Throws if the engine is down. */
  isRunning(plan: Plan): Promise<boolean>;
  /** Takes over a sandbox for which `isRunning` holds. */
  adopt(plan: Plan, accept: (link: Duplex) => void, options: StartOptions): Promise<RunningSandbox>;
  /** After `prepare`: true when the `running` sandbox has an older image or install than `wanted` would get. */
  isStale(running: Plan, wanted: Plan): Promise<boolean>;
  /** What this SANDY_HOME has left with the engine and no longer needs. */
  garbage(needs: InUse): Promise<Garbage[]>;
  /**
   * Removes what an earlier run left, and probes again in place of trusting the cache. The caller holds the sandbox's
   * lock. Throws if the engine is down.
   */
  recover(plan: Plan | RunPlace): Promise<void>;
  /** After a crash: when the sandbox ended, in milliseconds since 1970, if the engine can tell. */
  endedAt(place: RunPlace): number | undefined;
}

/** From the quickest to the slowest. */
export const PREPARATIONS = ['nothing', 'install', 'build'] as const;
export type Preparation = (typeof PREPARATIONS)[number];

export interface InUse {
  /** The sandboxes that have a supervisor, or agents that outlived one. */
  live: Set<string>;
  /** All that exist. */
  sandboxes: string[];
  /** What they last ran. */
  images: ImagePlan[];
  /** Hears of each part of the engine that could not be asked. */
  isDown(failure: SandyError): void;
}

export interface Garbage {
  kind: 'container' | 'network' | 'image' | 'install' | 'leftover';
  name: string;
  /** False if it is still there, for instance because it has come into use. */
  remove(): Promise<boolean>;
}

export interface EngineReport {
  summary: string;
  /** What enforces each limit here, or `none`. */
  limits: Record<'cpus' | 'memory' | 'processes', string>;
}

export interface RuntimeReport {
  summary: string;
  /** Where its set-up falls short, and how to mend that. */
  fix?: string;
}

export interface PrepareOptions {
  /** `trust` believes the probe cache. `check` asks the engine what it has. `rebuild` starts from nothing. */
  effort: 'trust' | 'check' | 'rebuild';
  signal?: AbortSignal;
}

export interface StartOptions {
  signal: AbortSignal;
  /** For what happens while the sandbox runs. */
  warn(text: string): void;
}

/** `fail` stops a launch. `warn` takes a feature away. */
export interface EngineCheck {
  name: string;
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  fix?: string;
}

/** A sandbox's files, where the engine has no `sharedDisk`. Both reject while the sandbox cannot be reached. */
export interface RemoteFiles {
  /** Changes when the storage is a new one, with none of what was installed before. */
  generation: string;
  /** Brings the host's copy of the task and the sandbox's to the same content. */
  synchronise(): Promise<void>;
  /** Resolves once the sandbox has its inbox as it is now. */
  deliverMail(): Promise<void>;
}

export interface RunningSandbox {
  /** What the guest must find, where that is not the plan's mounts. */
  mounts?: ExpectedMount[];
  files?: RemoteFiles;
  carrier?: Carrier;
  /** After a command was killed: the cause and its fix, if the engine has ended the sandbox. */
  causeOfEnd?(): Promise<string | undefined>;
  /** Resolves when the sandbox has ended, with what the engine or the guest last said. */
  ended: Promise<{ status: number; said: string; fix?: string }>;
  /** Waits until no process is left inside, where the engine can tell that before `ended`. */
  emptied?(timeoutMs: number): Promise<unknown>;
  ranOutOfMemory(): Promise<boolean>;
  /** How often the sandbox has hit its limits. `undefined` where the guest can read its own cgroup. */
  cgroupCounts(): CgroupCounts | undefined;
  /** Mounts a path inside onto itself, or covers it. False if that failed in a live sandbox. It takes `liveRemount`. */
  remount(target: string, protection: Protection, isFolder: boolean): boolean;
  /** Takes away a real network, if it has one. If that fails, the sandbox is ended. */
  cutNetwork(): Promise<void>;
  /** Ends it by force if it still runs, and removes all that `start` made. */
  remove(): Promise<void>;
}

/** Paths of the host's that share one reason for not being in a sandbox. */
export interface LeftOut {
  reason: string;
  paths: string[];
  /** True where a program of the user's may fail inside for it. */
  matters: boolean;
}
