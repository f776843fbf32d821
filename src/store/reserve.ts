// A little disk space that sandy keeps for itself, since an agent can fill the disk. Even a lock takes some.

import { randomBytes } from 'node:crypto';
import { statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ifExists, SandyError, unless } from '../shared/errors.ts';
import { makeFolder, namesIn, removeTree } from '../shared/files.ts';
import { IN_HOME } from './layout.ts';

export const DISK_FULL = ['ENOSPC', 'EDQUOT'];
const PIECES = ['1', '2', '3', '4'];
const PIECE_BYTES = 256 << 10;

export function keepReserve(home: string): void {
  const present = namesIn(reserveDir(home));
  for (const piece of PIECES.filter((it) => !present.includes(it))) {
    const path = join(reserveDir(home), piece);
    // Random, since some disks store zeros in no space.
    if (!write(path, randomBytes(PIECE_BYTES))) return;
  }
}

/** Gives up one piece, unless that would leave fewer than `keep`. */
export function spendReserve(home: string, keep = 0): boolean {
  const [piece, ...others] = namesIn(reserveDir(home));
  if (piece === undefined || others.length < keep) return false;
  removeTree(join(reserveDir(home), piece));
  return true;
}

/**
 * Gives up reserved space until a small file can be written, so that a clean-up can run. False if the disk is full all
 * the same.
 */
export function makeRoom(home: string): boolean {
  const probe = join(home, IN_HOME.roomProbe(process.pid));
  const hasRoom = (): boolean => write(join(probe, 'probe'), randomBytes(PIECE_BYTES / 4));
  try {
    while (!hasRoom()) if (!spendReserve(home)) return false;
    return true;
  } finally {
    removeTree(probe);
  }
}

/** Whether the disk has no more free space than giving up the reserve would explain. */
export function isNearlyFull(folder: string): boolean {
  const disk = ifExists(() => statfsSync(folder));
  return disk !== undefined && disk.blocks > 0 && disk.bavail * disk.bsize <= PIECES.length * PIECE_BYTES;
}

export function fullDisk(folder: string): SandyError {
  return new SandyError(
    'disk_full',
    `The disk that holds ${folder} is full.`,
    'Free some space; sandy --gc reclaims what sandy no longer needs.',
  );
}

function write(path: string, bytes: Buffer): boolean {
  const isWritten = unless(DISK_FULL, () => {
    makeFolder(join(path, '..'));
    writeFileSync(path, bytes, { mode: 0o600 });
    return true;
  });
  if (!isWritten) removeTree(path);
  return isWritten === true;
}

function reserveDir(home: string): string {
  return join(home, IN_HOME.reserve);
}
