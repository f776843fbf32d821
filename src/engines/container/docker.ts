import { statSync } from 'node:fs';
import { release } from 'node:os';
import { join, resolve } from 'node:path';
import { SandyError } from '../../shared/errors.ts';
import { asObject, parseObject } from '../../shared/json.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { INSTALL_RUNSC, RUNSC_FLAGS } from './gvisor.ts';
import type { ContainerRuntime } from './runtime.ts';

const VIRTUAL_MACHINES = /Docker Desktop|OrbStack|Rancher Desktop/i;

const PROXY_VARIABLES = ['http_proxy', 'https_proxy', 'ftp_proxy', 'all_proxy', 'no_proxy'];

export const docker: ContainerRuntime = {
  program: 'docker',
  title: 'Docker',
  startHint: PLATFORM.runsLinuxPrograms
    ? 'Start it with `sudo systemctl start docker`, and check that `docker info` works for your user.'
    : 'Start Docker Desktop, OrbStack or Colima.',

  endpoint({ env, userHome }) {
    // `docker context use` rewrites this file.
    const settings = statSync(resolve('/', env.DOCKER_CONFIG || join(userHome, '.docker'), 'config.json'), {
      throwIfNoEntry: false,
    });
    return JSON.stringify([env.DOCKER_HOST, env.DOCKER_CONTEXT, settings?.mtimeMs]);
  },

  async probe(client) {
    const [answer, version, address] = await Promise.all([
      client.run(['info', '--format', '{{json .}}'], 15_000),
      client.run(['version'], 15_000),
      client.context.env.DOCKER_HOST ||
        client
          .run(['context', 'inspect', '--format', '{{.Endpoints.docker.Host}}'])
          .then(({ stdout }) => stdout.trim()),
    ]);
    // Podman's imitation of the API refuses Docker's options for a tmpfs, and lacks `keep-id`.
    if (version.stdout.includes('Podman Engine')) {
      return new SandyError(
        'engine_unavailable',
        'The docker command leads to Podman here.',
        'sandy drives Podman through its own command: install podman, and set SANDY_ENGINE=podman.',
      );
    }
    const info = parseObject(answer.stdout);
    if (!info?.ServerVersion) return String(info?.ServerErrors ?? (answer.stderr.trim() || 'it gave no answer'));
    const security = String(info.SecurityOptions);
    if (String(info.DockerRootDir).startsWith('/var/snap/') && security.includes('name=apparmor')) {
      return new SandyError(
        'engine_unavailable',
        'Docker is installed as a snap, whose AppArmor profile lets no container start with no-new-privileges.',
        "Install Docker from your distribution's packages or Docker's own, or set SANDY_ENGINE to podman or native.",
      );
    }
    const isLocal = /^(unix:|npipe:|tcp:\/\/(localhost|127\.[\d.]+|\[::1\])[:/]|$)/.test(address);
    return {
      cpus: Number(info.NCPU),
      memoryBytes: Number(info.MemTotal),
      rootless: security.includes('name=rootless'),
      sharesKernel: isLocal && info.KernelVersion === release() && !VIRTUAL_MACHINES.test(String(info.OperatingSystem)),
      offersGpus: /nvidia/i.test(JSON.stringify([info.Runtimes, info.DiscoveredDevices])),
      selinux: security.includes('name=selinux'),
      enforces: {
        cpus: info.CpuCfsQuota === true,
        memory: info.MemoryLimit === true,
        processes: info.PidsLimit === true,
      },
    };
  },

  identity({ user }, { rootless }) {
    // A rootless engine maps its root, and only its root, to the host user. `--userns host` undoes `userns-remap`.
    const { uid, gid } = rootless ? { uid: 0, gid: 0 } : user;
    return { flags: ['--user', `${uid}:${gid}`, '--userns', 'host'], uid, gid };
  },

  async findOciRuntime(client, name) {
    const answer = await client.run(['info', '--format', '{{json .Runtimes}}'], 15_000);
    const registered = parseObject(answer.stdout) ?? {};
    if (!Object.hasOwn(registered, name)) return `it has ${Object.keys(registered).join(', ') || 'none'}.`;
    const { path, runtimeType, runtimeArgs } = asObject(registered[name]);
    const args = Array.isArray(runtimeArgs) ? runtimeArgs.map(String) : [];
    return { name, path: String(path || runtimeType || name), args, runFlags: ['--runtime', name] };
  },

  gvisorSetUp: (name) =>
    [
      INSTALL_RUNSC,
      'Add this to /etc/docker/daemon.json, with the path of your runsc, then run `sudo systemctl reload docker`:',
      JSON.stringify({ runtimes: { [name]: { path: '/usr/bin/runsc', runtimeArgs: RUNSC_FLAGS } } }),
    ].join('\n'),

  // The value is CSV, so a list of ids needs quotes of its own.
  gpuFlags: (devices) => ['--gpus', devices === 'all' ? devices : `"device=${devices}"`],
  tmpfsOwner: (uid, gid) => `uid=${uid},gid=${gid}`,
  // The client would pass on the proxies of its own settings, passwords and all.
  runFlags: PROXY_VARIABLES.flatMap((name) => ['--env', `${name}=`, '--env', `${name.toUpperCase()}=`]),
  forceRemove: ['rm', '--force'],
};
