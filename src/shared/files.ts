// For files that only their reader can write. Host code reaches what the agent can write through `untrusted/`.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ifExists } from './errors.ts';

export function readText(path: string): string | undefined {
  return ifExists(() => readFileSync(path, 'utf8'));
}

/** A reader sees the old content or the new, never a part. */
export function replaceFile(path: string, content: string | Uint8Array, mode = 0o600): void {
  const draft = `${path}.${process.pid}.new`;
  makeFolder(dirname(path));
  try {
    writeFileSync(draft, content, { mode });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

export function makeFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

export function removeTree(path: string): void {
  rmSync(path, { recursive: true, force: true });
}
