import { dirname } from 'node:path';
import { defaultMemory } from '../../plan/limits.ts';
import type { EnginePlan } from '../../plan/types.ts';
import { sha256 } from '../../shared/hash.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import type { BindMount, TmpfsMount } from '../../shared/mounts.ts';
import { runtimeKind } from '../../shared/oci-runtime.ts';
import { isWithin } from '../../shared/paths.ts';
import { cacheKeyOf } from './guest-cache.ts';
import { processLimitFlags, seccompProfilePath } from './gvisor.ts';
import type { ContainerRuntime, EngineInfo, OciRuntime } from './runtime.ts';

export const HOME_LABEL = 'sandy.home';
/**
 * Marks the images that this SANDY_HOME built. It differs from `HOME_LABEL`, because containers inherit their image's
 * labels.
 */
export const BUILDER_LABEL = 'sandy.built_by';

export function containerName(sandbox: string): string {
  return `sandy-${sandbox}`;
}

/** Tells this SANDY_HOME's containers from another's. */
export function homeLabel(home: string): string {
  return sha256(home).slice(0, 16);
}

export interface Container {
  plan: EnginePlan;
  image: string;
  mounts: (BindMount | TmpfsMount)[];
  /** The flags for a real network, if it gets one. */
  network?: string[];
  /** Absent for the engine's default. */
  ociRuntime?: OciRuntime;
}

/** Pure. */
export function runArguments(runtime: ContainerRuntime, info: EngineInfo, container: Container): string[] {
  const { plan, image, mounts, network = ['--network', 'none'] } = container;
  const { flags, uid, gid } = runtime.identity(plan, info);
  return [
    ...['run', '--rm', '--init', '--pull', 'never', '--sig-proxy=false', '--log-driver', 'none'],
    ...(container.ociRuntime?.runFlags ?? []),
    ...(runtimeKind(plan.runtime) === 'gvisor' ? ['--security-opt', `seccomp=${seccompProfilePath(plan)}`] : []),
    ...['--name', containerName(plan.sandbox.id), ...labels(plan)],
    ...['--read-only', '--cap-drop', 'ALL', '--security-opt', 'no-new-privileges', ...flags],
    // The other way to reach the user's files under SELinux would be to relabel them.
    ...(info.selinux ? ['--security-opt', 'label=disable'] : []),
    ...[...network, '--sysctl', 'net.ipv4.ip_unprivileged_port_start=0'],
    ...limits(plan, info),
    ...(plan.gpu && info.offersGpus ? runtime.gpuFlags(plan.gpu) : []),
    ...runtime.runFlags,
    ...withWritableParents(mounts).flatMap((mount) => mountFlag(mount, runtime.tmpfsOwner(uid, gid))),
    ...[
      '--env',
      `HOME=${plan.guest.home}`,
      '--env',
      `SANDY_CODE_CACHE=${cacheKeyOf(image)}`,
      '--workdir',
      plan.guest.workspace,
    ],
    ...['--entrypoint', `${GUEST_DIR}/keeper`, image],
  ];
}

function labels(plan: EnginePlan): string[] {
  const daemon = {
    'sandy.daemon': 'true',
    'sandy.workspace_path': plan.workspace.path,
    'sandy.session': plan.sandbox.id,
    'sandy.started_at': plan.launchedAt,
    'sandy.daemon_pid': String(process.pid),
    ...(plan.updatedAt && { 'sandy.updated_at': plan.updatedAt }),
  };
  const all = { 'sandy.managed': 'true', [HOME_LABEL]: homeLabel(plan.home), ...(plan.daemon && daemon) };
  return Object.entries(all).flatMap(([name, value]) => ['--label', `${name}=${value}`]);
}

function limits({ limits, runtime }: EnginePlan, info: EngineInfo): string[] {
  const memory = String(limits.memoryIsDefault ? defaultMemory(info.memoryBytes) : limits.memoryBytes);
  const processes = info.enforces.processes ? ['--pids-limit', String(limits.processes)] : [];
  return [
    ...(info.enforces.cpus ? ['--cpus', String(Math.min(limits.cpus, info.cpus))] : []),
    ...(info.enforces.memory ? ['--memory', memory] : []),
    ...(runtimeKind(runtime) === 'gvisor' ? processLimitFlags(limits.processes, info.enforces.processes) : processes),
  ];
}

/** An engine makes a mount point's missing parents as root. In a tmpfs, each gets a tmpfs of the user's instead. */
function withWritableParents(mounts: Container['mounts']): Container['mounts'] {
  const all: Container['mounts'] = [];
  const add = (mount: Container['mounts'][number]): void => {
    const parent = dirname(mount.target);
    const holder = all.findLast(({ target }) => isWithin(target, parent));
    if (holder?.kind === 'tmpfs' && holder.target !== parent) add({ ...holder, target: parent });
    all.push(mount);
  };
  mounts.forEach(add);
  return all;
}

function mountFlag(mount: BindMount | TmpfsMount, owner: string): string[] {
  if (mount.kind === 'bind') {
    return csvMount(
      'type=bind',
      `source=${mount.source}`,
      `target=${mount.target}`,
      ...(mount.readOnly ? ['readonly'] : []),
    );
  }
  // `--tmpfs` cannot name a path with a colon, and `--mount` cannot name an owner.
  if (mount.target.includes(':')) {
    return csvMount('type=tmpfs', `target=${mount.target}`, `tmpfs-size=${mount.sizeBytes}`, 'tmpfs-mode=1777');
  }
  const mode = ['/tmp', '/dev/shm'].includes(mount.target) ? '1777' : '755';
  return ['--tmpfs', `${mount.target}:rw,exec,nosuid,nodev,size=${mount.sizeBytes},mode=${mode},${owner}`];
}

function csvMount(...fields: string[]): string[] {
  return [
    '--mount',
    fields.map((field) => (/^[\w=/.-]+$/.test(field) ? field : `"${field.replaceAll('"', '""')}"`)).join(','),
  ];
}
