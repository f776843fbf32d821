import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { liveSandbox, type World, world } from '../../lab/index.ts';

async function serveOnHost(w: World, port: number): Promise<void> {
  const server = createServer((_, response) => response.end(`host:${port} `));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  w.defer(() => server.close());
}

test.each(['socket', 'stdio'])('ports cross in both directions, over the %s link', async (link) => {
  const w = world({ env: { SANDY_LINK: link } });
  await Promise.all([6001, 6002, 6003].map((port) => serveOnHost(w, port)));
  const env = { SANDY_HOST_PORTS: '6001', SANDY_LOCAL_LLM_HOST: '127.0.0.1:6002' };
  const box = await liveSandbox(w, w.workspace('app'), { env, args: ['--publish', '6100:3000'] });
  const reached = await box.sh(
    'curl -s localhost:6001 host.docker.internal:6001 host.docker.internal:6002 localhost:6003',
  );
  expect(reached.stdout).toBe('host:6001 host:6001 host:6002 ');
  const viaProxy = 'curl -s --noproxy "" -x 127.0.0.1:3128 http://127.0.0.1:6003';
  expect((await box.sh(viaProxy)).stdout).toContain('sandy refused');
  await box.sandy('--allow', 'localhost:6003');
  expect((await box.sh(`${viaProxy}; curl -s localhost:6003`)).stdout).toBe('host:6003 host:6003 ');

  const curl = (address: string) => w.run(['curl', '-s', address]);
  expect((await curl('127.0.0.1:6100')).code).not.toBe(0);
  const server = `require('http').createServer((_, r) => r.end('inside')).listen(3000, '0.0.0.0', () => console.log('up'))`;
  const running = w.spawn(['--exec', 'node', '-e', server], { cwd: box.cwd });
  await running.waitFor(/up/);
  expect((await curl('127.0.0.1:6100')).stdout).toBe('inside');
  expect((await curl('203.0.113.2:6100')).code).toBe(7);

  expect(await box.sandy('--publish', '6001:3000')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('in use'),
  });
  expect((await box.sandy('--publish', '6101:3128')).stderr).toContain('in use by sandy');
  expect((await box.sandy('--publish', '3000')).code).toBe(0);
  expect((await curl('127.0.0.1:3000')).stdout).toBe('inside');
  await running.stop();
  await box.end();
  expect((await curl('127.0.0.1:3000')).code).toBe(7);
});

test('a launch whose port is taken says so, and the next one works', async () => {
  const w = world();
  await serveOnHost(w, 6200);
  const cwd = w.workspace('app');
  const launch = (port: string) => w.sandy(['--exec', 'true'], { cwd, env: { SANDY_PORTS: port } });
  expect(await launch('6200')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Port 6200 of this machine is in use'),
  });
  expect(await launch('6201')).toMatchObject({ code: 0, stderr: '' });
});
