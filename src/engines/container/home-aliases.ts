// An engine cannot mount a symlink, and a container's root is read-only. So `/home` is a mount that holds the home's aliases.

import { symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { EnginePlan } from '../../plan/types.ts';
import { makeFolder, removeTree } from '../../shared/files.ts';
import type { BindMount, TmpfsMount } from '../../shared/mounts.ts';
import { isWithin } from '../../shared/paths.ts';
import { IN_MOUNTS } from '../../store/layout.ts';
import * as untrusted from '../../untrusted/index.ts';

type Realised = BindMount | TmpfsMount;

/**
 * Adds a mount on `/home`. It is a tmpfs in which the guest makes the symlinks, unless a mount must also appear under
 * an alias: the symlinks must then exist before the container starts.
 */
export function withHomeAliases(plan: EnginePlan, mounts: Realised[]): Realised[] {
  const { home, homeAliases } = plan.guest;
  if (homeAliases.length === 0) return mounts;
  const listed = mounts.flatMap((it) =>
    it.kind === 'bind' && it.alias && it.alias !== it.target ? [{ ...it, target: it.alias }] : [],
  );
  if (listed.length === 0) return [{ kind: 'tmpfs', role: 'scratch', target: '/home', sizeBytes: 1 << 16 }, ...mounts];

  const source = join(plan.mountsDir ?? plan.runDir, IN_MOUNTS.home);
  const onHost = (path: string): string => source + path.slice('/home'.length);
  removeTree(source);
  makeFolder(source);
  // The engine would make these mount points as root.
  for (const mount of mounts.filter(({ target }) => isWithin('/home', target))) {
    const isFile = mount.kind === 'bind' && untrusted.statAt(mount.source)?.kind === 'file';
    makeFolder(isFile ? dirname(onHost(mount.target)) : onHost(mount.target));
    if (isFile) writeFileSync(onHost(mount.target), '');
  }
  for (const alias of homeAliases) symlinkSync(home, onHost(alias));
  return [{ kind: 'bind', role: 'generated', source, target: '/home', readOnly: true }, ...mounts, ...listed];
}
