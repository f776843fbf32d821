import { existsSync } from 'node:fs';
import { asObject, parseObject } from '../../shared/json.ts';
import { runtimeKind } from '../../shared/oci-runtime.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { INSTALL_RUNSC, RUNSC_FLAGS } from './gvisor.ts';
import type { ContainerRuntime } from './runtime.ts';

export const podman: ContainerRuntime = {
  program: 'podman',
  title: 'Podman',
  startHint: PLATFORM.runsLinuxPrograms
    ? 'Check that `podman info` works for your user.'
    : 'Start it with `podman machine start`.',

  endpoint: ({ env }) => JSON.stringify([env.CONTAINER_HOST, env.CONTAINER_CONNECTION, env.CONTAINERS_STORAGE_CONF]),

  async probe(client) {
    const answer = await client.run(['info', '--format', 'json'], 20_000);
    const host = asObject(parseObject(answer.stdout)?.host);
    if (answer.status !== 0 || !host.cpus) return answer.stderr.trim() || 'it gave no answer';
    const security = asObject(host.security);
    const rootless = security.rootless === true;
    // An ordinary user gets only the controllers that were delegated, and on cgroup v1 none.
    const delegated =
      host.cgroupVersion === 'v2' && Array.isArray(host.cgroupControllers) ? host.cgroupControllers : [];
    const controls = (name: string): boolean => !rootless || delegated.includes(name);
    return {
      cpus: Number(host.cpus),
      memoryBytes: Number(host.memTotal),
      rootless,
      sharesKernel: host.serviceIsRemote !== true,
      // Podman does not list its devices. The toolkit describes them in one of these files.
      offersGpus: ['/etc/cdi', '/var/run/cdi'].some((folder) =>
        ['yaml', 'json'].some((type) => existsSync(`${folder}/nvidia.${type}`)),
      ),
      selinux: security.selinuxEnabled === true,
      enforces: { cpus: controls('cpu'), memory: controls('memory'), processes: controls('pids') },
    };
  },

  identity({ user: { uid, gid } }, { rootless }) {
    return { flags: ['--user', `${uid}:${gid}`, ...(rootless ? ['--userns', 'keep-id'] : [])], uid, gid };
  },

  // For `keep-id`, rootless Podman makes a copy of the image in which every file has another owner.
  slowFirstRun: ({ rootless }) => (rootless ? ['--userns', 'keep-id'] : undefined),

  async findOciRuntime(client, name, { rootless }) {
    const answer = await client.run(['--runtime', name, 'info', '--format', '{{json .Host.OCIRuntime}}'], 20_000);
    const path = parseObject(answer.stdout)?.path;
    if (answer.status !== 0 || !path) return answer.stderr.trim().split('\n').at(-1) || 'it gave no answer.';
    // Unlike Docker, Podman takes a runtime's flags from whoever starts the container.
    // runsc cannot make a cgroup as an ordinary user, and fails unless it is told not to try.
    const args = runtimeKind(name) === 'gvisor' ? [...RUNSC_FLAGS, ...(rootless ? ['--ignore-cgroups'] : [])] : [];
    const runFlags = ['--runtime', name, ...args.flatMap((arg) => ['--runtime-flag', arg.slice(2)])];
    return { name, path: String(path), args, runFlags };
  },

  gvisorSetUp: (name) =>
    [
      INSTALL_RUNSC,
      'Add this to /etc/containers/containers.conf, with the path of your runsc. sandy passes the flags itself.',
      '[engine.runtimes]',
      `${JSON.stringify(name)} = ["/usr/bin/runsc"]`,
    ].join('\n'),

  gpuFlags: (devices) => devices.split(',').flatMap((id) => ['--device', `nvidia.com/gpu=${id}`]),
  // `U` gives it to the container's user.
  tmpfsOwner: () => 'U,notmpcopyup',
  runFlags: ['--read-only-tmpfs=false', '--passwd=false', '--http-proxy=false'],
  forceRemove: ['rm', '--force', '--time', '0'],
};
