// The host's `.venv` is covered by one of the sandbox's own. One that was first made inside is the sandbox's already.

import { join } from 'node:path';
import { readText, replaceFile } from '../shared/files.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import { statAt } from '../untrusted/absolute.ts';

export function isMadeInside(sandboxDir: string, workspace: string): boolean {
  const stamp = stampOf(workspace);
  return stamp !== undefined && readText(recordFile(sandboxDir)) === stamp;
}

/** After a run that had no `.venv` overlay. True if a `.venv` was made during it. */
export function noteVenv(sandboxDir: string, workspace: string, startedMs: number): boolean {
  const stamp = stampOf(workspace);
  if (!stamp || (statAt(join(workspace, '.venv/pyvenv.cfg'))?.ctimeMs ?? 0) < startedMs) return false;
  replaceFile(recordFile(sandboxDir), stamp);
  return true;
}

/** Every tool writes this file anew when it makes an environment. */
function stampOf(workspace: string): string | undefined {
  const found = statAt(join(workspace, '.venv/pyvenv.cfg'));
  return found && `${found.ino} ${found.mtimeMs}\n`;
}

function recordFile(sandboxDir: string): string {
  return join(sandboxDir, IN_SANDBOX.venvMadeInside);
}
