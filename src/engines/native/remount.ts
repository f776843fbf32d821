// The user owns a native sandbox's user namespace, and so may add mounts to it from outside while it runs.
// `info` is what the inner bubblewrap wrote to its `--info-fd`.
import { spawnSync } from 'node:child_process';
import { readlinkSync } from 'node:fs';
import type { Protection } from '../../protection/watch/mount-watch.ts';
import { errorCode, unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { escapeMountPath } from '../../shared/mountinfo.ts';
import { run } from '../../shared/run.ts';
import { SYSTEM_PATH } from './system-view.ts';

type Namespaces = Record<'user' | 'mount', string>;

const PLACE = { env: { PATH: SYSTEM_PATH }, cwd: '/' };
/** It is the host's own: the sandbox's system directories are read-only. */
const MOUNT = ['mount', '--no-mtab', '--internal-only', '--no-canonicalize'];
const MOUNT_ALL_TIMEOUT_MS = 60_000;

/** False if the agent is left with the path unprotected. A sandbox that has just ended leaves it nothing. */
export function remount(info: string | undefined, target: string, protection: Protection, isFolder: boolean): boolean {
  const init = initOf(info);
  const namespaces = namespacesOf(init);
  if (!namespaces) return init > 0 && hasGone(`/proc/${init}/ns/mnt`);
  const options = `${protection === 'pinned' ? 'rw' : 'ro'},nosuid,nodev`;
  const cover = isFolder ? ['-t', 'tmpfs', 'tmpfs'] : ['--bind', `${GUEST_DIR}/empty`];
  const what = protection === 'hidden' ? cover : ['--rbind', target];
  const { status } = spawnSync('nsenter', [...entering(namespaces), ...MOUNT, '-o', options, ...what, target], {
    ...PLACE,
    stdio: 'ignore',
    timeout: 5000,
  });
  // Had the agent swapped in a symlink, the mount would be elsewhere.
  const line = ` ${escapeMountPath(target)} ${options.slice(0, 2)},`;
  return (status === 0 && procFile(init, 'mountinfo').includes(line)) || Object.values(namespaces).some(hasGone);
}

/** Makes the mounts that a file inside lists. Only before any command has run. Gives the complaint if it fails. */
export async function mountAll(info: string | undefined, fstab: string): Promise<string | undefined> {
  const init = initOf(info);
  const namespaces = namespacesOf(init);
  if (!namespaces) return 'the sandbox has gone';
  // `--all` reads /proc/self, which is there only for a process of the sandbox's own.
  const { status, stderr } = await run(
    ['nsenter', ...entering(namespaces), `--pid=/proc/${init}/ns/pid`, ...MOUNT, '--all', '--fstab', fstab],
    { ...PLACE, timeoutMs: MOUNT_ALL_TIMEOUT_MS },
  );
  return status === 0 ? undefined : stderr.trim().split('\n')[0] || `mount exited with status ${status}`;
}

function initOf(info: string | undefined): number {
  return Number(parseObject(info)?.['child-pid']);
}

function namespacesOf(init: number): Namespaces | undefined {
  // Its parent is in the outer user namespace, where the user is root.
  const outer = /^PPid:\s*(\d+)/m.exec(procFile(init, 'status'))?.[1];
  return outer ? { user: `/proc/${outer}/ns/user`, mount: `/proc/${init}/ns/mnt` } : undefined;
}

function entering({ user, mount }: Namespaces): string[] {
  return [`--user=${user}`, `--mount=${mount}`, '--preserve-credentials'];
}

/** A namespace that may not be looked at is still there. */
function hasGone(namespace: string): boolean {
  try {
    readlinkSync(namespace);
    return false;
  } catch (error) {
    return errorCode(error) === 'ENOENT';
  }
}

function procFile(pid: number, name: string): string {
  // The kernel answers EINVAL for the mounts of a process that is exiting.
  return unless(['EACCES', 'ESRCH', 'EINVAL'], () => readText(`/proc/${pid}/${name}`)) ?? '';
}
