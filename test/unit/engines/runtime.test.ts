import { expect, test } from 'vitest';
import { explainRunscFailure, processLimitFlags, runscFlag } from '../../../src/engines/container/gvisor.ts';
import { reachesHostSockets } from '../../../src/engines/container/oci-runtime.ts';
import { judgeRuntime } from '../../../src/guest/runtime-check.ts';

const HOST = { isGvisor: false, bootId: 'host', mounts: 'overlay / overlay ro 0 0\n' };
const MACHINE = { ...HOST, bootId: 'its own' };
const GVISOR = { isGvisor: true, bootId: 'made up', mounts: 'none /w/a,directfs 9p rw,trans=fd 0 0\n' };

test.each([
  ['runsc', GVISOR, 'fits'],
  ['io.containerd.runsc.v1', GVISOR, 'fits'],
  ['gVisor', HOST, 'other-kernel'],
  ['runsc', MACHINE, 'other-kernel'],
  ['runsc', { ...GVISOR, mounts: 'none /w 9p rw,trans=fd,directfs 0 0\n' }, 'directfs'],
  ['io.containerd.kata.v2', MACHINE, 'fits'],
  ['kata', HOST, 'other-kernel'],
  ['kata', GVISOR, 'other-kernel'],
  ['kata', { ...HOST, bootId: undefined }, 'other-kernel'],
  ['crun', HOST, 'fits'],
  ['runc', MACHINE, 'fits'],
  ['runc', GVISOR, 'other-kernel'],
])('%s on the kernel %j: %s', (name, kernel, verdict) => {
  expect(judgeRuntime({ name, hostBootId: 'host' }, kernel)).toBe(verdict);
});

test.each([
  [['--directfs=false'], 'false'],
  [['-directfs=false', '--debug'], 'false'],
  [['--directfs=false', '--directfs'], 'true'],
  [['--directfs', '--debug'], 'true'],
  [['--directfs-other=false'], undefined],
])("among runsc's arguments %j, directfs is %s", (args, value) => {
  expect(runscFlag(args, 'directfs')).toBe(value);
});

test.each([
  ['crun', [], true],
  ['runsc', ['--host-uds', 'all'], true],
  ['runsc', ['--host-uds=create'], false],
  ['kata', [], false],
  ['sysbox-runc', [], false],
])('whether the link of %s with %j can be a socket: %s', (name, args, expected) => {
  expect(reachesHostSockets({ name, path: name, args, runFlags: [] })).toBe(expected);
});

test("the host's limit on gVisor's threads is one that a cgroup takes", () => {
  expect(processLimitFlags(4_000_000, true)).toEqual(['--ulimit', 'nproc=4000000:4000000', '--pids-limit', '4194304']);
  expect(processLimitFlags(64, false)).toEqual(['--ulimit', 'nproc=64:64']);
});

test.each([
  [
    'starting container: setting up network: cannot run with network enabled in root network namespace',
    /--network=none/,
  ],
  ['flag provided but not defined: -directfs', /too old/],
  ["crun: unrecognized option '--network=none'", /not gVisor/],
])('a failed start is explained: %s', (said, cause) => {
  expect(explainRunscFailure('runsc', said)).toMatch(cause);
});
