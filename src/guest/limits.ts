// Notices when the sandbox runs into one of its limits.
import { statfsSync, statSync } from 'node:fs';
import type { LimitCounts, LimitName } from '../link/protocol.ts';
import { cgroupCounts } from '../shared/cgroup-events.ts';
import { unless } from '../shared/errors.ts';
import { namesIn, readText } from '../shared/files.ts';
import { unescapeMountPath } from '../shared/mountinfo.ts';
import { isWithin } from '../shared/paths.ts';
import { IS_GVISOR } from './gvisor.ts';

/** A build that fills a folder often deletes its files as it fails, so use is sampled, and often while it changes. */
const BUSY_SAMPLE_MS = 20;
const IDLE_SAMPLE_MS = 500;
const BUSY_FOR_MS = 1000;
/** Nearly full counts as full, since a sample seldom falls on the very moment of the failure. */
const NEARLY_FULL = 0.97;

/** A container sees its own cgroup here. A native sandbox sees none, and the host reads it. */
const CGROUPS = ['/sys/fs/cgroup', '/sys/fs/cgroup/pids', '/sys/fs/cgroup/memory'];

const NO_SPACE = /No space left on device|ENOSPC/i;
const NO_PROCESS =
  /(fork|spawn|thread).*(Resource temporarily unavailable|EAGAIN)|(can't|cannot|unable to) (fork|(start|create)[ \w]* thread)/i;
const NO_MEMORY = /Cannot allocate memory|out of memory|MemoryError|bad_alloc|allocation (of \d+ bytes )?failed/i;

interface Folder {
  path: string;
  limit: LimitName;
  /** The share in use at the last sample, and the greatest since the last report. */
  used: number;
  peak: number;
}

export class LimitWatch {
  private readonly counts: LimitCounts = { tmp: 0, home: 0, shm: 0, processes: 0, memory: 0 };
  private readonly folders: Folder[];
  private readonly cgroupAtStart = cgroupCounts(CGROUPS);
  /** An rlimit, unlike a cgroup, keeps no count of what it has refused. */
  private readonly rlimits = { processes: rlimit('processes'), memory: rlimit('data size') };
  private tasks = { count: 0, lastPid: 0 };
  private lastPid = 0;
  private busyUntil = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(home: string) {
    this.folders = limitedFolders(home);
    this.wake();
  }

  /** Samples often for a while, since a command is about to start. */
  wake(): void {
    this.busyUntil = performance.now() + BUSY_FOR_MS;
    this.schedule();
  }

  /** How often each limit was met. `lastOutput` of a failed command shows what fell between two samples. */
  report(lastOutput: string): LimitCounts {
    this.sample();
    const fullest = this.folders.toSorted((a, b) => b.peak - a.peak)[0];
    if (fullest && fullest.peak > 0.5 && NO_SPACE.test(lastOutput)) this.counts[fullest.limit]++;
    if (this.rlimits.processes && NO_PROCESS.test(lastOutput)) this.counts.processes++;
    if (this.rlimits.memory && NO_MEMORY.test(lastOutput)) this.counts.memory++;
    for (const folder of this.folders) folder.peak = folder.used;
    const cgroup = cgroupCounts(CGROUPS);
    return {
      ...this.counts,
      processes: this.counts.processes + cgroup.processes - this.cgroupAtStart.processes,
      memory: this.counts.memory + cgroup.memory - this.cgroupAtStart.memory,
    };
  }

  private schedule(): void {
    clearTimeout(this.timer);
    const delay = performance.now() < this.busyUntil ? BUSY_SAMPLE_MS : IDLE_SAMPLE_MS;
    this.timer = setTimeout(() => {
      if (this.sample()) this.busyUntil = performance.now() + BUSY_FOR_MS;
      this.schedule();
    }, delay).unref();
  }

  /** True if anything has changed. */
  private sample(): boolean {
    let changed = this.sampleTasks();
    for (const folder of this.folders) {
      const used = usedShare(folder.path);
      if (used >= NEARLY_FULL) this.counts[folder.limit]++;
      changed ||= used !== folder.used;
      Object.assign(folder, { used, peak: Math.max(used, folder.peak) });
    }
    return changed;
  }

  /** Counting is slow, so it waits until enough process ids have been given out to reach the limit. */
  private sampleTasks(): boolean {
    const nearly = (this.rlimits.processes ?? Number.POSITIVE_INFINITY) * NEARLY_FULL - 4;
    if (IS_GVISOR) return this.sampleGvisorTasks(nearly);
    const lastPid = Number(unless(['EMFILE', 'ENOMEM'], () => readText('/proc/loadavg'))?.split(' ')[4] ?? 0);
    if (lastPid === this.lastPid) return false;
    this.lastPid = lastPid;
    if (this.tasks.count + Math.abs(lastPid - this.tasks.lastPid) >= nearly) {
      this.tasks = { count: countTasks(), lastPid };
      if (this.tasks.count >= nearly) this.counts.processes++;
    }
    return true;
  }

  /** gVisor does not tell the last process id, but its own cgroup keeps a count. */
  private sampleGvisorTasks(nearly: number): boolean {
    const before = this.tasks.count;
    this.tasks.count = Number(unless(['EMFILE', 'ENOMEM'], () => readText('/sys/fs/cgroup/pids/pids.current')) ?? 0);
    if (this.tasks.count >= nearly) this.counts.processes++;
    return this.tasks.count !== before;
  }
}

/** A container's home is several file systems of one size, since each parent of a mount needs its own. */
function limitedFolders(home: string): Folder[] {
  const lines = readText('/proc/self/mounts')?.split('\n') ?? [];
  const inHome = lines
    .map((line) => line.split(' '))
    .filter(([, , type]) => type === 'tmpfs')
    .map(([, path = '']) => unescapeMountPath(path))
    .filter((path) => isWithin(home, path) && statFolder(path)?.blocks === statFolder(home)?.blocks);
  const folder = (path: string, limit: LimitName): Folder => ({ path, limit, used: 0, peak: 0 });
  return [folder('/tmp', 'tmp'), folder('/dev/shm', 'shm'), ...inHome.map((path) => folder(path, 'home'))];
}

function statFolder(path: string): { blocks: number; bavail: number } | undefined {
  return unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP'], () => statfsSync(path));
}

function usedShare(path: string): number {
  const { blocks = 0, bavail = 0 } = statFolder(path) ?? {};
  return blocks > 0 ? 1 - bavail / blocks : 0;
}

/** Processes and threads. A process's `task` folder has one link for each thread, and two more. */
function countTasks(): number {
  const links = (pid: string): number =>
    unless(['ENOENT', 'ESRCH', 'EACCES'], () => statSync(`/proc/${pid}/task`).nlink) ?? 2;
  const pids = unless(['EMFILE', 'ENOMEM'], () => namesIn('/proc'))?.filter((name) => /^\d+$/.test(name)) ?? [];
  return pids.reduce((sum, pid) => sum + links(pid) - 2, 0);
}

/** `undefined` when there is no such limit. */
function rlimit(name: string): number | undefined {
  return Number(new RegExp(`^Max ${name} +(\\d+)`, 'm').exec(readText('/proc/self/limits') ?? '')?.[1]) || undefined;
}
