import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isAlive } from '../../src/host/process-identity.ts';
import { imageLayers } from '../../src/images/layers.ts';
import { namesIn, readRecord } from '../../src/shared/files.ts';
import { poll } from '../../src/shared/waiting.ts';
import { IN_SANDBOX, sandboxDir, sandboxesDir } from '../../src/store/layout.ts';
import { SANDY, type World } from './world.ts';

/** One way to run a sandbox. */
export interface Setup {
  name: string;
  engine: 'docker' | 'podman' | 'native' | 'kubernetes';
  link?: 'stdio';
  /** For `SANDY_RUNTIME`. */
  runtime?: string;
  /** Without this, root. */
  user?: typeof USER;
}

/** A Mac's usual ids. Debian has a group 20 of its own. */
const USER = { uid: 501, gid: 20 };
const DOCKER_GROUP = 61_234;

export const DOCKER: Setup = { name: 'docker', engine: 'docker' };
export const PODMAN: Setup = { name: 'podman', engine: 'podman' };
export const NATIVE: Setup = { name: 'native', engine: 'native' };
export const ENGINES = [DOCKER, PODMAN, NATIVE];
export const NATIVE_USER: Setup = { name: 'native as a user', engine: 'native', user: USER };
export const USER_SETUPS: Setup[] = [
  { name: 'docker as a user, over stdio', engine: 'docker', link: 'stdio', user: USER },
  { name: 'rootless podman, over stdio', engine: 'podman', link: 'stdio', user: USER },
  NATIVE_USER,
];
export const SETUPS = [...ENGINES, ...USER_SETUPS];
export const GVISOR: Setup = { name: 'gVisor on docker as a user', engine: 'docker', runtime: 'runsc', user: USER };
/** Apart from `SETUPS`, since each launch is slower and several suites run on all of those. */
export const GVISOR_SETUPS: Setup[] = [
  GVISOR,
  { name: 'gVisor on rootless podman, over stdio', engine: 'podman', runtime: 'runsc', link: 'stdio', user: USER },
];
/** It takes `onCluster` too, and a task. */
export const KUBERNETES: Setup = { name: 'kubernetes', engine: 'kubernetes' };

/** Makes the world's sandy use this engine, runtime, link and user. */
export function on(setup: Setup, w: World): World {
  Object.assign(w.env, { SANDY_ENGINE: setup.engine, SANDY_LINK: setup.link });
  if (setup.runtime) w.env.SANDY_RUNTIME = setup.runtime;
  if (setup.engine === 'native') {
    // The lab's own SANDY_RUNTIME is for the tests on Docker and Podman.
    w.env.SANDY_RUNTIME = undefined;
    shareInstalls(w.sandyHome);
  }
  if (setup.user) becomeUser(setup, w);
  return w;
}

/** Gives a SANDY_HOME the agents that the lab installed while it still had a network. */
export function shareInstalls(sandyHome: string): void {
  mkdirSync(sandyHome, { recursive: true });
  if (!existsSync(join(sandyHome, 'agents')))
    symlinkSync(process.env.SANDY_LAB_AGENTS ?? '', join(sandyHome, 'agents'));
}

/** sandy exits once its container is empty, and the engine's client may still be removing that. */
export async function removalsDone(w: World): Promise<void> {
  for (const id of namesIn(sandboxesDir(w.sandyHome))) {
    const remover = readRecord(join(sandboxDir(w.sandyHome, id), IN_SANDBOX.containerRemover));
    if (remover) await poll({ timeoutMs: 10_000, everyMs: 5 }, () => !isAlive(remover));
  }
}

/** What a finished run must not leave: containers, pods, processes, locks, sockets and temporary files. */
export async function leftovers(w: World): Promise<string[]> {
  const list = (folder: string) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);
  await removalsDone(w);
  const engine = w.env.SANDY_ENGINE ?? 'docker';
  const names = list(join(w.sandyHome, 'sandboxes')).map((path) => `sandy-${path.split('/').at(-1)}`);
  const livePods = '{{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}';
  const pods =
    engine === 'kubernetes' ? (await w.run(['kubectl', 'get', 'pods', `--template=${livePods}`])).stdout : '';
  const containers = ['native', 'kubernetes'].includes(engine)
    ? ''
    : (await w.run([engine, 'ps', '--all', '--format', '{{.Names}}'])).stdout;
  return [
    ...containers.split('\n').filter((name) => names.includes(name)),
    ...pods.split(' ').filter(Boolean),
    ...processesMentioning(join(w.sandyHome, 'mounts')),
    ...list(join(w.sandyHome, 'sandboxes')).filter((path) => path.includes('.lock')),
    ...list(join(w.sandyHome, 'run')),
    ...list(join(w.sandyHome, 'mounts')),
    ...list(w.env.TMPDIR ?? ''),
  ];
}

