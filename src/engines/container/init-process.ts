// An engine takes a while to notice that a container has ended, and longer to remove it. Where it shares the host's
// kernel, sandy can see that for itself: the first process of a pid namespace is the last to go.
import { readFileSync } from 'node:fs';
import { identify, type ProcessIdentity } from '../../host/process-identity.ts';
import { unless } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { GUEST_DIR } from '../../shared/layout.ts';

const OUT_OF_SIGHT = ['ENOENT', 'ESRCH', 'EACCES', 'EPERM', 'EINVAL'];

/**
 * The first process of the container that mounts a directory named `mark`. `undefined` where the host cannot see it, as
 * under gVisor or in a virtual machine. Call it before the agent runs, which could otherwise start a lookalike.
 */
export function findInit(mark: string, proc = '/proc'): ProcessIdentity | undefined {
  const read = (pid: number, file: string): string =>
    unless(OUT_OF_SIGHT, () => readFileSync(`${proc}/${pid}/${file}`, 'latin1')) ?? '';
  const newestFirst = namesIn(proc)
    .map(Number)
    .filter((pid) => pid > 0)
    .reverse();
  // `status` comes first, since reading a process's command line waits for its memory, and that may hang.
  const init = newestFirst.find(
    (pid) =>
      /^NSpid:.*\d\t1$/m.test(read(pid, 'status')) &&
      read(pid, 'mountinfo').includes(`/${mark}/`) &&
      read(pid, 'cmdline').endsWith(`\0--\0${GUEST_DIR}/keeper\0`),
  );
  return init === undefined ? undefined : identify(init);
}
