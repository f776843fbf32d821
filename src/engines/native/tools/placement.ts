// Decides where each of the host's tools is mounted. That is its path on the host, unless the sandbox has something of
// its own there.
import { dirname, join, resolve } from 'node:path';
import type { Plan } from '../../../plan/types.ts';
import type { BindMount, Mount } from '../../../shared/mounts.ts';
import { holderOf, isWithin } from '../../../shared/paths.ts';
import { isReserved } from '../../../workspace/placement.ts';
import { isSystem, MIRROR_DIR, NODE_DIR } from '../system-folders.ts';
import type { Inventory, Item } from './types.ts';

export interface Link {
  path: string;
  text: string;
}

export interface Placed {
  /** Parents come before their children. */
  mounts: Mount[];
  links: Link[];
  /** The folders for PATH, in the user's order. */
  folders: string[];
  /** Where a path of the host's is inside, if it is there. */
  inside(path: string): string | undefined;
}

export interface PlacementContext {
  plan: Pick<Plan, 'mounts'> & { guest: Pick<Plan['guest'], 'path' | 'homeAliases'> };
  /** Whether this program must not come first on PATH, as sandy's own or an earlier one of the user's has its name. */
  isOvershadowed(program: string): boolean;
  /** Whether the sandbox has installed something of its own at this place in its state. */
  isTaken(source: string): boolean;
}

const MASK_BYTES = 1 << 16;

export function placeTools(inventory: Inventory, context: PlacementContext): Placed {
  const { plan } = context;
  // The sandbox's own `~/.local/bin` stays a writable folder, into which the host's programs are put one by one.
  const isOwnBin = (path: string): boolean => plan.guest.path.includes(path);
  const planned = new Map(plan.mounts.map((mount) => [mount.target, mount]));
  const wanted = inventory.items.filter(
    ({ kind, path }) => !(kind === 'folder' && isOwnBin(path) && nearest(planned, path)?.kind === 'tmpfs'),
  );
  const all = new Map(wanted.map((item) => [item.path, item]));
  // What lies in a folder that is mounted needs no mount of its own.
  const items = wanted.filter(({ kind, path }) => kind === 'mask' || holderOf(all, path)?.kind !== 'folder');
  const positions = new Map(items.map((item) => [item.path, positionOf(item, all, planned, context)]));
  const moved = inventory.units.filter((unit) =>
    items.some(({ kind, path }) => kind !== 'mask' && isWithin(unit, path) && positions.get(path) === 'mirror'),
  );
  const position = (path: string): Position | undefined => {
    if (moved.some((unit) => isWithin(unit, path))) return 'mirror';
    for (let at = path; at !== '/'; at = dirname(at)) {
      if (all.get(at)?.kind !== 'mask' && positions.has(at)) return positions.get(at);
    }
    return undefined;
  };
  const place = (path: string): string => (position(path) === 'mirror' ? join(MIRROR_DIR, path) : path);
  const needsMask = (path: string): boolean => {
    const holder = nearest(planned, path);
    if (!holder || !showsHost(holder)) return position(path) !== 'present';
    // The plan shows a whole installation for the sake of a virtual environment. Any other folder is the user's `--mount`.
    const shown = all.get(holder.target);
    return shown?.kind === 'folder' && shown.pinned;
  };

  const mounts: Mount[] = [];
  const links: Link[] = [];
  for (const item of items) {
    const target = place(item.path);
    if (item.kind === 'mask' ? !needsMask(item.path) : position(item.path) === 'present') continue;
    if (item.kind === 'mask') mounts.push(maskAt(target, item.isFolder));
    else if (item.kind !== 'link') mounts.push(bind(item.path, target));
    // A symlink would stay behind in the sandbox's state, so there the folder is mounted a second time.
    else if (position(item.path) === 'nested') mounts.push(bind(item.destination, target), ...masksBelow(item, wanted));
    else {
      const next = resolve(dirname(item.path), item.text);
      const keepsText = target === item.path && place(next) === next && place(item.destination) === item.destination;
      links.push({ path: target, text: keepsText ? item.text : place(item.destination) });
    }
  }
  // A mask must not hide what the plan shows below it.
  const masks = mounts.filter(({ kind, role }) => role === 'guard' && kind === 'tmpfs');
  mounts.push(
    ...plan.mounts.filter((mount) => showsHost(mount) && masks.some(({ target }) => isWithin(target, mount.target))),
  );

  const folders = inventory.entries.flatMap(({ spelled, path, links: way }) => {
    const mirror = join(MIRROR_DIR, path);
    const hasMoved = [...mounts.map(({ target }) => target), ...links.map((link) => link.path)].some(
      (target) => dirname(target) === mirror,
    );
    if (hasMoved || place(path) === mirror) return [mirror];
    return [way.every((link) => place(link) === link) ? spelled : path];
  });
  const inside = (path: string): string | undefined => {
    const isThere = isSystem(path) || position(path) !== undefined || inventory.units.includes(path);
    return isThere ? place(path) : undefined;
  };
  return { mounts: mounts.sort((a, b) => a.target.length - b.target.length), links, folders, inside };
}

