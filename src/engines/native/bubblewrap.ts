// Two bubblewraps, one inside the other. The outer owns the network namespace and holds capabilities just long enough
// to open its low ports. The inner builds the file system and keeps none.
import type { EnginePlan } from '../../plan/types.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import type { BindMount, TmpfsMount } from '../../shared/mounts.ts';
import type { Argv } from '../../shared/run.ts';
import type { SystemView } from './system-view.ts';

/** Options that older versions lack. */
export interface Bubblewrap {
  path: string;
  hasTmpfsSize: boolean;
  hasDisableUserns: boolean;
}

/** The descriptor on which the inner bubblewrap reads its system call filter. */
const FILTER_FD = 3;
/** The descriptor to which it writes the pid of the sandbox's first process. */
const INFO_FD = 6;

const OPEN_LOW_PORTS = 'echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start';
/** Root owns the host's device nodes, and needs no capability to change their modes through a writable mount. */
const SEAL_DEVICES = 'mount -o remount,bind,ro /dev';

export function outerCommand({ path }: Pick<Bubblewrap, 'path'>, asRoot: boolean): Argv {
  const steps = [OPEN_LOW_PORTS, ...(asRoot ? [SEAL_DEVICES] : []), 'exec "$@"'];
  return [
    path,
    ...['--unshare-user', '--unshare-net', '--uid', '0', '--gid', '0', '--cap-add', 'ALL'],
    ...['--dev-bind', '/', '/', '--die-with-parent', '/bin/sh', '-c', steps.join(' && '), 'sh'],
  ];
}

export interface SandboxSpec {
  plan: EnginePlan;
  system: SystemView;
  mounts: (BindMount | TmpfsMount)[];
  /** Empty directories to make. */
  folders: string[];
  /** Arguments for bash's `ulimit`. */
  rlimits: string[];
}

/** Pure. */
export function innerCommand(
  bubblewrap: Bubblewrap,
  { plan, system, mounts, folders, rlimits }: SandboxSpec,
): string[] {
  // `ulimit` fails only where the host's own limit is lower already.
  const limited = ['/bin/bash', '-c', `ulimit "$@" 2>/dev/null; exec ${GUEST_DIR}/keeper`, 'bash', ...rlimits];
  return [
    bubblewrap.path,
    ...['--unshare-user', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
    ...(bubblewrap.hasDisableUserns ? ['--disable-userns'] : []),
    ...['--uid', String(plan.user.uid), '--gid', String(plan.user.gid), '--cap-drop', 'ALL', '--hostname', 'sandy'],
    ...['--die-with-parent', '--seccomp', String(FILTER_FD), '--info-fd', String(INFO_FD)],
    ...['--proc', '/proc', '--dev', '/dev', ...system.arguments],
    ...mounts.flatMap((mount) => mountArguments(bubblewrap, mount)),
    ...folders.flatMap((folder) => ['--dir', folder]),
    ...plan.guest.homeAliases.flatMap((alias) => ['--symlink', plan.guest.home, alias]),
    ...system.lateArguments,
    ...['--remount-ro', '/', '--chdir', plan.guest.workspace],
    ...['--setenv', 'HOME', plan.guest.home],
    ...(rlimits.length > 0 ? limited : [`${GUEST_DIR}/keeper`]),
  ];
}

function mountArguments({ hasTmpfsSize }: Bubblewrap, mount: BindMount | TmpfsMount): string[] {
  if (mount.kind === 'bind') return [mount.readOnly ? '--ro-bind' : '--bind', mount.source, mount.target];
  return [...(hasTmpfsSize ? ['--size', String(mount.sizeBytes)] : []), '--tmpfs', mount.target];
}
