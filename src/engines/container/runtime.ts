import type { Context } from '../../host/context.ts';
import type { EnginePlan } from '../../plan/types.ts';
import type { SandyError } from '../../shared/errors.ts';
import type { Client } from './client.ts';

/** What an engine says of itself. */
export interface EngineInfo {
  cpus: number;
  memoryBytes: number;
  rootless: boolean;
  /** False in a virtual machine, where a host's socket cannot be mounted. */
  sharesKernel: boolean;
  selinux: boolean;
  offersGpus: boolean;
  /** The limits that it can enforce here. */
  enforces: { cpus: boolean; memory: boolean; processes: boolean };
}

/** The program to which an engine hands a container, such as runc or gVisor's runsc. */
export interface OciRuntime {
  name: string;
  path: string;
  /** The arguments that it gets. Those in a wrapper script cannot be seen. */
  args: string[];
  /** The flags of `run` that choose it. */
  runFlags: string[];
}

/** Where Docker and Podman differ. */
export interface ContainerRuntime {
  program: string;
  title: string;
  /** What to do when it does not answer. */
  startHint: string;
  /** The key for the probe cache: it changes whenever the client might reach another daemon. It must be cheap. */
  endpoint(context: Context): string;
  /** The engine's complaint when it does not answer, or an error when it answers and cannot run a sandbox. */
  probe(client: Client): Promise<EngineInfo | string | SandyError>;
  /** The flags that make the sandbox's files the host user's, and the ids that its processes then have. */
  identity(plan: EnginePlan, info: EngineInfo): { flags: string[]; uid: number; gid: number };
  /** Where an image's first container takes minutes to create: the flags that cause it. */
  slowFirstRun?(info: EngineInfo): string[] | undefined;
  /** The OCI runtime of that name, or the engine's complaint. */
  findOciRuntime(client: Client, name: string, info: EngineInfo): Promise<OciRuntime | string>;
  /** How to register gVisor under that name. */
  gvisorSetUp(name: string): string;
  tmpfsOwner(uid: number, gid: number): string;
  gpuFlags(devices: string): string[];
  runFlags: string[];
  forceRemove: string[];
}