/**
 * `own`: at its path on the host. `nested`: the same, but in a folder of the sandbox's state. `mirror`: at that path
 * below /opt/host. `present`: the sandbox has it, or its own copy of it, already.
 */
type Position = 'own' | 'nested' | 'mirror' | 'present';

function positionOf(
  item: Item,
  all: ReadonlyMap<string, Item>,
  planned: ReadonlyMap<string, Mount>,
  { plan, isOvershadowed, isTaken }: PlacementContext,
): Position {
  const { path } = item;
  const holder = nearest(planned, path);
  if (holder && showsHost(holder)) return 'present';
  const kept = [NODE_DIR, MIRROR_DIR, ...plan.guest.homeAliases];
  const wouldCover =
    [...kept, ...plan.guest.path].some((needed) => isWithin(path, needed)) ||
    plan.mounts.some((mount) => isWithin(path, mount.target) && (item.kind === 'link' || !showsHost(mount)));
  if (wouldCover || isReserved(path) || kept.some((folder) => isWithin(folder, path))) return 'mirror';
  if (holder && holder.kind !== 'tmpfs') {
    const folder = item.kind === 'link' ? all.get(item.destination) : item;
    const isState = holder.kind === 'bind' && holder.role === 'state';
    if (!isState || folder?.kind !== 'folder' || !folder.pinned) return 'mirror';
    return isTaken(join(holder.source, path.slice(holder.target.length))) ? 'present' : 'nested';
  }
  return plan.guest.path.includes(dirname(path)) && isOvershadowed(path) ? 'mirror' : 'own';
}

function masksBelow({ path, destination }: Extract<Item, { kind: 'link' }>, items: Item[]): Mount[] {
  return items.flatMap((item) =>
    item.kind === 'mask' && isWithin(destination, item.path)
      ? [maskAt(join(path, item.path.slice(destination.length)), item.isFolder)]
      : [],
  );
}

function nearest(mounts: ReadonlyMap<string, Mount>, path: string): Mount | undefined {
  return mounts.get(path) ?? holderOf(mounts, path);
}

function showsHost(mount: Mount): boolean {
  return mount.kind === 'bind' && mount.readOnly && mount.source === mount.target;
}

function bind(source: string, target: string): BindMount {
  return { kind: 'bind', role: 'tool', source, target, readOnly: true };
}

function maskAt(target: string, isFolder: boolean): Mount {
  if (isFolder) return { kind: 'tmpfs', role: 'guard', target, sizeBytes: MASK_BYTES };
  // Maven refuses an empty settings file.
  return { kind: 'file', role: 'guard', target, content: target.endsWith('/settings.xml') ? '<settings/>\n' : '' };
}
