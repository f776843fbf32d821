// The host's `.venv` is normally hidden behind one of the sandbox's own. One that was first made inside needs no such
// overlay.

import { join } from 'node:path';
import { readText, replaceFile } from '../shared/files.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';

export function isMadeInside(sandboxDir: string, workspace: string): boolean {
  const stamp = stampOf(workspace);
  return stamp !== undefined && readText(recordFile(sandboxDir)) === stamp;
}

/** After a run that had no `.venv` overlay. True if a `.venv` was made during it. */
export function noteVenv(sandboxDir: string, workspace: string, startedMs: number): boolean {
  const stamp = stampOf(workspace);
  if (!stamp || (untrusted.statAt(join(workspace, '.venv/pyvenv.cfg'))?.ctimeMs ?? 0) < startedMs) return false;
  replaceFile(recordFile(sandboxDir), stamp);
  return true;
}

/** Identifies one virtualenv: every tool rewrites `pyvenv.cfg` when it makes a new one. */
function stampOf(workspace: string): string | undefined {
  const found = untrusted.statAt(join(workspace, '.venv/pyvenv.cfg'));
  return found && `${found.ino} ${found.mtimeMs}\n`;
}

function recordFile(sandboxDir: string): string {
  return join(sandboxDir, IN_SANDBOX.venvMadeInside);
}
