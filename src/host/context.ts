import { realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { ownAccount } from '../shared/account.ts';
import { SandyError, unless } from '../shared/errors.ts';
import { expandTilde, MAX_PATH_LENGTH } from '../shared/paths.ts';
import { Log } from './log.ts';
import { anchorPathVariables } from './path-variables.ts';

/** What every host-side job needs to know about this invocation. */
export interface Context {
  env: NodeJS.ProcessEnv;
  /** The user's home folder, with links resolved. */
  userHome: string;
  /** `SANDY_HOME`, with links resolved. It may not exist yet. */
  home: string;
  /** Where a relative path starts. With none, a relative path is an error. */
  cwd?: string;
  /** The path by which sandy was started, often a symlink on `PATH`. Where a workspace holds it, it is guarded. */
  entryScript?: string;
  log: Log;
}

/** `env` becomes the context's own, and sandy takes unsafe directories off its `PATH`. */
export function createContext(env: NodeJS.ProcessEnv, log = new Log(), cwd?: string): Context {
  const given = env.HOME || ownAccount()?.homedir;
  if (!given) throw new SandyError('invalid_setting', 'HOME is not set, and this user has no account.', 'Set HOME.');
  const userHome = physicalPath(fromCwd({ cwd }, given));
  const home = physicalPath(fromCwd({ cwd }, expandTilde(env.SANDY_HOME || '~/.sandy', userHome)));
  anchorPathVariables(env, cwd);
  return { env, userHome, home, cwd, log };
}

/** An absolute form of the path. It is not normalised, since `link/..` means the parent of the link's target. */
export function fromCwd({ cwd }: Pick<Context, 'cwd'>, path: string): string {
  if (isAbsolute(path)) return path;
  if (cwd) return `${cwd}/${path}`;
  throw new SandyError(
    'invalid_argument',
    `${path} is a relative path, and there is no current folder to start from.`,
    'Give the whole path.',
  );
}

/** The physical path that the user means by `given`, which may be relative or start with `~`. */
export function userPath(context: Context, given: string): string {
  return physicalPath(fromCwd(context, expandTilde(given, context.userHome)));
}

/** Resolves the links in as much of the path as exists. */
export function physicalPath(path: string): string {
  const absolute = resolve(path);
  // The system can look up no longer path, and trying each of its parents would overflow the stack.
  if (absolute.length > MAX_PATH_LENGTH) return absolute;
  return (
    unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ENAMETOOLONG'], () => realpathSync.native(absolute)) ??
    join(physicalPath(dirname(absolute)), basename(absolute))
  );
}
