import { basename, dirname, join, relative } from 'node:path';
import type { Context } from '../host/context.ts';
import { errorCode, SandyError } from '../shared/errors.ts';
import { isWithin } from '../shared/paths.ts';
import { IN_HOME } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import { type ConfigFile, parseConfigFile } from './file.ts';
import { isAbsent } from './presence.ts';

const WORKSPACE_FILES = ['config', '.secrets'];
const MAX_BYTES = 1 << 20;

export function hostFiles({ home }: Context): string[] {
  return [join(home, IN_HOME.config), join(home, IN_HOME.secrets)];
}

/** The workspace's config files. None when its `.sandy` is SANDY_HOME itself. */
export function workspaceFiles({ home }: Context, workspace: string): string[] {
  if (untrusted.follow(workspace, '.sandy').path === home) return [];
  return WORKSPACE_FILES.map((name) => join(workspace, '.sandy', name));
}

/** Those of a workspace's launch that were written after `timeMs`. */
export function configFilesChangedSince(context: Context, workspace: string, timeMs: number): string[] {
  return [...hostFiles(context), ...workspaceFiles(context, workspace)].filter((path) => {
    const real = untrusted.follow('/', path);
    return real.kind === 'file' && (untrusted.statEntry('/', real.path.slice(1))?.mtimeMs ?? 0) > timeMs;
  });
}

/**
 * Reads the files in order and joins their settings. With a `workspace`, a symlink that leads out of it is an error.
 */
export function readConfigFiles(paths: string[], workspace?: string): ConfigFile {
  const files = paths.map((path) => parseConfigFile(path, readBytes(path, workspace) ?? Buffer.alloc(0)));
  return {
    settings: files.flatMap((file) => file.settings),
    problems: files.flatMap((file) => file.problems),
    lines: files.flatMap((file) => file.lines),
  };
}

function readBytes(path: string, workspace: string | undefined): Buffer | undefined {
  const real = workspace
    ? untrusted.follow(workspace, relative(workspace, path))
    : untrusted.follow(dirname(path), basename(path));
  if (isAbsent(path)) return undefined;
  if (workspace && !isWithin(workspace, real.path)) {
    throw new SandyError(
      'invalid_setting',
      `${path} links outside the workspace.`,
      'Replace the link with a file, or remove it.',
    );
  }
  try {
    return untrusted.readFile('/', real.path.slice(1), MAX_BYTES);
  } catch (error) {
    if (errorCode(error) === 'EACCES')
      throw new SandyError('invalid_setting', `${path} is not readable.`, 'Mend its mode, or remove it.');
    if (!(error instanceof untrusted.UntrustedPathError)) throw error;
    throw new SandyError(
      'invalid_setting',
      `${path} is ${error.problem === 'too-large' ? 'over 1 MiB' : 'not a regular file'}.`,
      error.fix,
    );
  }
}
