// SANDY_RUNTIME on Docker and Podman: whether the engine has that OCI runtime, and what follows from it.
import type { EnginePlan } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { type RuntimeKind, runtimeKind } from '../../shared/oci-runtime.ts';
import type { RuntimeReport } from '../types.ts';
import type { Client } from './client.ts';
import { opensHostSockets, requireGvisorCanRun, runscFlag } from './gvisor.ts';
import type { ContainerRuntime, EngineInfo, OciRuntime } from './runtime.ts';

const CHECKED_INSIDE: Record<RuntimeKind, string> = {
  gvisor: 'A launch checks from inside that the kernel is gVisor',
  kata: "sandy is untried on Kata. A launch checks from inside only that the kernel is not this machine's",
  shared: "It shares the engine's kernel. A launch checks from inside only that this is not gVisor",
  unknown: 'sandy does not know this runtime. A launch checks from inside only that it is not gVisor',
};

/** Asks the engine anew at each launch, since a runtime's flags can change with no sign that the probe cache sees. */
export async function findOciRuntime(
  engine: ContainerRuntime,
  client: Client,
  info: EngineInfo,
  plan: EnginePlan & { runtime: string },
): Promise<OciRuntime> {
  const name = plan.runtime;
  const isGvisor = runtimeKind(name) === 'gvisor';
  const found = await engine.findOciRuntime(client, name, info);
  if (typeof found === 'string') {
    throw new SandyError(
      'engine_unavailable',
      `SANDY_RUNTIME is ${name}, and ${engine.title} has no such runtime: ${found}`,
      isGvisor ? engine.gvisorSetUp(name) : `Register it with ${engine.title}, or change SANDY_RUNTIME.`,
    );
  }
  if (isGvisor) requireGvisorCanRun(plan, found, engine.gvisorSetUp(name));
  return found;
}

/** Whether a process inside can dial a socket of the host's. Where that is not known, the link over stdio is safe. */
export function reachesHostSockets({ name, args }: OciRuntime): boolean {
  const kind = runtimeKind(name);
  return kind === 'shared' || (kind === 'gvisor' && opensHostSockets(args));
}

/** A sentence on the limits that this runtime drops, if it does. */
export function droppedLimits({ name, args }: OciRuntime): string | undefined {
  if (runscFlag(args, 'ignore-cgroups') !== 'true') return undefined;
  return `${name} runs with --ignore-cgroups, as it must without root, so SANDY_MEM and SANDY_CPUS are not enforced.`;
}

export function describeOciRuntime(engine: ContainerRuntime, runtime: OciRuntime): RuntimeReport {
  const { name, path, args } = runtime;
  const kind = runtimeKind(name);
  const summary = `${name} is ${[path, ...args].join(' ')}. ${CHECKED_INSIDE[kind]}`;
  if (kind !== 'gvisor') return { summary };
  const lacks = [
    ...(runscFlag(args, 'network') === 'none' ? [] : ['Without --network=none it may fail to start.']),
    ...(runscFlag(args, 'directfs') === 'false' ? [] : ['Without --directfs=false a launch is refused.']),
    ...(opensHostSockets(args) ? [] : ['Without --host-uds=open the link runs over stdio, which starts more slowly.']),
    ...(runscFlag(args, 'oci-seccomp') === 'true' ? [] : ['Without --oci-seccomp no seccomp filter applies inside.']),
  ];
  const advice = [droppedLimits(runtime) ?? [], lacks, lacks.length > 0 ? engine.gvisorSetUp(name) : []].flat();
  return advice.length === 0 ? { summary } : { summary, fix: advice.join('\n') };
}
