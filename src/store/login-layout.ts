// The names under SANDY_HOME by which all sandboxes share the renewal of a login. None holds a token.
import { join } from 'node:path';

const FOLDER = 'logins';

export function loginsDir(home: string): string {
  return join(home, FOLDER);
}

export function renewalLock(home: string, agent: string): string {
  return join(home, FOLDER, `${agent}.lock`);
}

/** The last renewal that any sandbox started. */
export function renewalRecord(home: string, agent: string): string {
  return join(home, FOLDER, `${agent}.json`);
}

/** Where the user's own programs run, so that they find no project's settings. */
export function emptyFolder(home: string): string {
  return join(home, FOLDER, 'empty');
}
