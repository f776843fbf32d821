// bubblewrap reads the whole mount table again for each mount, so its time grows with the square of their number, or
// worse. A workspace with many guards gets them from one `mount --all` instead, once bubblewrap has made the rest.
import { GUEST_DIR } from '../../shared/layout.ts';
import { escapeMountPath, type MountEntry } from '../../shared/mountinfo.ts';
import type { Mount } from '../../shared/mounts.ts';
import { foldersAbove, holderOf, isWithin } from '../../shared/paths.ts';

/** Up to this many, bubblewrap is quicker than starting `mount`. */
const FEW = 30;
/** A remount in a user namespace must repeat these where the host's mount has them. */
const INHERITED = ['noexec', 'nosymfollow'];

/** A line of an fstab, less its target. */
type Entry = [source: string, type: string, options: string[]];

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
  const stacked = new Set(mounts.filter((it) => byTarget.get(it.target) !== it).map(({ target }) => target));
  const parents = new Set([...byTarget.keys()].flatMap(foldersAbove));
  const readOnlyOptions = readOnlyOptionsOn(host());
  const isOntoItself = (mount: Mount): boolean => {
    const holder = holderOf(byTarget, mount.target);
    if (mount.kind !== 'bind' || holder?.kind !== 'bind' || (holder.readOnly && !mount.readOnly)) return false;
    return mount.source === holder.source + mount.target.slice(holder.target.length);
  };
  const candidates = mounts.filter(({ target }) => !stacked.has(target));
  const leaves = new Set(candidates.filter(({ role, target }) => role === 'guard' && !parents.has(target)));

  const inPlace = new Map<Mount, Entry>();
  for (const mount of candidates.filter(({ target }) => holderOf(byTarget, target))) {
    if (mount.kind === 'bind' && isOntoItself(mount)) {
      const options = mount.readOnly ? readOnlyOptions(mount.source) : [];
      // `rbind` brings along what bubblewrap has mounted below.
      if (options) inPlace.set(mount, [mount.target, 'none', ['rbind', ...options]]);
    } else {
      const cover = leaves.has(mount) && coverFor(mount, emptyFolder);
      if (cover) inPlace.set(mount, cover);
    }
  }

  // A second view of a directory of the workspace, outside any other mount.
  const early = new Map([...byTarget].filter(([, mount]) => !inPlace.has(mount)));
  const views = new Map<Mount, Entry>();
  for (const mount of leaves) {
    if (mount.kind !== 'bind' || holderOf(byTarget, mount.target) || !mount.readOnly || mount.create !== 'folder')
      continue;
    const [source, options] = [seenAt(early, mount.source), readOnlyOptions(mount.source)];
    if (source && options) views.set(mount, [source, 'none', ['bind', ...options]]);
  }

  // The views go first, while no late mount covers their sources.
  const all = new Map([...views, ...inPlace]);
  const lines = [...all].map(
    ([{ target }, [source, type, options]]) =>
      `${escapeMountPath(source)} ${escapeMountPath(target)} ${type} ${options.join(',')} 0 0\n`,
  );
  return { mounts: new Set(all.keys()), fstab: lines.join(''), folders: [...views.keys()].map(({ target }) => target) };
}

/** For a mount that shows nothing of the host's. */
function coverFor(mount: Mount, emptyFolder: string): Entry | undefined {
  if (mount.kind === 'tmpfs') return ['tmpfs', 'tmpfs', ['nosuid', 'nodev', 'mode=755', `size=${mount.sizeBytes}`]];
  if (mount.kind === 'file') return mount.content === '' ? [`${GUEST_DIR}/empty`, 'none', ['bind']] : undefined;
  return mount.source === emptyFolder ? ['tmpfs', 'tmpfs', ['ro', 'nosuid', 'nodev', 'mode=700']] : undefined;
}

/** Where these mounts show a path of the workspace. */
function seenAt(mounts: Map<string, Mount>, source: string): string | undefined {
  for (const view of mounts.values()) {
    if (view.kind !== 'bind' || view.role !== 'workspace' || !isWithin(view.source, source)) continue;
    const path = view.target + source.slice(view.source.length);
    if (!mounts.has(path) && holderOf(mounts, path) === view) return path;
  }
  return undefined;
}

/** A remount makes only the top mount read-only. So a path with a disk mounted at or below it gets no options. */
function readOnlyOptionsOn(table: MountEntry[]): (source: string) => string[] | undefined {
  const byPoint = new Map(table.map((entry) => [entry.point, entry]));
  const holdsDisk = new Set([...byPoint.keys()].flatMap((point) => [point, ...foldersAbove(point)]));
  return (source) => {
    const inherited = holderOf(byPoint, source)?.options.filter((option) => INHERITED.includes(option)) ?? [];
    return holdsDisk.has(source) ? undefined : ['ro', 'nosuid', 'nodev', ...inherited];
  };
}
