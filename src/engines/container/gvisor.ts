// Where a container under gVisor needs other flags than one on a Linux kernel.
import { basename, join } from 'node:path';
import type { EnginePlan } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { replaceFile } from '../../shared/files.ts';
import { DIRECTFS_RISK } from '../../shared/oci-runtime.ts';
import { IN_MOUNTS } from '../../store/layout.ts';
import type { OciRuntime } from './runtime.ts';

/** Loopback alone, read-only mounts that hold, permission to dial the link's socket, and the seccomp filter below. */
export const RUNSC_FLAGS = ['--network=none', '--directfs=false', '--host-uds=open', '--oci-seccomp'];

export const INSTALL_RUNSC = "Install gVisor's runsc: Debian 13 has it as a package, and gvisor.dev has releases.";

/** The most that a cgroup takes for `pids.max`. */
const MAX_PIDS = 4_194_304;

/**
 * runsc answers every refused call with EPERM. The engines' own profiles refuse `clone3` and count on ENOSYS, so under
 * them glibc could start no thread. gVisor's kernel stands between the agent and the host's anyway, which leaves this
 * profile one job: to keep the agent from rearranging its mounts.
 */
const SECCOMP_PROFILE = {
  defaultAction: 'SCMP_ACT_ALLOW',
  syscalls: [
    {
      action: 'SCMP_ACT_ERRNO',
      names: [
        ...['unshare', 'setns', 'mount', 'umount2', 'pivot_root'],
        ...['fsopen', 'fsmount', 'fspick', 'open_tree', 'move_mount', 'mount_setattr'],
      ],
    },
  ],
};

export function seccompProfilePath(plan: EnginePlan): string {
  return join(plan.mountsDir ?? plan.runDir, IN_MOUNTS.seccompProfile);
}

export function writeSeccompProfile(plan: EnginePlan): void {
  replaceFile(seccompProfilePath(plan), JSON.stringify(SECCOMP_PROFILE));
}

/**
 * The host's cgroup counts gVisor's own threads, about two for each process inside, and gVisor crashes when it is
 * refused one. So an rlimit inside is the limit, and the cgroup's lies well above it.
 */
export function processLimitFlags(processes: number, hasCgroup: boolean): string[] {
  const onHost = Math.min(processes * 4 + 256, MAX_PIDS);
  return ['--ulimit', `nproc=${processes}:${processes}`, ...(hasCgroup ? ['--pids-limit', String(onHost)] : [])];
}

/** The value of a flag among runsc's arguments, in any of the spellings that Go takes. The last one counts. */
export function runscFlag(args: string[], name: string): string | undefined {
  const index = args.findLastIndex((arg) => new RegExp(`^--?${name}(=|$)`).test(arg));
  if (index < 0) return undefined;
  const next = args[index + 1];
  return args[index]?.split('=')[1] ?? (next === undefined || next.startsWith('-') ? 'true' : next);
}

export function opensHostSockets(args: string[]): boolean {
  return ['open', 'all'].includes(runscFlag(args, 'host-uds') ?? '');
}

/** Throws if the plan needs what runsc, with these arguments, does not give. */
export function requireGvisorCanRun(plan: EnginePlan, { path, args }: OciRuntime, setUp: string): void {
  if (plan.network.mode === 'off') {
    throw new SandyError(
      'unsupported',
      'Under gVisor, sandy gives a sandbox no real network.',
      'Unset SANDY_EGRESS_NO_ISOLATION and allow what you need with SANDY_ALLOW_HOSTS, or unset SANDY_RUNTIME.',
    );
  }
  if (plan.link === 'socket' && !opensHostSockets(args)) {
    throw new SandyError(
      'unsupported',
      `SANDY_LINK is socket, and ${plan.runtime} is registered without --host-uds=open, which that needs.`,
      `Unset SANDY_LINK, or set the runtime up anew.\n${setUp}`,
    );
  }
  // A wrapper or a shim may add the flag unseen, so for those only the check from inside decides.
  if (basename(path) === 'runsc' && runscFlag(args, 'directfs') !== 'false') {
    throw new SandyError(
      'unsupported',
      `${plan.runtime} is registered without --directfs=false, so ${DIRECTFS_RISK}.`,
      setUp,
    );
  }
  // Each makes gVisor trust its own copy of a mounted directory.
  const caching = [
    ...(runscFlag(args, 'file-access-mounts') === 'exclusive' ? ['--file-access-mounts=exclusive'] : []),
    ...(runscFlag(args, 'overlay2')?.startsWith('all:') ? ['--overlay2=all'] : []),
    ...(runscFlag(args, 'overlay') === 'true' ? ['--overlay'] : []),
  ];
  if (caching.length > 0) {
    throw new SandyError(
      'unsupported',
      `${plan.runtime} is registered with ${caching.join(' and ')}, so the sandbox and the host would miss each other's changes to files.`,
      setUp,
    );
  }
}

/** The cause, if what the engine said of a failed start shows a runsc that is set up wrongly. */
export function explainRunscFailure(name: string, said: string): string | undefined {
  if (/flag provided but not defined: -network|(unrecognized|unknown) option.*--network/.test(said))
    return `the program that is registered as ${name} does not take runsc's flags, so it is not gVisor.`;
  if (/flag provided but not defined: -(directfs|host-uds)/.test(said))
    return `${name} is too old for the flags that sandy needs.`;
  if (said.includes('cannot set up cgroup')) return `${name} needs the flag --ignore-cgroups here. It said: ${said}`;
  if (said.includes('setting up network')) return `${name} needs the flag --network=none here. It said: ${said}`;
  return undefined;
}
