// SANDY_RUNTIME: a sandbox gets the runtime that was asked for, or nothing runs.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, leftovers, liveSandbox, NATIVE, on, PODMAN, type World, world } from '../../lab/index.ts';

const DAEMON_JSON =
  /daemon\.json[\s\S]*"runtimeArgs":\["--network=none","--directfs=false","--host-uds=open","--oci-seccomp"\]/;
const ON_GVISOR = ['--exec', 'test', '-e', '/proc/sentry-meminfo'];

async function doctor(w: World, cwd: string, SANDY_RUNTIME?: string) {
  const { code, stdout } = await w.sandy(['--doctor', '--json'], { cwd, env: { SANDY_RUNTIME } });
  return { code, ...JSON.parse(stdout).checks.find(({ name }) => name === 'runtime') };
}

test.for([
  { setup: DOCKER, runtime: 'absent', says: /Docker has no such runtime: it has .*runc/ },
  { setup: DOCKER, runtime: 'runsc-absent', says: DAEMON_JSON },
  { setup: PODMAN, runtime: 'runsc-absent', says: /containers\.conf[\s\S]*"runsc-absent" = \[/ },
  { setup: NATIVE, runtime: 'runsc', says: /native engine, which has no OCI runtimes/ },
  { setup: DOCKER, runtime: 'runsc-impostor', says: /the sandbox's kernel is not gVisor/ },
  { setup: PODMAN, runtime: 'runsc-impostor', says: /so it is not gVisor/ },
  { setup: DOCKER, runtime: 'kata-impostor', says: /no virtual machine of its own/ },
  { setup: DOCKER, runtime: 'unmarked', says: /kernel is gVisor[\s\S]*a name that contains runsc/ },
  { setup: DOCKER, runtime: 'runsc-bare', says: DAEMON_JSON },
  { setup: DOCKER, runtime: 'runsc-wrapped', says: /could empty a file[\s\S]*--directfs=false/ },
  { setup: DOCKER, runtime: 'runsc-cached', says: /--file-access-mounts=exclusive, so/ },
  { setup: DOCKER, runtime: 'runsc-minimal', env: { SANDY_LINK: 'socket' }, says: /without --host-uds=open/ },
  { setup: DOCKER, runtime: 'runsc', env: { SANDY_EGRESS_NO_ISOLATION: '1' }, says: /no real network/ },
])('$runtime on $setup.name is refused before anything runs: $says', async ({ setup, runtime, env, says }) => {
  const w = on(setup, world());
  const cwd = w.workspace('app');
  const refused = await w.sandy(['--exec', 'touch', 'ran'], { cwd, env: { SANDY_RUNTIME: runtime, ...env } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(says) });
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
  expect(await leftovers(w)).toEqual([]);
});

test('with Docker and Podman down, auto refuses the native engine that it would otherwise take', async () => {
  const down = { DOCKER_HOST: 'unix:///nonexistent/docker.sock', CONTAINER_HOST: 'unix:///nonexistent/podman.sock' };
  const w = on(NATIVE, world({ env: down }));
  w.env.SANDY_ENGINE = 'auto';
  const cwd = w.workspace('app');
  const refused = await w.sandy(['--exec', 'touch', 'ran'], { cwd, env: { SANDY_RUNTIME: 'runsc' } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('would use the native engine') });
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
  expect(await w.sandy(['--exec', 'touch', 'ran'], { cwd })).toMatchObject({ code: 0 });
});

test('a runsc with only the flags that it must have works over stdio, and the lack of seccomp is said once', async () => {
  const w = on(DOCKER, world({ env: { SANDY_RUNTIME: 'runsc-minimal' } }));
  const cwd = w.workspace('app');
  expect(await w.sandy(ON_GVISOR, { cwd })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('--oci-seccomp'),
  });
  expect(await w.sandy(ON_GVISOR, { cwd })).toMatchObject({ code: 0, stderr: '' });
});

test("the host's runtime holds against a workspace's, and when the host's config is lost", async () => {
  const w = on(DOCKER, world({ env: { SANDY_RUNTIME: undefined } }));
  const cwd = w.workspace('app', { files: { '.sandy/config': 'SANDY_RUNTIME=runc\n' } });
  w.write('.sandy/config', 'SANDY_RUNTIME=runsc\n');
  const ignored = expect.stringContaining('are ignored: SANDY_RUNTIME');
  expect(await w.sandy(ON_GVISOR, { cwd })).toMatchObject({ code: 0, stderr: ignored });
  w.write('.sandy/config', '');
  expect(await w.sandy(ON_GVISOR, { cwd })).toMatchObject({ code: 0 });
});

test('a command that asks for gVisor does not join a sandbox on runc', async () => {
  const w = on(DOCKER, world({ env: { SANDY_RUNTIME: undefined } }));
  const box = await liveSandbox(w, w.workspace('app'), { env: { SANDY_RUNTIME: 'runc' } });
  const touch = (env = {}) => w.sandy(['--exec', 'touch', 'ran'], { cwd: box.cwd, env });
  const refusal = { code: 1, stderr: expect.stringMatching(/SANDY_RUNTIME is runsc, but .* is running with runc/) };
  expect(await touch({ SANDY_RUNTIME: 'runsc' })).toMatchObject(refusal);
  w.write('.sandy/config', 'SANDY_RUNTIME=runsc\n');
  expect(await touch()).toMatchObject(refusal);
  expect(existsSync(join(box.cwd, 'ran'))).toBe(false);
  expect(await touch({ SANDY_RUNTIME: 'runc' })).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining('SANDY_RUNTIME'),
  });
  expect(existsSync(join(box.cwd, 'ran'))).toBe(true);
});

test('the doctor gives the set-up, and says what a registration lacks', async () => {
  const w = on(DOCKER, world());
  const cwd = w.workspace('app');
  const setUp = expect.stringMatching(DAEMON_JSON);
  expect(await doctor(w, cwd, 'runsc-absent')).toMatchObject({ code: 1, status: 'fail', fix: setUp });
  const lacking = await doctor(w, cwd, 'runsc-minimal');
  expect(lacking).toMatchObject({ code: 0, status: 'warn', fix: setUp });
  expect(lacking.fix.match(/(?<=Without )\S+/g)).toEqual(['--host-uds=open', '--oci-seccomp']);
  expect(await doctor(w, cwd, 'runsc')).toMatchObject({
    code: 0,
    status: 'ok',
    detail: expect.stringContaining('gvisor/runsc'),
  });
});
