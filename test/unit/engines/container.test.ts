import { release } from 'node:os';
import { expect, test } from 'vitest';
import { docker } from '../../../src/engines/container/docker.ts';
import { podman } from '../../../src/engines/container/podman.ts';
import { runArguments } from '../../../src/engines/container/run-arguments.ts';

const INFO = {
  ServerVersion: '28',
  NCPU: 4,
  MemTotal: 8 << 27,
  KernelVersion: release(),
  OperatingSystem: 'Debian',
  CpuCfsQuota: true,
  MemoryLimit: true,
  PidsLimit: true,
};
const PLAN = {
  home: '/h',
  sandbox: { id: 'app' },
  workspace: {},
  user: { uid: 501, gid: 20 },
  guest: { workspace: '/w', home: '/home/claude', homeAliases: [] },
  limits: { cpus: 16, memoryBytes: 2 ** 36, memoryIsDefault: true, processes: 512 },
};

function probe(info: object, DOCKER_HOST = 'unix:///docker.sock') {
  return docker.probe({
    context: { env: { DOCKER_HOST } },
    run: async () => ({ stdout: JSON.stringify({ ...INFO, ...info }) }),
  });
}

const line = (runtime, info) => runArguments(runtime, info, { plan: PLAN, image: 'image', mounts: [] }).join(' ');

test('only an engine on this kernel gets the link as a socket', async () => {
  expect((await probe({})).sharesKernel).toBe(true);
  expect((await probe({ OperatingSystem: 'Docker Desktop' })).sharesKernel).toBe(false);
  expect((await probe({ OperatingSystem: 'OrbStack' })).sharesKernel).toBe(false);
  expect((await probe({ KernelVersion: 'that of a Colima machine' })).sharesKernel).toBe(false);
  expect((await probe({}, 'ssh://elsewhere')).sharesKernel).toBe(false);
});

test('GPUs are asked for only where the engine offers them', async () => {
  const withGpu = (runtime, info, gpu) =>
    runArguments(runtime, info, { plan: { ...PLAN, gpu }, image: 'image', mounts: [] }).join(' ');
  const info = await probe({ Runtimes: { nvidia: {} } });
  expect(withGpu(docker, info, 'all')).toContain('--gpus all');
  expect(withGpu(docker, info, '0,1')).toContain('--gpus "device=0,1"');
  expect(withGpu(podman, info, '0,1')).toContain('--device nvidia.com/gpu=0 --device nvidia.com/gpu=1');
  expect(withGpu(docker, await probe({}), 'all')).not.toContain('gpu');
});

test('default limits shrink to a virtual machine', async () => {
  expect(line(docker, await probe({}))).toContain(`--cpus 4 --memory ${2 ** 31} --pids-limit 512`);
});

test("rootless Docker runs as its own root, which is the host's user, and gets no limit that it would refuse", async () => {
  const flags = line(docker, await probe({ SecurityOptions: ['name=rootless'], CpuCfsQuota: false }));
  expect(flags).toContain('--user 0:0');
  expect(flags).not.toContain('--cpus');
});

test('under SELinux the container is unlabelled, and only there', async () => {
  expect(line(podman, await probe({ SecurityOptions: ['name=selinux'] }))).toContain('--security-opt label=disable');
  expect(line(podman, await probe({}))).not.toContain('label=disable');
});

test("snap's Docker is refused where AppArmor confines it", async () => {
  const snap = { DockerRootDir: '/var/snap/docker/common/var-lib-docker' };
  const SecurityOptions = ['name=apparmor', 'name=seccomp,profile=builtin'];
  expect((await probe({ ...snap, SecurityOptions })).message).toContain('snap');
  expect(await probe(snap)).toMatchObject({ cpus: 4 });
  expect(await probe({ DockerRootDir: '/var/lib/docker', SecurityOptions })).toMatchObject({ cpus: 4 });
});
