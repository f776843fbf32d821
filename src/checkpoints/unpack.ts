// Writes a tree into a directory that only sandy can reach: a new task's copy, or a scratch repository.
import { chmodSync, closeSync, constants, fchmodSync, mkdirSync, openSync, symlinkSync, writeFileSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import * as untrusted from '../untrusted/index.ts';
import type { CheckpointStore } from './store.ts';
import type { Entry } from './trees.ts';

/** `entries` has each directory before what it holds. Skipped ones are left out. */
export async function unpack(
  { objects }: CheckpointStore,
  entries: [path: string, entry: Entry][],
  target: string,
): Promise<void> {
  const at = (path: string): string | Buffer => untrusted.systemPath(`${target}/${path}`);
  const ofKind = (kind: Entry['kind']): typeof entries => entries.filter(([, entry]) => entry.kind === kind);
  for (const [path] of ofKind('folder')) mkdirSync(at(path), { recursive: true });
  // Links come last, so that nothing is written through one on a disk that takes two names for the same.
  for await (const batch of objects.readEach([...ofKind('file'), ...ofKind('link')], ([, entry]) => entry)) {
    for (const [[path, entry], bytes] of batch) {
      if (entry.kind === 'link') symlinkSync(bytes ?? '', at(path));
      else if (bytes) writeExactly(at(path), bytes, entry.mode);
      else {
        await copyFile(objects.pathOf(entry) ?? '', at(path), constants.COPYFILE_FICLONE);
        chmodSync(at(path), entry.mode);
      }
    }
  }
  for (const [path, { mode }] of ofKind('folder').reverse()) chmodSync(at(path), mode);
}

function writeExactly(path: string | Buffer, bytes: Buffer, mode: number): void {
  const descriptor = openSync(path, 'w', mode);
  try {
    writeFileSync(descriptor, bytes);
    fchmodSync(descriptor, mode);
  } finally {
    closeSync(descriptor);
  }
}
