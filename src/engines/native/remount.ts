// The user owns a native sandbox's user namespace, and so may add mounts to it from outside while it runs.
import { spawnSync } from 'node:child_process';
import type { Protection } from '../../protection/watch/mount-watch.ts';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { SYSTEM_PATH } from './system-view.ts';

/** `info` is what the inner bubblewrap wrote to its `--info-fd`. */
export function remount(info: string | undefined, target: string, protection: Protection, isFolder: boolean): boolean {
  const init = Number(parseObject(info)?.['child-pid']);
  const proc = (file: string): string => unless(['EACCES', 'ESRCH'], () => readText(`/proc/${init}/${file}`)) ?? '';
  // Its parent is in the outer user namespace, where the user is root.
  const outer = /^PPid:\s*(\d+)/m.exec(proc('status'))?.[1];
  if (!outer) return false;
  const options = `${protection === 'pinned' ? 'rw' : 'ro'},nosuid,nodev`;
  const cover = isFolder ? ['-t', 'tmpfs', 'tmpfs'] : ['--bind', `${GUEST_DIR}/empty`];
  const namespaces = [`--user=/proc/${outer}/ns/user`, `--mount=/proc/${init}/ns/mnt`, '--preserve-credentials'];
  // `mount` is the host's own: the sandbox's system directories are read-only.
  const mount = [
    'mount',
    '-n',
    '-i',
    '-c',
    '-o',
    options,
    ...(protection === 'hidden' ? cover : ['--rbind', target]),
    target,
  ];
  const { status } = spawnSync('nsenter', [...namespaces, ...mount], {
    env: { PATH: SYSTEM_PATH },
    cwd: '/',
    stdio: 'ignore',
    timeout: 5000,
  });
  // Had the agent swapped in a symlink, the mount would be elsewhere.
  const place = target.replace(/[ \t\n\\]/g, (it) => `\\${it.charCodeAt(0).toString(8).padStart(3, '0')}`);
  return status === 0 && proc('mountinfo').includes(` ${place} ${options.slice(0, 2)},`);
}
