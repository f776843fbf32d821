import { createHash } from 'node:crypto';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { beforeAll, expect, test } from 'vitest';
import {
  dnsQueries,
  type LiveSandbox,
  liveSandbox,
  runThenReport,
  sharedWorld,
  until,
  world,
} from '../../lab/index.ts';
import { skipWithout } from '../../lab/micromamba.ts';

const w = sharedWorld({ env: { SANDY_EGRESS_STRICT: '1', SANDY_ALLOW_HOSTS: '*.allowed.example.com' } });
const sitesAskedFor: string[] = [];
let box: LiveSandbox;

beforeAll(async () => {
  await w.host('www.allowed.example.com').serve((request, response) => {
    sitesAskedFor.push(request.headers.host ?? '');
    response.end('hello');
  });
  await w.host('other.example.com').serve((_, response) => response.end('other'));
  box = await liveSandbox(w, w.workspace('app'));
});

test('an unlisted name is refused with no query on the host', async () => {
  const { stdout } = await box.sh('curl -s http://secret-data.example.com https://www.allowed.example.com');
  expect(stdout).toMatch(/^sandy refused .*sandy --allow secret-data.example.com\nhello$/);
  expect(dnsQueries()).toContain('www.allowed.example.com');
  expect(dnsQueries()).not.toContain('secret-data.example.com');
});

test('a command that fails of a refusal is told the way to allow it, and the next one is not', async () => {
  const refused = await box.sh('curl -fs https://other.example.com');
  expect(refused.code).toBe(35);
  expect(refused.stderr).toMatch(/refused other.example.com:443: .*sandy --allow other.example.com/);
  expect(await box.sh('exit 3')).toMatchObject({ code: 3, stderr: '' });
});

test('an entry with no port opens only 80 and 443, and no address', async () => {
  const connect = (to: string) => box.sh(`curl -s -o /dev/null -w '%{http_connect}' -p -x 127.0.0.1:3128 ${to}`);
  expect((await connect('http://www.allowed.example.com')).stdout).toBe('200');
  expect((await connect('http://www.allowed.example.com:8080')).stdout).toBe('403');
  expect((await connect('http://203.0.113.1')).stdout).toBe('403');
});

test('a built-in name that resolves into the LAN is refused', async () => {
  const lan = await w.host('crates.io', 'lan').serve((_, response) => response.end('lan'));
  expect((await box.sh('curl -s http://crates.io')).stdout).toContain('private address');
  expect(lan.connections()).toBe(0);
});

test("the image's apt mirror and npm's own registry are allowed", async () => {
  const env = { npm_config_registry: undefined };
  const other = await liveSandbox(w, w.workspace('defaults'), { env });
  const hosts = await other.sh(`npm config get registry; cat /etc/apt/sources.list /etc/apt/sources.list.d/*`);
  const names = [...new Set(hosts.stdout.match(/(?<=:\/\/)[^/]+/g))];
  expect(names.length).toBeGreaterThan(1);
  for (const name of names) {
    await w.host(name).serve((_, response) => response.end('packages'));
    expect((await other.sh(`curl -s http://${name}`)).stdout).toBe('packages');
  }
  await other.end();
});

