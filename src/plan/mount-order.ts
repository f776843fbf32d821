import { dirname, join, relative } from 'node:path';
import type { Mount } from '../shared/mounts.ts';
import { holderOf } from '../shared/paths.ts';

/**
 * Parents first. Of two mounts on one target, the later wins.
 *
 * A mount point cannot be renamed, but its parent can, and a copy can then take its place. So inside a writable bind,
 * each parent of a mount is bound onto itself.
 */
export function arrangeMounts(wanted: Mount[]): Mount[] {
  const depth = (mount: Mount): number => mount.target.split('/').filter(Boolean).length;
  const sorted = [...new Map(wanted.map((mount) => [mount.target, mount])).values()].sort(
    (a, b) => depth(a) - depth(b),
  );
  const placed = new Map<string, Mount>();
  const place = (mount: Mount): void => {
    const holder = holderOf(placed, mount.target);
    const parent = dirname(mount.target);
    if (holder?.kind === 'bind' && !holder.readOnly && holder.target !== parent) {
      const source = join(holder.source, relative(holder.target, parent));
      place({ kind: 'bind', role: holder.role, source, target: parent, readOnly: false });
    }
    placed.set(mount.target, mount);
  };
  sorted.forEach(place);
  return [...placed.values()];
}
