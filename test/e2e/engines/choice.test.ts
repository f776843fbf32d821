import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../../src/shared/run.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { bashSandbox } from '../../lab/bash-home.ts';
import { leftovers, on, SANDY, SETUPS, shareInstalls, type World, world } from '../../lab/index.ts';

const DEAD_DOCKER = { DOCKER_HOST: 'unix:///nonexistent/docker.sock' };

/** A search path with only these programs. */
function pathWith(w: World, ...programs: string[]) {
  const folder = join(w.root, `bin-${programs.join('-')}`);
  mkdirSync(folder);
  for (const name of programs) symlinkSync(findProgram(name, w.env.PATH) ?? '', join(folder, name));
  return { PATH: folder };
}

test('auto passes over a Docker client with no engine, and a sandbox then keeps its engine', async () => {
  const w = world();
  shareInstalls(w.sandyHome);
  const engineOf = async (name: string, env = {}) => {
    const cwd = w.workspace(name);
    expect(await w.sandy(['--exec', 'true'], { cwd, env })).toMatchObject({ code: 0 });
    return readFileSync(join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, '.sandy_engine'), 'utf8').trim();
  };
  expect(await engineOf('a')).toBe('docker');
  expect(await engineOf('b', DEAD_DOCKER)).toBe('podman');
  expect(await engineOf('c', { ...DEAD_DOCKER, ...pathWith(w, 'docker', 'bwrap') })).toBe('native');
  expect(await engineOf('c')).toBe('native');

  const down = await w.sandy(['--exec', 'touch', 'ran'], { cwd: join(w.home, 'a'), env: DEAD_DOCKER });
  expect(down.code).toBe(1);
  expect(down.stderr).toMatch(/Docker is installed but the daemon isn't responding[\s\S]*SANDY_ENGINE=native/);
  expect(await engineOf('a')).toBe('docker');
  expect(await engineOf('a', { ...DEAD_DOCKER, SANDY_ENGINE: 'native' })).toBe('native');
});

test('a first launch whose image cannot be had names an engine that works', async () => {
  // Podman pulls from inside the lab's network, where no registry answers.
  const w = world({ env: { ...DEAD_DOCKER, SANDY_ENGINE: undefined, SANDY_BASE_IMAGE: 'images.example.com/node:24' } });
  shareInstalls(w.sandyHome);
  const cwd = w.workspace('app');
  const failed = await w.sandy(['--exec', 'true'], { cwd });
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('Building the base image failed') });
  const advised = /set SANDY_ENGINE=(\w+): that engine works here/.exec(failed.stderr)?.[1];
  expect(advised).toBe('native');
  expect(await w.sandy(['--exec', 'true'], { cwd, env: { SANDY_ENGINE: advised } })).toMatchObject({ code: 0 });
});

test('a move to another engine is announced only when it is made', async () => {
  const w = world({ env: { SANDY_ENGINE: 'native' } });
  shareInstalls(w.sandyHome);
  const cwd = w.workspace('app');
  const record = () => readFileSync(join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, '.sandy_engine'), 'utf8');
  const launch = (env = {}) => w.sandy(['--exec', 'true'], { cwd, env });
  expect(await launch()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('moves') });

  const failed = await launch({ ...DEAD_DOCKER, SANDY_ENGINE: 'docker' });
  expect(failed).toMatchObject({ code: 1, stderr: expect.not.stringContaining('moves') });
  expect(record()).toBe('native\n');

  const moved = await launch({ SANDY_ENGINE: 'docker' });
  expect(moved).toMatchObject({ code: 0, stderr: expect.stringContaining('moves this sandbox from native to docker') });
  expect(record()).toBe('docker\n');
});

test('with no engine at all, each is named with its fix, and the installed CLI installs nothing', async () => {
  const w = world();
  const env = pathWith(w);
  w.write(join(env.PATH, 'apt-get'), `#!/bin/sh\necho "$@" >>${w.root}/apt.log\n`, 0o755);
  const { code, stderr } = await w.sandy(['--exec', 'true'], { cwd: w.workspace('app'), env });
  expect(code).toBe(1);
  expect(stderr).toMatch(/Docker is not installed[\s\S]*Podman is not installed[\s\S]*apt-get install -y bubblewrap/);
  expect(() => readFileSync(join(w.root, 'apt.log'))).toThrow('ENOENT');
});