test("package managers' and GitHub's own hosts are listed, and their neighbours are not", async () => {
  const listed = [
    ...['registry.yarnpkg.com', 'repo.yarnpkg.com', 'repo.maven.apache.org', 'repo1.maven.org', 'plugins.gradle.org'],
    ...['static.rust-lang.org', 'lfs.github.com', 'github-cloud.s3.amazonaws.com', 'ssh.github.com'],
  ];
  const neighbours = ['other.s3.amazonaws.com', 'www.apache.org'];
  for (const name of [...listed, ...neighbours]) await w.host(name).serve((_, response) => response.end(`${name}\n`));
  const { stdout } = await box.sh(`curl -s ${[...listed, ...neighbours].map((name) => `https://${name}`).join(' ')}`);
  expect(stdout.trim().split('\n')).toEqual(listed);
});

test('the TLS server name and every HTTP Host must be the allowed name', async () => {
  const fronted = await box.sh('curl -skS --connect-to ::www.allowed.example.com: https://other.example.com');
  expect(fronted.stderr).toContain('access denied');
  const second =
    "curl -s http://www.allowed.example.com --next -H 'Host: other.example.com' http://www.allowed.example.com";
  expect((await box.sh(second)).stdout).toMatch(/^hellosandy refused .*HTTP Host/);
  expect(sitesAskedFor).not.toContain('other.example.com');
});

test('a ClientHello in many records and packets is still read', async () => {
  const handshake = (name: string) =>
    box.sh(`python3 -c '
import socket, ssl
out = ssl.MemoryBIO()
try: ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), out, server_hostname="${name}").do_handshake()
except ssl.SSLWantReadError: hello = out.read()[5:]
s = socket.create_connection(("www.allowed.example.com", 443)); s.setsockopt(6, socket.TCP_NODELAY, 1)
for at in range(0, len(hello), 50):
    part = hello[at:at + 50]; s.send(bytes([22, 3, 1, 0, len(part)])); s.send(part)
print(s.recv(1)[0])'`);
  expect((await handshake('www.allowed.example.com')).stdout).toBe('22\n');
  expect((await handshake('other.example.com')).stdout).toBe('21\n');
});

test('WebSockets work', async () => {
  skipWithout('image-node');
  const server = createHttpServer().on('upgrade', (request, socket) => {
    const key = `${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    const accept = `Sec-WebSocket-Accept: ${createHash('sha1').update(key).digest('base64')}`;
    socket.write(`HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n${accept}\r\n\r\n`);
    socket.on('error', () => socket.destroy()).once('data', () => socket.write(Buffer.from('\x81\x04pong', 'latin1')));
  });
  await w.host('ws.allowed.example.com').listen(server, 80);
  const { stdout } = await box.sandy(
    '--exec',
    'node',
    '--experimental-websocket',
    '-e',
    `
    const socket = new WebSocket('ws://ws.allowed.example.com');
    socket.onopen = () => socket.send('ping');
    socket.onmessage = ({ data }) => { console.log(data); process.exit(); };`,
  );
  expect(stdout).toBe('pong\n');
});

test('--allow works at once, --egress shows it, and only --save lasts', async () => {
  const follower = w.spawn(['--egress', '--follow'], { cwd: box.cwd });
  await w.host('db.example.com', 'lan').listen(
    createServer((socket) => socket.end('rows')),
    5432,
  );
  const probe = 'curl -s http://other.example.com; cat </dev/tcp/db.example.com/5432';
  expect((await box.sh(probe)).stdout).toMatch(/^sandy refused [^\n]*\n$/);
  await follower.waitFor(/other\.example\.com:80 +0 +\d+ .*not on the allowlist/);

  expect((await box.sandy('--allow', 'http://other.example.com/')).stderr).toContain('is not a host to allow');
  expect((await box.sandy('--allow', 'Other.Example.com')).code).toBe(0);
  expect((await box.sandy('--allow', 'db.example.com:5432', '--save')).code).toBe(0);
  expect((await box.sh(probe)).stdout).toBe('otherrows');
  const row = { host: 'db.example.com', port: 5432, connections: 1, bytes_received: 4, refused: 1 };
  const report = async () => JSON.parse((await box.sandy('--egress', '--json')).stdout);
  expect(await report()).toMatchObject({
    live: true,
    mode: 'strict',
    hosts: expect.arrayContaining([expect.objectContaining(row)]),
  });

  await box.end();
  expect((await follower.done).code).toBe(0);
  expect(await report()).toMatchObject({ live: false, hosts: expect.arrayContaining([expect.objectContaining(row)]) });
  expect(await box.sandy('--allow', 'other.example.com')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--save'),
  });
  expect((await box.sh(probe)).stdout).toMatch(/^sandy refused [^\n]*\nrows$/);
});

test('the status bar shows the latest refusal', async () => {
  const own = world({ env: { SANDY_EGRESS_STRICT: '1' } });
  await own.model(runThenReport('true'));
  const cwd = own.workspace('app');
  const terminal = own.terminal([], { cwd, columns: 160 });
  await terminal.waitFor(/strict/);
  await until(async () => {
    await own.sandy(['--exec', 'curl', 'http://blocked.example.com'], { cwd });
    return terminal.screen().includes('refused blocked.example.com:80');
  });
  expect(
    terminal
      .screen()
      .trimEnd()
      .split('\n')
      .filter((line) => line.includes('refused')),
  ).toHaveLength(1);
});
