// Decides which of the host's paths may be mounted into a native sandbox as part of a tool.
import { join } from 'node:path';
import type { Context } from '../../../host/context.ts';
import type { EnginePlan } from '../../../plan/types.ts';
import { isWithin } from '../../../shared/paths.ts';
import type { Destination } from '../../../untrusted/index.ts';
import * as untrusted from '../../../untrusted/index.ts';
import { isReserved } from '../../../workspace/placement.ts';
import { sandboxedPaths } from '../../../workspace/sandboxed.ts';
import { isSystem } from '../system-folders.ts';

export interface Boundary {
  /** Resolves a path. `undefined` if it passes through a directory that an agent can write. */
  resolve(path: string): Destination | undefined;
  /** Whether it lies in a system directory, which every native sandbox mounts anyway. */
  isShown(path: string): boolean;
  /** Whether it holds more than tools, as the home and `~/.local` do. Such a directory is never mounted whole. */
  isShared(folder: string): boolean;
}

const SHARED = ['/opt', '/usr', '/usr/local', '/home', '/srv', '/mnt', '/media', '/var', '/var/lib', '/var/tmp'];
const SHARED_IN_HOME = ['.local', '.local/share', '.local/state', '.config', '.cache'];
const SHARED_BY_VARIABLE = ['XDG_DATA_HOME', 'XDG_STATE_HOME', 'XDG_CONFIG_HOME', 'XDG_CACHE_HOME', 'XDG_RUNTIME_DIR'];

export function boundaryOf(context: Context, plan: EnginePlan): Boundary {
  const { env, home, userHome } = context;
  const guarded = [
    home,
    ...plan.mounts.flatMap((mount) => (mount.kind === 'bind' && !mount.readOnly ? [mount.source] : [])),
  ].filter((path, index) => index === 0 || !isWithin(home, path));
  const isInAnySandbox = sandboxedPaths(context);
  const isAgents = (path: string): boolean => guarded.some((folder) => isWithin(folder, path)) || isInAnySandbox(path);
  const isShown = (path: string): boolean =>
    isSystem(path) &&
    ![userHome, home].some((hidden) => isSystem(hidden) && !isReserved(hidden) && isWithin(hidden, path));
  const shared = new Set([
    ...SHARED,
    ...SHARED_IN_HOME.map((name) => untrusted.follow('/', join(userHome, name)).path),
    ...SHARED_BY_VARIABLE.flatMap((name) => (env[name] ? [untrusted.follow('/', env[name]).path] : [])),
  ]);
  return {
    resolve(path) {
      const found = untrusted.follow('/', path);
      const way = [found.path, ...found.turns, ...found.links.map((link) => link.path)];
      return way.some(isAgents) ? undefined : found;
    },
    isShown,
    isShared: (folder) =>
      shared.has(folder) || isReserved(folder) || [userHome, ...guarded].some((inner) => isWithin(folder, inner)),
  };
}
