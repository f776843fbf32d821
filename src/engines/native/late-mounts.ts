// bubblewrap reads the whole mount table again for each mount, so its time grows with the square of their number, or
// worse. A workspace with many guards gets them from one `mount --all` instead, once bubblewrap has made the rest.
import { GUEST_DIR } from '../../shared/layout.ts';
import { escapeMountPath, type MountEntry } from '../../shared/mountinfo.ts';
import type { BindMount, Mount } from '../../shared/mounts.ts';
import { foldersAbove, holderOf, isWithin } from '../../shared/paths.ts';

/** Up to this many, bubblewrap is quicker than starting `mount`. */
const FEW = 30;
/** A remount in a user namespace must repeat these where the host's mount has them. */
const INHERITED = ['noexec', 'nosymfollow'];

export interface LateMounts {
  mounts: Set<Mount>;
  /** For `mount --all`, inside. */
  fstab: string;
  /** Mount points that bubblewrap must make, since the root is read-only afterwards. */
  folders: string[];
}

/**
 * Pure. Picks the mounts that can be made from what the sandbox already sees. `mounts` has parents first, `emptyFolder` is
 * the source that covers hidden directories, and `host` is this machine's mount table.
 */
export function lateMounts(mounts: Mount[], emptyFolder: string, host: () => MountEntry[]): LateMounts | undefined {
  if (mounts.filter(({ role }) => role === 'guard').length <= FEW) return undefined;
  const byTarget = new Map(mounts.map((mount) => [mount.target, mount]));
  const parents = new Set([...byTarget.keys()].flatMap(foldersAbove));
  const stacked = new Set(mounts.filter((it) => byTarget.get(it.target) !== it).map(({ target }) => target));
  const onHost = new Map(host().map((entry) => [entry.point, entry]));
  const aboveHostMounts = new Set([...onHost.keys()].flatMap(foldersAbove));
  // A remount makes only the top mount read-only, whereas bubblewrap covers those below it too.
  const readOnlyOptions = (source: string): string[] | undefined => {
    if (onHost.has(source) || aboveHostMounts.has(source)) return undefined;
    const inherited = holderOf(onHost, source)?.options.filter((option) => INHERITED.includes(option)) ?? [];
    return ['ro', 'nosuid', 'nodev', ...inherited];
  };
  const isOntoItself = (mount: Mount | undefined): boolean => {
    const holder = mount && holderOf(byTarget, mount.target);
    if (mount?.kind !== 'bind' || holder?.kind !== 'bind' || (holder.readOnly && !mount.readOnly)) return false;
    return mount.source === holder.source + mount.target.slice(holder.target.length);
  };
  const views = mounts.filter(
    (it): it is BindMount => it.kind === 'bind' && it.role === 'workspace' && !isOntoItself(it),
  );
  const covers = new Map(
    [...byTarget].filter(([, it]) => !isOntoItself(it) && !(it.kind === 'tmpfs' && it.role === 'guard')),
  );
  const seenAt = (source: string): string | undefined =>
    views
      .filter((view) => isWithin(view.source, source))
      .map((view) => ({ view, path: view.target + source.slice(view.source.length) }))
      .find(({ view, path }) => !covers.has(path) && holderOf(covers, path) === view)?.path;

  const late: LateMounts = { mounts: new Set(), fstab: '', folders: [] };
  // These go first, while no other late mount covers their sources.
  const elsewhere: string[] = [];
  const inPlace: string[] = [];
  for (const mount of mounts) {
    const { target } = mount;
    const add = (lines: string[], source: string, type: string, options: string[]): void => {
      late.mounts.add(mount);
      lines.push(`${escapeMountPath(source)} ${escapeMountPath(target)} ${type} ${options.join(',')} 0 0\n`);
    };
    const hasHolder = holderOf(byTarget, target) !== undefined;
    if (stacked.has(target)) continue;
    if (mount.kind === 'bind' && isOntoItself(mount)) {
      const options = mount.readOnly ? readOnlyOptions(mount.source) : [];
      // `rbind` brings along what bubblewrap has mounted below.
      if (options) add(inPlace, target, 'none', ['rbind', ...options]);
    } else if (mount.role !== 'guard' || parents.has(target)) continue;
    else if (mount.kind === 'file') {
      if (hasHolder && mount.content === '') add(inPlace, `${GUEST_DIR}/empty`, 'none', ['bind']);
    } else if (mount.kind === 'tmpfs') {
      if (hasHolder) add(inPlace, 'tmpfs', 'tmpfs', ['nosuid', 'nodev', 'mode=755', `size=${mount.sizeBytes}`]);
    } else if (mount.source === emptyFolder) {
      if (hasHolder) add(inPlace, 'tmpfs', 'tmpfs', ['ro', 'nosuid', 'nodev', 'mode=700']);
    } else if (!hasHolder && mount.readOnly && mount.create === 'folder' && !mount.copy) {
      const [source, options] = [seenAt(mount.source), readOnlyOptions(mount.source)];
      if (!source || !options) continue;
      add(elsewhere, source, 'none', ['bind', ...options]);
      late.folders.push(target);
    }
  }
  return { ...late, fstab: [...elsewhere, ...inPlace].join('') };
}
