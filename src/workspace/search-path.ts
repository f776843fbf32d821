// direnv, `npm run` and a virtual environment each put a folder of a project on `PATH`. An agent could leave a `gh` or a
// `docker` there for sandy to run on the host, so such folders are taken off sandy's own `PATH`.
import { isAbsolute } from 'node:path';
import type { Context } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import * as untrusted from '../untrusted/index.ts';
import { sandboxedPaths } from './sandboxed.ts';

const dropped = new WeakMap<NodeJS.ProcessEnv, string[]>();

/** The folders that have been taken off this invocation's `PATH`. */
export function droppedFolders({ env }: Context): string[] {
  return dropped.get(env) ?? [];
}

/** For every command: drops relative folders, and those in the workspace or the state of any sandbox. */
export function dropSandboxedFolders(context: Context): void {
  drop(context, sandboxedPaths(context));
}

/** For a workspace that may have no sandbox yet. */
export function dropFromSearchPath(context: Context, workspace: string): void {
  // If the workspace holds the user's home, the agent can write their programs anyway, and sandy still needs to find
  // them.
  if (!isWithin(workspace, context.userHome)) drop(context, (path) => isWithin(workspace, path));
}

function drop({ env, log }: Context, isWritable: (path: string) => boolean): void {
  if (env.PATH === undefined) return;
  const isOutOfReach = (folder: string): boolean => {
    const { path, links, turns } = untrusted.follow('/', folder);
    return ![path, ...turns, ...links.map((link) => link.path)].some(isWritable);
  };
  const folders = env.PATH.split(':');
  const kept = folders.filter((folder) => isAbsolute(folder) && isOutOfReach(folder));
  const lost = folders.filter((one) => !kept.includes(one));
  dropped.set(env, [...(dropped.get(env) ?? []), ...lost]);
  for (const folder of lost)
    log.detail(1, `No program is run from "${folder}" on PATH, since an agent could write there.`);
  // An empty PATH would mean the current folder.
  env.PATH = kept.join(':') || '/dev/null';
}
