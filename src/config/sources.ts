import { basename, dirname, join, relative } from 'node:path';
import type { Context } from '../host/context.ts';
import { errorCode, SandyError } from '../shared/errors.ts';
import { isWithin } from '../shared/paths.ts';
import { IN_HOME } from '../store/layout.ts';
import { follow, readFile, UntrustedPathError } from '../untrusted/index.ts';
import { type ConfigFile, parseConfigFile } from './file.ts';
import { isAbsent } from './presence.ts';

const WORKSPACE_FILES = ['config', '.secrets'];
const MAX_BYTES = 1 << 20;

export function hostFiles({ home }: Context): string[] {
  return [join(home, IN_HOME.config), join(home, IN_HOME.secrets)];
}

/** None when the workspace's `.sandy` is the host's own. */
export function workspaceFiles({ home }: Context, workspace: string): string[] {
  if (follow(workspace, '.sandy').path === home) return [];
  return WORKSPACE_FILES.map((name) => join(workspace, '.sandy', name));
}

/** The files as one, in order. With a `workspace`, none may lead out of it. */
export function readConfigFiles(paths: string[], workspace?: string): ConfigFile {
  const files = paths.map((path) => parseConfigFile(path, readBytes(path, workspace) ?? Buffer.alloc(0)));
  return {
    settings: files.flatMap((file) => file.settings),
    problems: files.flatMap((file) => file.problems),
    lines: files.flatMap((file) => file.lines),
  };
}

function readBytes(path: string, workspace: string | undefined): Buffer | undefined {
  const real = workspace ? follow(workspace, relative(workspace, path)) : follow(dirname(path), basename(path));
  if (isAbsent(path)) return undefined;
  if (workspace && !isWithin(workspace, real.path)) {
    throw new SandyError(
      'invalid_setting',
      `${path} links outside the workspace.`,
      'Replace the link with a file, or remove it.',
    );
  }
  try {
    return readFile('/', real.path.slice(1), MAX_BYTES);
  } catch (error) {
    if (errorCode(error) === 'EACCES')
      throw new SandyError('invalid_setting', `${path} is not readable.`, 'Mend its mode, or remove it.');
    if (!(error instanceof UntrustedPathError)) throw error;
    throw new SandyError(
      'invalid_setting',
      `${path} is ${error.problem === 'too-large' ? 'over 1 MiB' : 'not a regular file'}.`,
      error.fix,
    );
  }
}
