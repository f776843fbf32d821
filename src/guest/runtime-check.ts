// Tells from inside whether the kernel is one that the chosen OCI runtime would give.
import { existsSync } from 'node:fs';
import { release, version } from 'node:os';
import type { ExpectedRuntime } from '../link/protocol.ts';
import { readText } from '../shared/files.ts';
import { runtimeKind } from '../shared/oci-runtime.ts';

export interface Kernel {
  isGvisor: boolean;
  bootId: string | undefined;
}

/** gVisor makes up its `uname`, with this build date whatever release it claims. */
const GVISOR_BUILD = '#1 SMP Sun Jan 10 15:06:54 PST 2016';

/** Every sign comes from the kernel itself, so nothing in an image can imitate one. */
export function isGvisor(): boolean {
  return version() === GVISOR_BUILD || release().endsWith('-gvisor') || existsSync('/proc/sentry-meminfo');
}

export function fitsRuntime({ name, hostBootId }: ExpectedRuntime, kernel: Kernel = thisKernel()): boolean {
  const kind = runtimeKind(name);
  if (kernel.isGvisor !== (kind === 'gvisor')) return false;
  // A container on the host's kernel reads the host's boot id, and a virtual machine has one of its own.
  return kind !== 'kata' || (kernel.bootId !== undefined && kernel.bootId !== hostBootId);
}

/** What the operator should hear once about how the runtime is set up. */
export function runtimeHints(): string[] {
  if (!isGvisor() || /^Seccomp:\s*2/m.test(readText('/proc/self/status') ?? '')) return [];
  return [
    'runsc applies no seccomp filter here, so the agent can make namespaces and mounts inside gVisor. Add --oci-seccomp to its flags: sandy --doctor shows how.',
  ];
}

function thisKernel(): Kernel {
  return { isGvisor: isGvisor(), bootId: readText('/proc/sys/kernel/random/boot_id')?.trim() };
}
