// Engines and tools as other people's machines have them.
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withFaulty } from '../../lab/faulty-engine.ts';
import { NATIVE, on, SANDY, USER_SETUPS, until, world } from '../../lab/index.ts';
import { toolPrefix } from '../../lab/tools.ts';

/** Runs sandy on a system whose /usr/bin lacks `program`. */
const without = (program: string) => [
  ...['unshare', '--mount', 'sh', '-c', 'mount --bind /dev/null "$0" && exec "$@"', `/usr/bin/${program}`],
  ...SANDY,
];

test("Docker's client on Podman's socket is passed over for Podman's own", async () => {
  const w = world({ env: { SANDY_ENGINE: undefined } });
  const socket = join(w.root, 'podman.sock');
  w.spawnProgram(['podman', 'system', 'service', '--time', '0', `unix://${socket}`]);
  await until(() => existsSync(socket));
  w.env.DOCKER_HOST = `unix://${socket}`;
  const cwd = w.workspace('app');

  expect(await w.sandy(['--exec', 'true'], { cwd, env: { SANDY_ENGINE: 'docker' } })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/leads to Podman[\s\S]*SANDY_ENGINE=podman/),
  });
  expect(await w.sandy(['--exec', 'printenv', 'container'], { cwd })).toMatchObject({ code: 0, stdout: 'podman\n' });
});

test("rootless Podman's slow first use of an image comes before the start's time limit, and is explained", {
  timeout: 300_000,
}, async () => {
  const w = on(USER_SETUPS[1], world());
  const cwd = w.workspace('app');
  const log = w.write('runs', '');
  const slowAtFirst = `case "$*" in run*keep-id*) [ -s ${log} ] || sleep 3; echo "$*" >>${log} ;; esac`;
  const env = withFaulty(w, 'podman', slowAtFirst);
  const launch = () => w.sandy(['--exec', 'true'], { cwd, env });
  expect(await launch()).toMatchObject({ code: 0, stderr: expect.stringContaining('copying the image') });
  expect(await launch()).toMatchObject({ code: 0, stderr: '' });
  expect(readFileSync(log, 'utf8').match(/(?<=--entrypoint )\S+/g)).toEqual([
    'true',
    '/opt/sandy/keeper',
    '/opt/sandy/keeper',
  ]);
});

test('a tmux 3.2 that is only on PATH shows the agent, with no complaint about its settings', async () => {
  const w = on(NATIVE, world());
  const PATH = `${toolPrefix('tmux-3.2')}/bin:${w.env.PATH}`;
  const cwd = w.workspace('app');
  const terminal = w.terminalProgram(['env', `PATH=${PATH}`, ...without('tmux')], { cwd });
  await terminal.waitFor(/bypass permissions on/, 60_000);
  const reread = 'tmux -V; tmux source-file /opt/sandy/tmux.conf 2>&1';
  expect(await w.sandy(['--exec', 'sh', '-c', reread], { cwd })).toMatchObject({ code: 0, stdout: 'tmux 3.2a\n' });
});

test('a system with no /bin/bash is told so, and not that bash is missing', async () => {
  const w = on(NATIVE, world());
  copyFileSync('/usr/bin/bash', w.write('profile/bin/bash', ''));
  const env = { PATH: `${w.home}/profile/bin:${w.env.PATH}` };
  const refused = await w.run([...without('bash'), '--exec', 'true'], { cwd: w.workspace('app'), env });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/no \/bin\/bash, as on NixOS/) });
  expect(refused.stderr).not.toContain('install');
});
