// Reads of the host's own files. What is missing or closed to the user reads as empty.
import { closeSync, constants, type Dirent, lstatSync, openSync, readdirSync, readSync, type Stats } from 'node:fs';
import { unless } from '../../../shared/errors.ts';

const OUT_OF_REACH = ['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP', 'EISDIR', 'ENXIO', 'EAGAIN', 'EIO'];
const MAX_TEXT_BYTES = 1 << 20;
const BINARY_PROBE_BYTES = 512;

export function entriesIn(folder: string): Dirent[] {
  return unless(OUT_OF_REACH, () => readdirSync(folder, { withFileTypes: true })) ?? [];
}

export function statsOf(path: string): Stats | undefined {
  return unless(OUT_OF_REACH, () => lstatSync(path, { throwIfNoEntry: false }));
}

/** The text of a file, up to its first megabyte. Of a binary file only the first bytes are read. */
export function peek(path: string): { text: string; isBinary: boolean } {
  const head = firstBytes(path, BINARY_PROBE_BYTES);
  const isBinary = head.includes(0);
  const bytes = isBinary || head.length < BINARY_PROBE_BYTES ? head : firstBytes(path, MAX_TEXT_BYTES);
  return { text: bytes.toString(), isBinary };
}

function firstBytes(path: string, count: number): Buffer {
  const bytes = unless(OUT_OF_REACH, () => {
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    try {
      const buffer = Buffer.allocUnsafe(count);
      return buffer.subarray(0, readSync(descriptor, buffer));
    } finally {
      closeSync(descriptor);
    }
  });
  return bytes ?? Buffer.alloc(0);
}
