import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findParents, makeCgroups, rlimits } from '../../../src/engines/native/limits.ts';
import { namespacesForbidden, probeBubblewrap } from '../../../src/engines/native/probe.ts';
import { createContext } from '../../../src/host/context.ts';
import { world } from '../../lab/index.ts';

const LIMITS = { cpus: 1.5, memoryBytes: 1 << 30, memoryIsDefault: false, processes: 512 };

test("on cgroup v2 the sandbox's cgroup lies beside ours, with the controllers that were delegated", () => {
  const w = world();
  w.write('app.slice/cgroup.subtree_control', 'cpu pids\n');
  w.write('app.slice/cgroup.procs', '');
  const parents = findParents(w.home, '0::/app.slice/terminal.scope\n');
  const folder = join(w.home, 'app.slice/sandy-x');
  expect(makeCgroups(parents, 'sandy-x', LIMITS)).toEqual([join(folder, 'cgroup.procs')]);
  expect(['cpu.max', 'pids.max'].map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual([
    '150000 100000',
    '512',
  ]);
  expect(rlimits(parents, LIMITS)).toEqual(['-d', '1048576']);
});

test.each([
  [
    'kernel.apparmor_restrict_unprivileged_userns',
    '1',
    /Ubuntu 24\.04/,
    /profile sandy-bwrap \/usr\/bin\/bwrap .*userns.*apparmor_parser/,
  ],
  ['kernel.unprivileged_userns_clone', '0', /denied/, /sysctl kernel\.unprivileged_userns_clone=1/],
  ['user.max_user_namespaces', '0', /denied/, /sysctl user\.max_user_namespaces=\d+/],
])('%s=%s is named with its fix', (setting, value, cause, fix) => {
  const sysctl = (name: string) => (name === setting ? value : undefined);
  const error = namespacesForbidden('/usr/bin/bwrap', 'denied', sysctl, world().home);
  expect(error).toMatchObject({ message: expect.stringMatching(cause), fix: expect.stringMatching(fix) });
});

test("Ubuntu's own profile for bubblewrap is named, and disabled before another is added", () => {
  const w = world();
  const advise = () => namespacesForbidden('/usr/bin/bwrap', 'denied', () => '1', w.home);
  w.write('bwrap-userns-restrict', '');
  expect(advise().message).toContain('bwrap-userns-restrict');
  expect(advise().fix).toMatch(/apparmor_parser -R \S+\/bwrap-userns-restrict && echo .*sandy-bwrap/);
  w.write('disable/bwrap-userns-restrict', '');
  expect(advise().fix).not.toContain('bwrap-userns-restrict');
});

test.each([
  ['Unable to apply mount flags: remount /newroot/mnt: Invalid argument', 2, 3, true],
  ['Unable to apply mount flags: remount /newroot/mnt: No such file or directory', 99, 5, false],
  ['No permissions to create a new namespace', 2, 1, false],
])('the probe tries again only after a mount has gone: %s', async (complaint, failures, tries, works) => {
  const w = world();
  const log = join(w.home, 'tries');
  const script = `#!/bin/sh\necho >>${log}\n[ $(wc -l <${log}) -gt ${failures} ] || { echo "${complaint}" >&2; exit 1; }\n`;
  for (const name of ['bwrap', 'tmux', 'script']) w.write(`bin/${name}`, script, 0o755);
  const result = await probeBubblewrap(createContext({ HOME: w.home, PATH: join(w.home, 'bin') }, undefined, w.home));
  expect([readFileSync(log, 'utf8').length, 'path' in result]).toEqual([tries, works]);
});
