import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { unless } from '../shared/errors.ts';
import { expandTilde } from '../shared/paths.ts';
import { Log } from './log.ts';

/** What every host-side job needs to know about this invocation. */
export interface Context {
  env: NodeJS.ProcessEnv;
  /** The user's home folder, with links resolved. */
  userHome: string;
  /** `SANDY_HOME`, with links resolved. It may not exist yet. */
  home: string;
  log: Log;
}

export function createContext(env: NodeJS.ProcessEnv = process.env, log = new Log()): Context {
  const userHome = physicalPath(env.HOME || homedir());
  const home = physicalPath(expandTilde(env.SANDY_HOME || '~/.sandy', userHome));
  return { env, userHome, home, log };
}

/** Resolves the links in as much of the path as exists. */
export function physicalPath(path: string): string {
  const absolute = resolve(path);
  return (
    unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => realpathSync.native(absolute)) ??
    join(physicalPath(dirname(absolute)), basename(absolute))
  );
}
