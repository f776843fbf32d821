import { readFileSync, realpathSync } from 'node:fs';
import type { ExpectedMount } from '../link/protocol.ts';
import { unless } from '../shared/errors.ts';
import { type MountEntry, parseMountinfo } from '../shared/mountinfo.ts';

/** The targets at which no mount is visible, or a writable one in place of a read-only one. */
export function missingMounts(
  expected: ExpectedMount[],
  mountinfo = readFileSync('/proc/self/mountinfo', 'utf8'),
): string[] {
  const visibleAt = mountTree(parseMountinfo(mountinfo));
  // A target such as /lib/x may lead through a symlink of the image's.
  const resolved = (path: string): string => unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => realpathSync(path)) ?? path;
  return expected.flatMap(({ target, readOnly }) => {
    const mount = visibleAt(target) ?? visibleAt(resolved(target));
    return mount && (mount.options.includes('ro') || !readOnly) ? [] : target;
  });
}

/** Crosses mounts as the kernel's path lookup does, since one stays listed after its parent is mounted over. */
function mountTree(entries: MountEntry[]): (path: string) => MountEntry | undefined {
  const ids = new Set(entries.map(({ id }) => id));
  const root = entries.find(({ id, parent, point }) => point === '/' && (parent === id || !ids.has(parent)));
  const children = new Map(entries.filter((it) => it !== root).map((it) => [`${it.parent} ${it.point}`, it]));
  const topmost = (below: MountEntry | undefined, point: string): MountEntry | undefined => {
    const above = children.get(`${below?.id} ${point}`);
    return above ? topmost(above, point) : below;
  };
  return (path) => {
    let mount = topmost(root, '/');
    let reached = '';
    for (const name of path.split('/').filter(Boolean)) {
      reached += `/${name}`;
      mount = topmost(mount, reached);
    }
    return mount?.point === reached ? mount : undefined;
  };
}
