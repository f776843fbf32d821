// An engine follows links in a mount's source and target, and makes missing targets as root. Inside a writable bind
// both are the agent's to arrange, so they are checked and made here first.

import { appendFileSync, lstatSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { EnginePlan, RunPlace } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import type { BindMount, Mount } from '../shared/mounts.ts';
import { holderOf, isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import { syncPath } from '../store/durable.ts';
import { IN_RUN } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';

type Kind = 'file' | 'folder';

/** Makes the place of `mount` on the host, if it lies in a writable bind among `earlier`, which are by target. */
export function prepareMountPoint(plan: EnginePlan, mount: Mount, earlier: ReadonlyMap<string, Mount>): void {
  const holder = holderOf(earlier, mount.target);
  if (holder?.kind !== 'bind' || holder.readOnly) return;
  const path = relative(holder.target, mount.target);
  const point = join(holder.source, path);
  const isOntoItself = mount.kind === 'bind' && mount.source === point;
  if (isOntoItself && mount.readOnly) return;
  const isFile =
    mount.kind === 'file' || (mount.kind === 'bind' && !isOntoItself && !lstatSync(mount.source).isDirectory());
  const kind = isFile ? 'file' : 'folder';
  if (isWithin(plan.home, point)) {
    ensureEntry(holder.source, path, kind);
    return;
  }
  const found = untrusted.statEntry(holder.source, path)?.kind;
  if (found === kind) return;
  if (found) throw changed(point);
  // Recorded first, so that a crash leaves none that the next launch does not know of.
  recordMountPoint(plan, point);
  if (isFile) untrusted.writeFileAtomic(holder.source, path, '', 'stopped');
  else untrusted.makeFolder(holder.source, path, 'stopped');
}

/** The host's paths that a plan mounts or mounts over, but for those that are made for the run. */
export function pathsBehind({ mounts, mountsDir, runDir }: EnginePlan): string[] {
  const byTarget = new Map(mounts.map((mount) => [mount.target, mount]));
  const paths = mounts.flatMap((mount) => {
    const holder = holderOf(byTarget, mount.target);
    const isOnHost = holder?.kind === 'bind' && !holder.readOnly;
    return [
      ...(mount.kind === 'bind' ? [mount.source] : []),
      ...(isOnHost ? [holder.source + mount.target.slice(holder.target.length)] : []),
    ];
  });
  return [...new Set(paths)].filter((path) => !isWithin(mountsDir ?? runDir, path));
}

/** In the sandbox's own folders: makes a plain file or folder, setting aside whatever else has its name. */
export function ensureEntry(root: string, path: string, kind: Kind): void {
  const [first = '', ...rest] = path.split('/');
  const wanted = rest.length > 0 ? 'folder' : kind;
  untrusted.unlockFolder(root, '');
  const found = untrusted.statEntry(root, first)?.kind;
  if (found !== wanted) {
    if (found) untrusted.moveAside(root, first, { root, path: `${first}.set-aside-${Date.now()}` }, 'stopped');
    if (wanted === 'folder') untrusted.makeFolder(root, first, 'stopped', 0o700);
    else untrusted.writeFileAtomic(root, first, '', 'stopped', 0o600);
  }
  if (rest.length > 0) ensureEntry(join(root, first), rest.join('/'), kind);
}

/** For a source below `root`, which the agent can write. */
export function requirePlainSource(root: string, { source }: BindMount): void {
  const kind = untrusted.statEntry(root, relative(root, source))?.kind;
  if (kind !== 'file' && kind !== 'folder') throw changed(source);
}

/** Records a mount point for `removeMountPoints`. Record a directory before what lies in it. */
export function recordMountPoint(plan: EnginePlan, path: string): void {
  appendFileSync(mountPointList(plan), `${path}\0`);
  syncPath(mountPointList(plan));
}

/** Once the sandbox has stopped: removes the mount points made in the user's folders, if still empty. Names them. */
export function removeMountPoints(plan: RunPlace): string[] {
  const stubs = readText(mountPointList(plan))?.split('\0').filter(Boolean) ?? [];
  return stubs.reverse().filter((path) => {
    const found = untrusted.statAt(path);
    const isEmpty = found?.kind === 'folder' ? untrusted.entriesAt(path)?.length === 0 : found?.size === 0;
    return isEmpty && untrusted.removeEntry('/', path.slice(1), 'stopped');
  });
}

function mountPointList({ runDir }: RunPlace): string {
  return join(runDir, IN_RUN.mountPoints);
}

function changed(path: string): SandyError {
  return new SandyError(
    'unsafe_path',
    `${printable(path)} is not the plain file or folder that a mount needs.`,
    `If it changed during the launch, launch again. Otherwise move ${printable(basename(path))} out of ${printable(dirname(path))}.`,
  );
}
