// Where the host's pnpm keeps its store. pnpm records that path in node_modules, and refuses to work there with any
// other. The record itself is not read, since the agent can write it and would then choose the place of a mount.

import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { readNpmFile, readNpmrc } from '../config/npmrc.ts';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { expandTilde, isWithin } from '../shared/paths.ts';
import { PLATFORM } from '../shared/platform.ts';

/** The path of pnpm's store, without its final `vN`. `undefined` if nothing can be mounted there. */
export async function pnpmStore(context: Context, workspace: string): Promise<string | undefined> {
  const { env, userHome } = context;
  // pnpm does not resolve a symlink in HOME.
  const home = resolve(env.HOME || userHome);
  const setting = await configuredStore(context, home);
  const store = setting ? resolve(workspace, expandTilde(setting, home)) : defaultStore(env, home, workspace);
  // A native sandbox has the host's /usr, read-only, so no mount point can be made in it.
  return isWithin('/usr', store) && !existsSync(store) ? undefined : store.replace(/\/v\d+$/, '');
}

/** pnpm 10 reads npm's settings and its own `rc`. Later versions read `config.yaml`. */
async function configuredStore(context: Context, home: string): Promise<string | undefined> {
  const { env } = context;
  const folder = join(env.XDG_CONFIG_HOME || join(home, PLATFORM.userFolders.config), 'pnpm');
  const yaml = unless(['EACCES'], () => readText(join(folder, 'config.yaml')));
  const fromYaml = yaml && (await import('yaml')).parseDocument(yaml).get('storeDir');
  return (
    env.pnpm_config_store_dir ||
    env.PNPM_CONFIG_STORE_DIR ||
    (typeof fromYaml === 'string' && fromYaml) ||
    readNpmrc(context).values['store-dir'] ||
    readNpmFile(context, join(folder, 'rc'))['store-dir']
  );
}

/** pnpm makes hard links, so for a project on another disk it takes the highest writable folder of that disk. */
function defaultStore(env: NodeJS.ProcessEnv, home: string, workspace: string): string {
  const data = env.XDG_DATA_HOME || join(home, PLATFORM.userFolders.data);
  const inHome = join(env.PNPM_HOME && isAbsolute(env.PNPM_HOME) ? env.PNPM_HOME : join(data, 'pnpm'), 'store');
  const disk = diskOf(workspace);
  if (diskOf(inHome) === disk) return inHome;
  const top = ancestors(workspace).findLast((folder) => diskOf(folder) === disk && isWritable(folder));
  return top ? join(top, '.pnpm-store') : inHome;
}

/** Of the path, or of the nearest folder above it that exists. */
function diskOf(path: string): number | undefined {
  const found = unless(['ENOTDIR', 'EACCES', 'ELOOP'], () => statSync(path, { throwIfNoEntry: false }));
  return found?.dev ?? (path === dirname(path) ? undefined : diskOf(dirname(path)));
}

/** The nearest first. */
function ancestors(path: string): string[] {
  return path === dirname(path) ? [] : [dirname(path), ...ancestors(dirname(path))];
}

function isWritable(folder: string): boolean {
  return unless(['EACCES', 'EPERM', 'EROFS'], () => accessSync(folder, constants.W_OK) ?? true) === true;
}