test('a clone offers bubblewrap: it asks on a terminal, and with none installs it as root', async () => {
  const w = world({ env: { SANDY_FROM_CLONE: '1' } });
  shareInstalls(w.sandyHome);
  const cwd = w.workspace('app');
  const env = pathWith(w);
  const install = `[ "$*" = "install -y bubblewrap" ] && /bin/ln -s ${findProgram('bwrap', w.env.PATH)} ${env.PATH}/bwrap`;
  w.write(join(env.PATH, 'apt-get'), `#!/bin/sh\n${install}\n`, 0o755);

  const declined = w.terminalProgram(['env', `PATH=${env.PATH}`, ...SANDY, '--exec', 'true'], { cwd });
  await declined.waitFor(/Install them now\?/);
  declined.type('n\r');
  expect(await declined.exited()).toBe(1);
  expect(findProgram('bwrap', env.PATH)).toBeUndefined();

  const unattended = await w.sandy(['--exec', 'echo', 'inside'], { cwd, env });
  expect(unattended).toMatchObject({
    code: 0,
    stdout: 'inside\n',
    stderr: expect.stringContaining('install -y bubblewrap'),
  });
});

test('an engine that cannot see the workspace is refused in plain words', async () => {
  const w = world();
  const cwd = w.workspace('app');
  // The engine runs outside this mount namespace, so to it the workspace is as absent as on another machine.
  const hidden = 'mount -t tmpfs none "$PWD" && mkdir "$PWD/here" && cd "$PWD/here" && exec "$@"';
  const { code, stderr } = await w.run(['unshare', '--mount', 'sh', '-c', hidden, 'sh', ...SANDY, '--exec', 'true'], {
    cwd,
  });
  expect(code).toBe(1);
  expect(stderr).toMatch(/Docker cannot see .*app\/here, so it runs on another machine/);
  expect(await leftovers(w)).toEqual([]);
});

test.each(SETUPS.filter(({ name }) => !name.startsWith('rootless')))(
  'any legal HOME and SANDY_HOME work on $name',
  async (setup) => {
    const w = world();
    const odd = `a:b, "c" $d;\n'é\\ ${'y'.repeat(150)}`;
    Object.assign(w, { sandyHome: join(w.root, odd, odd, 'state') });
    const cwd = w.workspace(join(odd, odd, '-app'));
    Object.assign(w.env, { HOME: join(w.home, odd), SANDY_HOME: w.sandyHome });
    const result = await on(setup, w).sandy(['--exec', 'sh', '-c', 'touch made ../beside && pwd'], { cwd });
    expect(result).toMatchObject({ code: 0, stdout: `/home/claude/${odd}/-app\n` });
    expect(await leftovers(w)).toEqual([]);
  },
);

test('the doctor reports each engine with its limits, and fails on a bad setting', async () => {
  const w = world();
  const cwd = w.workspace('app');
  const examine = async (env = {}) => {
    const { code, stdout } = await w.sandy(['--doctor', '--json'], { cwd, env });
    return { code, ...Object.fromEntries(JSON.parse(stdout).checks.map((check) => [check.name, check])) };
  };
  expect(await examine()).toMatchObject({
    code: 0,
    docker: { status: 'ok' },
    podman: { status: 'ok' },
    native: { status: 'ok', detail: expect.stringContaining('memory: cgroup') },
    'credentials:claude': { status: 'ok' },
  });
  expect(await examine({ ...pathWith(w, 'docker'), ...DEAD_DOCKER, ANTHROPIC_API_KEY: undefined })).toMatchObject({
    code: 1,
    engine: { status: 'fail' },
    docker: { fix: expect.stringContaining('systemctl start docker') },
    git: { status: 'warn' },
    'credentials:claude': { status: 'warn', fix: expect.stringContaining('claude setup-token') },
  });
  expect(await examine({ SANDY_MEM: 'lots' })).toMatchObject({
    code: 1,
    config: { fix: expect.stringContaining('8g') },
  });
  expect(() => readFileSync(w.sandyHome)).toThrow('ENOENT');

  // It judges the engine that a launch would take, by the setting or by the sandbox's record.
  expect((await examine({ SANDY_ENGINE: 'native' })).engine.detail).toContain('would use native');
  expect((await examine(DEAD_DOCKER)).code).toBe(0);
  const stuck = {
    code: 1,
    engine: { detail: expect.stringContaining('needs docker'), fix: expect.stringContaining('SANDY_ENGINE=') },
  };
  expect(await examine({ ...DEAD_DOCKER, SANDY_ENGINE: 'docker' })).toMatchObject(stuck);
  bashSandbox(w, cwd);
  expect(await examine({ ...DEAD_DOCKER, SANDY_ENGINE: undefined })).toMatchObject(stuck);
});
