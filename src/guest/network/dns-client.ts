// Finds the process that has sent a DNS query.
import { readlinkSync, statSync } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { namesIn, readText } from '../../shared/files.ts';
import type { PortClues } from './likely-ports.ts';

const MAX_DESCRIPTORS = 4000;
const MAX_FILES = 6;
const MAX_FILE_BYTES = 64 << 10;
/** The process has ended, or keeps its details private. */
const UNSEEN = ['ENOENT', 'ESRCH', 'EACCES', 'EPERM', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP', 'EMFILE'];

/** The owner of the UDP socket on this local port. The newest processes are tried first. */
export function ownerOfUdpPort(port: number): number | undefined {
  const suffix = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const rows = (read('/proc/net/udp') + read('/proc/net/udp6')).split('\n').map((row) => row.trim().split(/ +/));
  const inode = rows.find(([, local]) => local?.endsWith(suffix))?.[9];
  if (!inode) return undefined;
  const pids = list('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && pid !== process.pid);
  let budget = MAX_DESCRIPTORS;
  const isIt = (path: string): boolean =>
    budget-- > 0 && unless(UNSEEN, () => readlinkSync(path)) === `socket:[${inode}]`;
  return pids
    .sort((a, b) => b - a)
    .find(
      (pid) =>
        budget > 0 &&
        list(`/proc/${pid}/fd`)
          .reverse()
          .some((fd) => isIt(`/proc/${pid}/fd/${fd}`)),
    );
}

/** Its arguments and environment, the files that its arguments name, and the `.env` files of its folder. */
export function cluesOf(pid: number | undefined): PortClues {
  if (!pid) return { command: '', lines: [] };
  const args = read(`/proc/${pid}/cmdline`).split('\0');
  const files = [...args.slice(1, 20), '.env', '.env.local']
    .map((path) => (path.startsWith('/') ? path : `/proc/${pid}/cwd/${path}`))
    .filter((path) => {
      const found = unless(UNSEEN, () => statSync(path, { throwIfNoEntry: false }));
      return found?.isFile() && found.size > 0 && found.size <= MAX_FILE_BYTES;
    });
  const texts = [read(`/proc/${pid}/environ`), ...files.slice(0, MAX_FILES).map(read)];
  return { command: args.join(' ').slice(0, MAX_FILE_BYTES), lines: texts.flatMap((text) => text.split(/[\0\n]/)) };
}

function read(path: string): string {
  return unless(UNSEEN, () => readText(path)) ?? '';
}

function list(folder: string): string[] {
  return unless(UNSEEN, () => namesIn(folder)) ?? [];
}
