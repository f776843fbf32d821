// Tells from inside whether the kernel is one that the chosen OCI runtime would give.

import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { ExpectedRuntime, RuntimeVerdict } from '../link/protocol.ts';
import { END_MARK } from '../link/sidecar.ts';
import { readText } from '../shared/files.ts';
import { DIRECTFS_RISK, runtimeKind } from '../shared/oci-runtime.ts';
import { IS_GVISOR } from './gvisor.ts';

export interface Kernel {
  isGvisor: boolean;
  bootId: string | undefined;
  /** The text of `/proc/self/mounts`. */
  mounts: string;
}

export function judgeRuntime({ name, hostBootId }: ExpectedRuntime, kernel: Kernel = thisKernel()): RuntimeVerdict {
  const kind = runtimeKind(name);
  if (kernel.isGvisor !== (kind === 'gvisor')) return 'other-kernel';
  // A container on the host's kernel reads the host's boot id, and a virtual machine has one of its own.
  if (kind === 'kata' && (kernel.bootId === undefined || kernel.bootId === hostBootId)) return 'other-kernel';
  return usesDirectfs(kernel) ? 'directfs' : 'fits';
}

/** What the operator should hear of gVisor's set-up, also where it is the engine's default and nobody named it. */
export function runtimeHints(): string[] {
  if (!IS_GVISOR) return [];
  // In a pod, Node cannot start under --oci-seccomp, since the profile there is not sandy's.
  const isInPod = existsSync(dirname(END_MARK));
  const how = isInPod ? 'Add that flag to the runtime class.' : 'SANDY_RUNTIME=runsc sandy --doctor shows the set-up.';
  const isFiltered = isInPod || /^Seccomp:\s*2/m.test(readText('/proc/self/status') ?? '');
  return [
    ...(usesDirectfs(thisKernel())
      ? [`This sandbox runs on gVisor without --directfs=false, so ${DIRECTFS_RISK}. ${how}`]
      : []),
    ...(isFiltered
      ? []
      : [`runsc lacks --oci-seccomp, so the agent can make namespaces and mounts inside gVisor. ${how}`]),
  ];
}

function usesDirectfs({ isGvisor, mounts }: Kernel): boolean {
  return isGvisor && /^\S+ \S+ 9p (\S+,)?directfs[, ]/m.test(mounts);
}

function thisKernel(): Kernel {
  const bootId = readText('/proc/sys/kernel/random/boot_id')?.trim();
  return { isGvisor: IS_GVISOR, bootId, mounts: readText('/proc/self/mounts') ?? '' };
}
