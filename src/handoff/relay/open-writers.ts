import { constants, readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { PLATFORM } from '../../shared/platform.ts';

// Processes come and go, and those of other users are closed to us.
const OUT_OF_SIGHT = ['ENOENT', 'ESRCH', 'EACCES', 'EPERM', 'ENAMETOOLONG'];
const WRITING = constants.O_WRONLY | constants.O_RDWR;

/**
 * Which of these files, given as name and inode, some process has open for writing. It finds none where the host
 * cannot see the sandbox's processes, as on macOS and under gVisor.
 */
export function openForWriting(files: ReadonlyMap<string, number>): Set<string> {
  const open = new Set<string>();
  const cached = new Set<string>();
  if (!PLATFORM.hasProcfs || files.size === 0) return open;
  for (const pid of namesIn('/proc').filter((name) => /^\d+$/.test(name))) {
    for (const descriptor of unless(OUT_OF_SIGHT, () => namesIn(`/proc/${pid}/fd`)) ?? []) {
      const name = basename(unless(OUT_OF_SIGHT, () => readlinkSync(`/proc/${pid}/fd/${descriptor}`)) ?? '');
      if (!files.has(name)) continue;
      const info = unless(OUT_OF_SIGHT, () => readFileSync(`/proc/${pid}/fdinfo/${descriptor}`, 'utf8')) ?? '';
      const flags = Number.parseInt(/^flags:\s*(\d+)/m.exec(info)?.[1] ?? '0', 8);
      // Kernels before 5.14 do not give the inode.
      const inode = Number(/^ino:\s*(\d+)/m.exec(info)?.[1] ?? files.get(name));
      if (flags & WRITING && inode === files.get(name)) (belongsToGvisor(pid) ? cached : open).add(name);
    }
  }
  // gVisor's nameless helper processes share its descriptors, so no holder of such a file counts.
  for (const name of cached) open.delete(name);
  return open;
}

/** gVisor caches a file's descriptor on the host long after the program inside has closed it. */
function belongsToGvisor(pid: string): boolean {
  return /^runsc-(sandbox|gofer)\0/.test(
    unless(OUT_OF_SIGHT, () => readFileSync(`/proc/${pid}/cmdline`, 'latin1')) ?? '',
  );
}
