import { chmodSync, cpSync, existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { EnginePlan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { makeFolder, removeTree } from '../shared/files.ts';
import { GUEST_DIR } from '../shared/layout.ts';
import type { BindMount, Mount, TmpfsMount } from '../shared/mounts.ts';
import { foldersAbove, isWithin } from '../shared/paths.ts';
import { distPath } from '../shared/release.ts';
import { createTree } from '../store/durable.ts';
import { IN_MOUNTS } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import { ensureEntry, prepareMountPoint, requirePlainSource } from './mount-points.ts';

const MAX_COPY_BYTES = 256 << 20;

/**
 * Makes each mount's source and place exist on the host. A generated file becomes a bind of a file in the run's folder.
 * The mounts in `apart` are checked like the rest, and left out of the result.
 */
export function prepareMounts(
  plan: EnginePlan,
  mounts: Mount[],
  apart?: ReadonlySet<Mount>,
): (BindMount | TmpfsMount)[] {
  const generated = join(plan.mountsDir ?? plan.runDir, IN_MOUNTS.generatedFiles);
  makeFolder(generated);
  const writable = new Set(mounts.flatMap((mount) => (mount.kind === 'bind' && !mount.readOnly ? [mount.source] : [])));
  // A workspace that holds SANDY_HOME cannot write there, since it is masked.
  const writableAbove = (source: string): string | undefined =>
    foldersAbove(source).findLast((it) => writable.has(it) && isWithin(plan.home, it) === isWithin(plan.home, source));
  const earlier = new Map<string, Mount>();
  return mounts.flatMap((mount, index) => {
    const root = mount.kind === 'bind' ? writableAbove(mount.source) : undefined;
    if (mount.kind === 'bind') createSource(mount, root);
    prepareMountPoint(plan, mount, earlier);
    earlier.set(mount.target, mount);
    if (mount.kind === 'bind' && root) requirePlainSource(root, mount);
    if (apart?.has(mount)) return [];
    if (mount.kind !== 'file') return mount;
    const source = join(generated, String(index));
    writeFileSync(source, mount.content);
    chmodSync(source, 0o644);
    return { kind: 'bind', role: mount.role, source, target: mount.target, readOnly: true };
  });
}

/** `root` is the outermost folder above the source that the agent can write. */
function createSource({ role, source, target, create, copy }: BindMount, root: string | undefined): void {
  if (role === 'tool' && target === GUEST_DIR && !existsSync(source)) copyGuest(source);
  if (!create) return;
  if (root) ensureEntry(root, relative(root, source), create);
  else if (create === 'folder') makeFolder(source);
  else {
    makeFolder(dirname(source));
    ensureEntry(dirname(source), basename(source), create);
    // The agent owns it, and may have taken its permissions away.
    chmodSync(source, 0o600);
  }
  if (copy) copyFolder(copy, source);
}

/** Links stay links, and so resolve inside the sandbox. */
function copyFolder({ of: from, without }: NonNullable<BindMount['copy']>, to: string): void {
  const skips = (path: string): boolean => without.includes(path) || without.includes(basename(path));
  removeTree(to);
  makeFolder(to);
  try {
    for (const item of untrusted.readTree('/', from.slice(1), MAX_COPY_BYTES, skips)) {
      const target = join(to, item.path);
      if (item.kind === 'folder') makeFolder(target);
      else if (item.kind === 'link') symlinkSync(item.text, target);
      else writeFileSync(target, item.bytes, { mode: item.mode & 0o755 });
    }
  } catch (error) {
    if (!(error instanceof untrusted.UntrustedPathError && error.problem === 'too-large')) throw error;
    throw new SandyError('limit_exceeded', `${from} holds more than 256 MiB.`, 'Move its large files elsewhere.');
  }
}

/** A copy, because a virtual machine may not see where sandy is installed, and an upgrade must not change a live guest. */
export function copyGuest(folder: string): void {
  createTree(folder, (draft) => cpSync(distPath('guest'), draft, { recursive: true }));
}
