// A virtualenv symlinks to the Python that made it, often one that a version manager keeps in the user's home.

import { basename, dirname, join, resolve } from 'node:path';
import type { Context } from '../host/context.ts';
import { PLATFORM } from '../shared/platform.ts';
import * as untrusted from '../untrusted/index.ts';
import type { Share } from './git/outside.ts';
import { sandboxedPaths } from './sandboxed.ts';

const INTERPRETER = /^(python|pypy)[\d.]*t?$/;

/** Each holds one directory for each installed version, and nothing of the user's. */
function versionFolders({ env, userHome }: Context): string[] {
  const data = env.XDG_DATA_HOME || join(userHome, '.local/share');
  return [
    join(env.PYENV_ROOT || join(userHome, '.pyenv'), 'versions'),
    join(env.ASDF_DATA_DIR || join(userHome, '.asdf'), 'installs/python'),
    join(env.MISE_DATA_DIR || join(data, 'mise'), 'installs/python'),
    env.UV_PYTHON_INSTALL_DIR || join(data, 'uv/python'),
    join(userHome, '.rye/py'),
    join(data, 'pdm/python'),
  ].map((folder) => untrusted.follow('/', folder).path);
}

/**
 * The read-only mounts that make this link work, if it is a virtual environment's link to a managed Python. The agent
 * can forge such a link, so it gets nothing but a version manager's own installations. `undefined` for any other link.
 */
export function interpreterShares(context: Context, link: string): Share[] | undefined {
  if (!INTERPRETER.test(basename(link)) || !untrusted.statAt(join(dirname(dirname(link)), 'pyvenv.cfg')))
    return undefined;
  const { path, links } = untrusted.follow('/', link);
  const source = dirname(dirname(path));
  if (!versionFolders(context).includes(dirname(source)) || sandboxedPaths(context)(source)) return undefined;
  // Another system's Python cannot run in the sandbox, and is no reason to ask either.
  if (!PLATFORM.runsLinuxPrograms) return [];
  // uv and mise name a version through a symlink such as `3.12`.
  const spelt = links
    .filter((it) => INTERPRETER.test(basename(it.path)))
    .map((it) => dirname(dirname(resolve(dirname(it.path), it.text))));
  const targets = new Set([
    source,
    ...spelt.filter((it) => untrusted.follow('/', it).path === source && dirname(it) === dirname(source)),
  ]);
  return [...targets].map((target) => ({ source, target, readOnly: true }));
}
