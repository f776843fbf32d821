// Limits through cgroups where this user may make one, else through rlimits.
import { accessSync, constants, existsSync, mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import type { Limits } from '../../plan/types.ts';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { poll } from '../../shared/waiting.ts';

const CONTROLLERS = ['cpu', 'memory', 'pids'] as const;
type Controller = (typeof CONTROLLERS)[number];

/** For each controller that this user may use, the cgroup below which a sandbox's own can be made. */
export type CgroupParents = Partial<Record<Controller, { folder: string; unified: boolean }>>;

const CPU_PERIOD = 100_000;
const DENIED = ['EACCES', 'EPERM', 'EROFS', 'ENOENT'];

export function findParents(root = '/sys/fs/cgroup', membership = readText('/proc/self/cgroup') ?? ''): CgroupParents {
  const groups = membership.split('\n').map((line) => /^\d+:([^:]*):(.*)$/.exec(line) ?? []);
  const writable = (folder: string): boolean | undefined =>
    unless(DENIED, () =>
      [folder, join(folder, 'cgroup.procs')].every((path) => accessSync(path, constants.W_OK) ?? true),
    );
  const entries = CONTROLLERS.flatMap((controller) => {
    const own = groups.find(([, names]) => names?.split(',').includes(controller))?.[2];
    // In the unified tree a cgroup with processes cannot have limited children, so the sandbox's lies beside ours.
    const folder = own
      ? join(root, controller, own)
      : join(root, dirname(groups.find(([, names]) => names === '')?.[2] ?? '/'));
    const offered = own || readText(join(folder, 'cgroup.subtree_control'))?.trim().split(' ').includes(controller);
    return offered && writable(folder) ? [[controller, { folder, unified: !own }]] : [];
  });
  return Object.fromEntries(entries);
}

export function cgroupFolders(parents: CgroupParents, name: string): string[] {
  return [...new Set(Object.values(parents).map(({ folder }) => join(folder, name)))];
}

/** Makes the sandbox's cgroups. Returns the files to which a process writes 0 to move itself into them. */
export function makeCgroups(parents: CgroupParents, name: string, { cpus, memoryBytes, processes }: Limits): string[] {
  const quota = Math.round(cpus * CPU_PERIOD);
  const settings = {
    cpu: { unified: ['cpu.max', `${quota} ${CPU_PERIOD}`], split: ['cpu.cfs_quota_us', quota] },
    memory: { unified: ['memory.max', memoryBytes], split: ['memory.limit_in_bytes', memoryBytes] },
    pids: { unified: ['pids.max', processes], split: ['pids.max', processes] },
  } as const;
  const procsFiles = CONTROLLERS.flatMap((controller) => {
    const parent = parents[controller];
    if (!parent) return [];
    const [file, value] = settings[controller][parent.unified ? 'unified' : 'split'];
    mkdirSync(join(parent.folder, name), { recursive: true });
    // A quota above the parent's is refused, and then the parent's lower one holds.
    unless(['EINVAL'], () => writeFileSync(join(parent.folder, name, file), String(value)));
    // On cgroup v1, `tasks` moves one thread, and so skips a kernel lock that costs tens of milliseconds.
    return [join(parent.folder, name, parent.unified ? 'cgroup.procs' : 'tasks')];
  });
  return [...new Set(procsFiles)];
}

/** A cgroup can be removed only once its last process has gone. */
export async function removeCgroups(folders: string[]): Promise<void> {
  const removed = (folder: string): boolean =>
    !existsSync(folder) || !!unless(['EBUSY'], () => rmdirSync(folder) ?? true);
  await poll({ timeoutMs: 5000, everyMs: 2 }, () => folders.every(removed));
}

/** Arguments for bash's `ulimit`, for the limits that no cgroup enforces. */
export function rlimits(parents: CgroupParents, { memoryBytes, processes }: Limits): string[] {
  return [
    ...(parents.memory ? [] : ['-d', String(Math.floor(memoryBytes / 1024))]),
    ...(parents.pids || !countsProcessesApart() ? [] : ['-u', String(processes)]),
  ];
}

export function describeLimits(parents: CgroupParents): Record<'cpus' | 'memory' | 'processes', string> {
  return {
    cpus: parents.cpu ? 'cgroup' : 'none',
    memory: parents.memory ? 'cgroup' : 'rlimit, for each process alone',
    processes: parents.pids ? 'cgroup' : countsProcessesApart() ? 'rlimit' : 'none',
  };
}

/** Before Linux 5.14 the limit would count the user's processes outside too. It never binds root. */
function countsProcessesApart(): boolean {
  const [major = 0, minor = 0] = release()
    .split('.')
    .map((part) => Number.parseInt(part, 10));
  return process.getuid?.() !== 0 && (major > 5 || (major === 5 && minor >= 14));
}
