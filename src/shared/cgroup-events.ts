import { join } from 'node:path';
import { unless } from './errors.ts';
import { readText } from './files.ts';

export interface CgroupCounts {
  /** Forks and threads that were refused. */
  processes: number;
  /** Processes that the kernel killed for memory. */
  memory: number;
}

/** Sums over the folders of one cgroup: one in version 2, and one for each controller in version 1. */
export function cgroupCounts(folders: readonly string[]): CgroupCounts {
  const count = (files: string[], pattern: RegExp): number =>
    folders
      .flatMap((folder) => files.map((file) => unless(['EACCES', 'ENODEV'], () => readText(join(folder, file))) ?? ''))
      .reduce((sum, text) => sum + Number(pattern.exec(text)?.[1] ?? 0), 0);
  return {
    processes: count(['pids.events'], /^max (\d+)/m),
    memory: count(['memory.events', 'memory.oom_control'], /^oom_kill (\d+)/m),
  };
}
