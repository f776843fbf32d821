import { expect, test } from 'vitest';
import { dnsQueries, world } from '../../lab/index.ts';

test('has no route out, and test hosts answer by name over TLS', async () => {
  const w = world();
  const routes = await w.run(['ip', 'route']);
  const toTheCluster = ['192.168.88.0/24', '192.168.96.0/21'];
  expect(routes.stdout.match(/^\S+/gm)?.filter((it) => !toTheCluster.includes(it))).toEqual([
    '192.168.77.0/24',
    '203.0.113.0/24',
  ]);

  const site = await w.host('site.example.com').serve((request, response) => response.end(request.socket.localAddress));
  const printer = await w.host('printer.example.com', 'lan').serve((_, response) => response.end('printer'));
  const curl = (url: string) => w.run(['curl', '-sS', '--cacert', w.env.SANDY_CA_CERTS ?? '', url]);
  expect(await curl('https://site.example.com')).toMatchObject({ stdout: site.address, stderr: '' });
  expect((await curl('http://printer.example.com')).stdout).toBe('printer');
  expect(printer.connections()).toBe(1);
  expect((await curl('http://unknown.example.com')).code).toBe(6);
  expect(dnsQueries()).toContain('unknown.example.com');
});

test('the base image has the layout of the official one', async () => {
  const w = world();
  const script = 'command -v node npm; npm prefix -g; id -u node';
  const image = w.env.SANDY_BASE_IMAGE ?? '';
  const { stdout } = await w.run(['docker', 'run', '--rm', '--network', 'none', image, 'bash', '-c', script]);
  expect(stdout).toBe('/usr/local/bin/node\n/usr/local/bin/npm\n/usr/local\n1000\n');
});

test('a terminal takes keys and a new size, and reports the exit status', async () => {
  const terminal = world().terminalProgram(['sh', '-c', 'echo ready; read word; echo "$word $(stty size)"; exit 7;']);
  await terminal.waitFor(/ready/);
  terminal.resize(90, 30);
  terminal.type('size;');
  terminal.press('Enter');
  await terminal.waitFor(/size; 30 90/);
  expect(await terminal.exited()).toBe(7);
});
