import { isAbsolute } from 'node:path';
import type { Context } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import { follow } from '../untrusted/index.ts';

/**
 * direnv, `npm run` and a virtual environment each put a folder of the project on `PATH`. The agent could leave a `gh`
 * or a `docker` there for sandy to run on the host, so such folders are taken off sandy's own `PATH`.
 */
export function dropFromSearchPath({ env, userHome }: Context, workspace: string): void {
  // Whoever approves such a workspace has handed over their programs, and sandy still needs them.
  if (env.PATH === undefined || isWithin(workspace, userHome)) return;
  const isOutOfReach = (folder: string): boolean => {
    const { path, links, turns } = follow('/', folder);
    return ![path, ...turns, ...links.map((link) => link.path)].some((step) => isWithin(workspace, step));
  };
  env.PATH = env.PATH.split(':')
    .filter((folder) => isAbsolute(folder) && isOutOfReach(folder))
    .join(':');
}