function processesMentioning(text: string): string[] {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const commandLine = readFileSync(`/proc/${pid}/cmdline`, 'utf8');
      return commandLine.includes(text) ? [`process ${pid}: ${commandLine.slice(0, 80)}`] : [];
    } catch {
      return []; // not a process, or it has just ended
    }
  });
}

function becomeUser({ engine }: Setup, w: World): void {
  const { uid, gid } = USER;
  const dist = join(w.root, 'dist');
  cpSync(dirname(SANDY[1] ?? ''), dist, { recursive: true });
  chownSync(w.env.DOCKER_HOST?.replace('unix://', '') ?? '', 0, DOCKER_GROUP);
  const prefix = [
    ...(engine === 'podman' ? rootlessAccount(w) : []),
    ...['setpriv', '--reuid', String(uid), '--regid', String(gid), '--groups', String(DOCKER_GROUP)],
  ];
  const asUser = (argv: readonly string[]) => {
    // Sockets and drafts come and go under a live sandbox, so a file may be gone before its turn.
    execFileSync('sh', ['-c', 'chown -fhR "$1" "$2" || true', 'sh', `${uid}:${gid}`, w.root]);
    return [...prefix, ...argv.map((word) => (word === SANDY[1] ? join(dist, 'sandy.cjs') : word))];
  };
  const { spawnProgram, terminalProgram } = w;
  w.spawnProgram = (argv, options) => spawnProgram(asUser(argv), options);
  w.terminalProgram = (argv, options) => terminalProgram(asUser(argv), options);
  w.git = (cwd, ...args) => {
    const [program = '', ...rest] = asUser([
      'git',
      '-c',
      'user.name=Test',
      '-c',
      'user.email=test@example.com',
      ...args,
    ]);
    return execFileSync(program, rest, { cwd, env: w.env, encoding: 'utf8', stdio: 'pipe' }).trim();
  };
  if (engine === 'podman') copyImageToUser(w, asUser);
}

/** Rootless Podman needs an account with subordinate ids. It exists only in the command's own mount namespace. */
function rootlessAccount(w: World): string[] {
  const lab = process.env.SANDY_LAB ?? '';
  const [storage, runtime] = [join(dirname(lab), 'podman-rootless'), join(lab, 'xdg')];
  for (const folder of [storage, runtime]) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    chownSync(folder, USER.uid, USER.gid);
  }
  // Another test file may be reading these.
  const writeOnce = (path: string, content: string) => (existsSync(path) ? path : w.write(path, content));
  writeOnce(join(lab, 'etc/passwd'), `root:x:0:0::/root:/bin/sh\nlab:x:${USER.uid}:${USER.gid}::${runtime}:/bin/sh\n`);
  writeOnce(join(lab, 'etc/subids'), 'lab:700000:65536\n');
  const settings = `[storage]\ndriver = "overlay"\ngraphroot = "${storage}"\nrootless_storage_path = "${storage}"\nrunroot = "${runtime}/storage"\n`;
  Object.assign(w.env, {
    XDG_RUNTIME_DIR: runtime,
    CONTAINERS_STORAGE_CONF: writeOnce(join(lab, 'etc/storage.conf'), settings),
  });
  chmodSync(join(lab, 'etc'), 0o755);
  const bind =
    'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/subids" /etc/subuid && mount --bind "$0/subids" /etc/subgid';
  return ['unshare', '--mount', 'sh', '-c', `${bind} && exec "$@"`, join(lab, 'etc')];
}

function copyImageToUser(w: World, asUser: (argv: string[]) => string[]): void {
  const plan = execFileSync(SANDY[0] ?? '', [SANDY[1] ?? '', '--print-plan'], {
    env: w.env,
    cwd: w.env.TMPDIR,
    stdio: 'pipe',
  });
  const image = imageLayers(JSON.parse(String(plan)).image).at(-1)?.tag ?? '';
  const copy = '"$@" image exists "$0" || CONTAINERS_STORAGE_CONF=$ROOTFUL podman save -q "$0" | "$@" load -q';
  const env = { ...w.env, ROOTFUL: process.env.CONTAINERS_STORAGE_CONF };
  const lock = join(process.env.SANDY_LAB ?? '', 'podman-rootless.lock');
  execFileSync('flock', ['--close', lock, 'sh', '-c', copy, image, ...asUser(['podman'])], {
    env,
    cwd: '/',
    stdio: 'pipe',
  });
}

/** A script that burns CPU time until its cgroup has been throttled, and fails if that never happens. */
export const UNTIL_THROTTLED = `for n in $(seq 100); do timeout 0.3 sh -c 'while :; do :; done'
  cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat 2>/dev/null | grep -q "^nr_throttled [1-9]" && exit; done; exit 1`;
