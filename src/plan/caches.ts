import { join, relative } from 'node:path';
import type { BindMount } from '../shared/mounts.ts';
import { isWithin } from '../shared/paths.ts';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import { isReserved } from '../workspace/placement.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** Package caches that last, for this project alone. The guest links those that lie elsewhere into `~/.cache`. */
export function planCaches({ facts }: PlanInput): PlanPart {
  const { sandboxHome, pnpmStore, workspace } = facts;
  const own = (name: string, target: string): BindMount => ({
    kind: 'bind',
    role: 'state',
    source: join(sandboxDir(facts.home, facts.sandbox.id), name),
    target,
    readOnly: false,
    create: 'folder',
  });
  const cache = own(STATE_DIRS.cache, `${sandboxHome}/.cache`);
  if (!pnpmStore) return { mounts: [cache] };

  const alias = facts.homeAliases.find((path) => isWithin(path, pnpmStore));
  const target = alias ? join(sandboxHome, relative(alias, pnpmStore)) : pnpmStore;
  if (isReserved(target) || [sandboxHome, workspace.sandboxPath].some((path) => isWithin(target, path))) {
    return { mounts: [cache] };
  }
  const isThereAlready = [workspace.sandboxPath, cache.target].some((path) => isWithin(path, target));
  return {
    mounts: [cache, ...(isThereAlready ? [] : [own(STATE_DIRS.pnpmStore, target)])],
    // Left to itself, pnpm would see that the home is another mount than the project, and choose another store.
    files: {
      [`${sandboxHome}/.config/pnpm/rc`]: `store-dir=${JSON.stringify(pnpmStore)}\n`,
      [`${sandboxHome}/.config/pnpm/config.yaml`]: `storeDir: ${JSON.stringify(pnpmStore)}\n`,
    },
  };
}
