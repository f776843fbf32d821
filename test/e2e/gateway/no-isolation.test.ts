import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { renameSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { imageLayers } from '../../../src/images/layers.ts';
import { liveSandbox, sharedWorld, until } from '../../lab/index.ts';

const w = sharedWorld({ env: { SANDY_EGRESS_NO_ISOLATION: '1', SANDY_ENGINE: 'docker' } });
const cwd = w.workspace('app');
const leftOver = async () =>
  (await w.run(['sh', '-c', 'iptables -t mangle -S; docker network ls'])).stdout.match(/sandy-\S+/gi);

// The lab's engine has no networks. This one lives in the lab's namespace, so its bridges have no way out either.
beforeAll(async () => {
  const lab = process.env.SANDY_LAB ?? '';
  const socket = `unix://${lab}/bridged.sock`;
  // The engine leaves its bridge behind, and with it a route.
  w.defer(() => spawnSync('ip', ['link', 'delete', 'docker0']));
  const engine = w.spawnProgram([
    ...['dockerd', '--config-file', join(lab, 'daemon.json'), '-H', socket, '--pidfile', join(lab, 'bridged.pid')],
    ...['--data-root', join(lab, '../docker-bridged'), '--exec-root', join(lab, 'bridged')],
  ]);
  await engine.waitFor(/API listen/);
  await w.sandy(['--build-only'], { cwd });
  const layers = imageLayers(JSON.parse((await w.sandy(['--print-plan'], { cwd })).stdout).image);
  const copy = `for image in ${layers.map(({ tag }) => tag).join(' ')}; do
    docker -H ${socket} image inspect $image >/dev/null 2>&1 || echo $image; done | xargs -r sh -c 'docker save "$@" | docker -H ${socket} load' -`;
  expect((await w.run(['sh', '-c', copy])).code).toBe(0);
  w.env.DOCKER_HOST = socket;
}, 300_000);

test('the container has a real network with the LAN and the host blocked, and the broker still works', async () => {
  const site = await w.host('site.example.com').serve((_, response) => response.end('site '));
  const printer = await w.host('printer.example.com', 'lan').serve((_, response) => response.end('printer '));
  const nas = await w.host('nas.example.com', 'lan').serve((_, response) => response.end('nas '));
  const onHost = createServer((request, response) => response.end(`host ${request.headers['x-api-key'] ?? ''}`));
  await once(onHost.listen(6300), 'listening');
  w.defer(() => onHost.close());
  const env = {
    SANDY_ALLOW_LAN_HOSTS: nas.address,
    SANDY_HOST_PORTS: '6300',
    ANTHROPIC_BASE_URL: 'http://127.0.0.1:6300',
  };
  const box = await liveSandbox(w, cwd, { env });
  const urls = [
    site.address,
    'site.example.com',
    printer.address,
    nas.address,
    '203.0.113.2:6300',
    'host.docker.internal:6300',
  ];
  const { stdout } = await box.sh(`curl -s --connect-timeout 1 ${urls.join(' ')} $ANTHROPIC_BASE_URL`);
  expect(stdout).toBe(`site site nas host host ${w.env.ANTHROPIC_API_KEY}`);
  expect(printer.connections()).toBe(0);
  expect(await leftOver()).not.toBeNull();
  await box.end();
  await until(async () => (await leftOver()) === null);
});

test('with no iptables it refuses, unless the operator accepts an open LAN', async () => {
  w.write('bin/iptables', '#!/bin/sh\necho "not permitted" >&2; exit 4\n', 0o755);
  const launch = (env = {}) =>
    w.sandy(['--exec', 'echo', 'ran'], { cwd, env: { PATH: `${w.home}/bin:${w.env.PATH}`, ...env } });
  expect(await launch()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('SANDY_ALLOW_NO_ISOLATION=1'),
  });
  expect(await leftOver()).toBeNull();
  const accepted = await launch({ SANDY_ALLOW_NO_ISOLATION: '1' });
  expect(accepted).toMatchObject({ code: 0, stdout: 'ran\n', stderr: expect.stringContaining('can reach your LAN') });
});

test('when a hidden file is exposed, the real network is cut too, and the sandbox goes on', async () => {
  const site = await w.host('outlet.example.com').serve((_, response) => response.end('reached'));
  const hiding = w.workspace('hiding', { files: { '.env': 'TOKEN=1' } });
  const box = await liveSandbox(w, hiding, { env: { SANDY_HIDE: '.env' } });
  const fetch = async () => (await box.sh(`curl -s --connect-timeout 1 ${site.address} || echo cut`)).stdout;
  expect(await fetch()).toBe('reached');
  renameSync(w.write(join(hiding, 'draft'), 'TOKEN=2'), join(hiding, '.env'));
  await box.supervisor.waitFor(/\.env was replaced.*traffic is cut/);
  await until(async () => (await fetch()) === 'cut\n');
  expect((await box.end()).code).toBe(0);
  await until(async () => (await leftOver()) === null);
});
