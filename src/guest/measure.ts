import type { Reply } from '../link/protocol.ts';
import { unless } from '../shared/errors.ts';
import { namesIn, readRecord } from '../shared/files.ts';
import { IS_GVISOR } from './gvisor.ts';

/** Linux counts processor time for programs in hundredths of a second, on every architecture. */
const TICK_MS = 10;

/** Each engine gives the sandbox a process table of its own, and not each a cgroup. */
export function measure(): Reply<'measure'> {
  const read = (pid: string, name: string): string =>
    unless(['ESRCH', 'EACCES'], () => readRecord(`/proc/${pid}/${name}`)) ?? '';
  const sums = { cpuMs: 0, memoryBytes: 0 };
  for (const pid of namesIn('/proc').filter((name) => /^\d+$/.test(name))) {
    // Its own time in user and kernel mode, and that of the children which it has reaped.
    const times = read(pid, 'stat')
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11, 15);
    for (const ticks of times) sums.cpuMs += Number(ticks) * TICK_MS;
    // Pages of files are left out, since many processes share them.
    sums.memoryBytes += Number(/^RssAnon:\s*(\d+)/m.exec(read(pid, 'status'))?.[1] ?? 0) * 1024;
  }
  // gVisor gives that figure only for the whole sandbox, which is all that its kernel runs.
  if (IS_GVISOR)
    sums.memoryBytes = Number(/^AnonPages:\s*(\d+)/m.exec(readRecord('/proc/meminfo') ?? '')?.[1] ?? 0) * 1024;
  return sums;
}
