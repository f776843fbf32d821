// The layout of SANDY_HOME. The names under `sandboxes/` are shared with the bash sandy.
import { join } from 'node:path';

export function sandboxesDir(home: string): string {
  return join(home, 'sandboxes');
}

/** What a sandbox keeps between runs. Folders below it are mounted; this one never is. */
export function sandboxDir(home: string, name: string): string {
  return join(home, 'sandboxes', name);
}

export function lockDir(home: string, name: string): string {
  return join(home, 'sandboxes', `.${name}.lock`);
}

export function runsDir(home: string): string {
  return join(home, 'run');
}

/** What lasts for one run: the stored plan, the sockets and generated files. */
export function runDir(home: string, name: string): string {
  return join(home, 'run', name);
}

/** What can be deleted at any time, at the cost of a slower launch. */
export function cacheDir(home: string): string {
  return join(home, 'cache');
}
