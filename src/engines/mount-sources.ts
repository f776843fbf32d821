import { chmodSync, cpSync, existsSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { BindMount, Mount, Plan, TmpfsMount } from '../plan/types.ts';
import { unless } from '../shared/errors.ts';
import { makeFolder, removeTree } from '../shared/files.ts';
import { GUEST_DIR } from '../shared/layout.ts';
import { distPath } from '../shared/release.ts';

/** Makes each mount's source exist on the host. A generated file becomes a bind of a file in the run's folder. */
export function realiseMounts(plan: Plan, mounts: Mount[]): (BindMount | TmpfsMount)[] {
  const generated = join(plan.runDir, 'files');
  makeFolder(generated);
  return mounts.map((mount, index) => {
    if (mount.kind === 'bind') createSource(mount);
    if (mount.kind !== 'file') return mount;
    const source = join(generated, String(index));
    writeFileSync(source, mount.content);
    chmodSync(source, 0o644);
    return { kind: 'bind', source, target: mount.target, readOnly: true };
  });
}

function createSource({ source, target, create }: BindMount): void {
  if (target === GUEST_DIR && !existsSync(source)) copyGuest(source);
  if (create) makeFolder(create === 'folder' ? source : dirname(source));
  if (create === 'file') unless(['EEXIST'], () => writeFileSync(source, '', { flag: 'wx', mode: 0o600 }));
}

/** A copy, because a virtual machine may not see where sandy is installed, and an upgrade must not change a live guest. */
function copyGuest(folder: string): void {
  const draft = `${folder}.${process.pid}.new`;
  makeFolder(dirname(folder));
  cpSync(distPath('guest'), draft, { recursive: true });
  unless(['ENOTEMPTY', 'EEXIST'], () => renameSync(draft, folder));
  removeTree(draft);
}
