// Where the sandbox's home and the workspace lie inside.

import { dirname, join, relative, resolve } from 'node:path';
import type { Context } from '../host/context.ts';
import { AGENTS_DIR, FIXED_HOME, GUEST_DIR, LINK_DIR, SKILLS_DIR } from '../shared/layout.ts';
import { isWithin } from '../shared/paths.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Located } from './identity.ts';

export interface Placement extends Located {
  sandboxHome: string;
  /** Entries of `/home` that are symlinks to `sandboxHome`. */
  homeAliases: string[];
}

/** A mount on one of these, or above it, would hide what the sandbox needs in order to run. */
const NEEDED = [
  ...['/bin', '/sbin', '/lib', '/lib64', '/usr/bin', '/usr/sbin', '/usr/lib', '/usr/local/bin', '/usr/share'],
  ...['/etc', '/tmp', '/proc', '/sys', '/dev', GUEST_DIR, AGENTS_DIR, SKILLS_DIR, LINK_DIR],
];
/** Nothing of the host's can be mounted below these. */
const CLOSED = ['/proc', '/sys', '/dev', GUEST_DIR, AGENTS_DIR, SKILLS_DIR, LINK_DIR];

export function placeWorkspace(context: Context, { sandbox, workspace }: Located, paths: 'same' | 'mapped'): Placement {
  const { userHome, env, log } = context;
  const obstacle = paths === 'same' && whyHomeCannotStay(userHome, workspace.path);
  if (paths === 'same' && !obstacle) {
    // `HOME` itself may be a symlink, as where /home leads to /var/home.
    const aliases = new Set([FIXED_HOME, resolve(env.HOME || userHome)]);
    const homeAliases = [...aliases].filter((alias) => alias !== userHome && dirname(alias) === '/home');
    return { sandbox, workspace: { ...workspace, sandboxPath: workspace.path }, sandboxHome: userHome, homeAliases };
  }
  const sandboxPath = mappedPath(workspace.path, userHome);
  if (obstacle && sandboxPath !== workspace.path) {
    log.info(`The workspace is at ${sandboxPath} inside, since ${obstacle}. SANDY_PATHS=mapped silences this.`);
  }
  return { sandbox, workspace: { ...workspace, sandboxPath }, sandboxHome: FIXED_HOME, homeAliases: [] };
}

/** Where `SANDY_PATHS=mapped` and the bash sandy put a path: one below the user's home moves below the fixed home. */
export function mappedPath(path: string, userHome: string): string {
  // It would cover the sandbox's own home.
  if (isWithin(path, FIXED_HOME)) return resolve('/host', `.${path}`);
  return path !== userHome && isWithin(userHome, path) ? join(FIXED_HOME, relative(userHome, path)) : path;
}

/** Where a folder that is mounted beside the workspace lies inside. */
export function pathInside({ sandboxHome }: Placement, path: string, userHome: string): string {
  return sandboxHome === userHome ? path : mappedPath(path, userHome);
}

/** Whether a mount at this path would hide, or lie in, something that the sandbox needs. */
export function isReserved(path: string): boolean {
  return NEEDED.some((needed) => isWithin(path, needed)) || CLOSED.some((closed) => isWithin(closed, path));
}

function whyHomeCannotStay(userHome: string, workspace: string): string | undefined {
  if (isWithin(workspace, userHome)) return 'it holds your home';
  if (userHome === FIXED_HOME) return undefined;
  if (isReserved(userHome)) return `the sandbox needs ${userHome} for itself`;
  if ([userHome, workspace].some((path) => isWithin(path, FIXED_HOME) || isWithin(FIXED_HOME, path))) {
    return `${FIXED_HOME} cannot be a symlink here`;
  }
  // PATH and /etc/passwd have no way to quote these.
  if (/[:\n]/.test(userHome)) return 'the path of your home has a colon or a line break';
  // A container can get the symlink only through a mount over all of /home.
  const recipe = untrusted.textAt(join(workspace, '.sandy/Dockerfile'))?.replaceAll(FIXED_HOME, '');
  return recipe && /^[^#\n]*\/home\/\w/m.test(recipe) ? 'its Dockerfile keeps files in /home' : undefined;
}
