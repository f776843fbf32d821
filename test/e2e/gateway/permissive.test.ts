import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { type LiveSandbox, liveSandbox, sharedWorld, type TestHost, until } from '../../lab/index.ts';

const w = sharedWorld();
let box: LiveSandbox;
let site: TestHost;
let printer: TestHost;
let raw: TestHost;
let releaseEvent = () => {};

beforeAll(async () => {
  site = await w.host('site.example.com').serve((request, response) => {
    if (request.url !== '/events') return response.end('hello');
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: one\n\n');
    releaseEvent = () => response.end('data: two\n\n');
  });
  printer = await w.host('printer.example.com', 'lan').serve((_, response) => response.end('printer'));
  await w.host('mirror.example.com', 'lan').serve((_, response) => response.end('mirror'));
  raw = w.host('raw.example.com');
  box = await liveSandbox(w, w.workspace('app'), {
    env: {
      SANDY_ALLOW_HOSTS: 'mirror.example.com,raw.example.com:7001,raw.example.com:7002,raw.example.com:7003',
      SANDY_EGRESS_LOG: '1',
      npm_config_registry: 'https://packages.example.com/',
    },
  });
});

test('curl, Python and fetch work with no proxy variables', async () => {
  const { stdout, stderr } = await box.sh(`
    env | grep -i _proxy=
    curl -sS http://site.example.com https://SITE.example.com.
    python3 -c 'import urllib.request as u; print(u.urlopen("https://site.example.com").read().decode(), end="")'
    node -e 'fetch("https://site.example.com").then((r) => r.text()).then(console.log)'`);
  expect({ stdout, stderr }).toEqual({ stdout: 'hellohellohellohello\n', stderr: '' });
});

test("npm installs from the host user's registry", async () => {
  w.write('source/package/package.json', '{"name":"answer","version":"1.0.0"}');
  w.write('source/package/index.js', 'module.exports = 42');
  const tarball = execFileSync('tar', ['-cz', '-C', join(w.home, 'source'), 'package']);
  const dist = {
    tarball: 'https://packages.example.com/a.tgz',
    shasum: createHash('sha1').update(tarball).digest('hex'),
  };
  const versions = { '1.0.0': { name: 'answer', version: '1.0.0', dist } };
  await w.host('packages.example.com').serve((request, response) => {
    response.end(request.url === '/a.tgz' ? tarball : JSON.stringify({ 'dist-tags': { latest: '1.0.0' }, versions }));
  });
  const result = await box.sh(`cd /tmp && npm install --silent --no-audit answer && node -p 'require("answer")'`);
  expect(result).toMatchObject({ stdout: '42\n', code: 0 });
});

test("the LAN and the host's own addresses are refused in every spelling, and a listed mirror is not", async () => {
  const onHost = createHttpServer((_, response) => response.end('host'));
  await once(onHost.listen(80, '0.0.0.0'), 'listening');
  w.defer(() => onHost.close());
  w.dnsName('me.example.com', ['203.0.113.2']);
  w.dnsName('loop.example.com', ['127.0.0.1']);
  for (const name of ['printer.example.com', 'me.example.com', 'loop.example.com', 'host.docker.internal']) {
    expect((await box.sh(`curl -s http://${name}`)).stdout).toMatch(/^sandy refused .* sandy --allow /);
  }
  const last = Number(printer.address.split('.')[3]);
  const spellings = [printer.address, `0xc0a84d${last.toString(16).padStart(2, '0')}`, `[::ffff:${printer.address}]`];
  for (const spelling of spellings) {
    const script = `exec 3<>/dev/tcp/127.0.0.1/3128; printf 'CONNECT ${spelling}:80 HTTP/1.1\\r\\n\\r\\n' >&3; cat <&3`;
    expect((await box.sh(script)).stdout).toContain(`private address ${printer.address}`);
  }
  expect((await box.sh('curl -sS https://printer.example.com')).stderr).toContain('access denied');
  expect(printer.connections()).toBe(0);
  expect((await box.sh('curl -s http://mirror.example.com https://mirror.example.com')).stdout).toBe('mirrormirror');
});

test('a fault is told apart from a refusal, and the VPN range is named', async () => {
  w.dnsName('vpn.example.com', ['198.18.0.7']);
  expect((await box.sh('curl -si http://vpn.example.com')).stdout).toMatch(
    / 403 .*SANDY_ALLOW_LAN_HOSTS=198.18.0.0\/15/s,
  );
  expect((await box.sh('curl -si http://nowhere.example.com')).stdout).toMatch(/ 502 .*did not resolve/s);
  expect((await box.sh('curl -si http://raw.example.com')).stdout).toMatch(/ 502 .*ECONNREFUSED/s);
});

test('each allowed address is tried in turn, and a private one among them never', async () => {
  w.dnsName('many.example.com', [printer.address, raw.address, site.address]);
  expect((await box.sh('curl -s http://many.example.com')).stdout).toBe('hello');
  expect(printer.connections()).toBe(0);
});

test('UDP, ICMP and raw addresses have nowhere to go, but the proxy port leads to a public one', async () => {
  let datagrams = 0;
  const listener = createSocket('udp4').on('message', () => datagrams++);
  await once(listener.bind(5353), 'listening');
  w.defer(() => listener.close());
  const { stdout } = await box.sh(`python3 -c '
from socket import *
for kind, protocol, to in [(SOCK_DGRAM, 0, "203.0.113.2"), (SOCK_DGRAM, 1, "${site.address}"), (SOCK_RAW, 1, "${site.address}"), (SOCK_STREAM, 0, "${site.address}")]:
    try: s = socket(AF_INET, kind, protocol); s.connect((to, 5353)); s.send(bytes(8)); print("sent")
    except OSError as e: print(e.strerror)'`);
  expect(stdout).toMatch(/^((Network is unreachable|Operation not permitted|Permission denied)\n){4}$/);
  expect(datagrams).toBe(0);
  expect((await box.sh(`curl -s -x 127.0.0.1:3128 http://${site.address} https://${site.address}`)).stdout).toBe(
    'hellohello',
  );
});

test('events arrive one by one', async () => {
  const curl = w.spawn(['--exec', 'curl', '-sN', 'https://site.example.com/events'], { cwd: box.cwd });
  await curl.waitFor(/data: one/);
  releaseEvent();
  expect((await curl.done).stdout).toBe('data: one\n\ndata: two\n\n');
});

const python = (port: number, body: string, sandbox = box) =>
  sandbox.sh(`python3 -c 'import socket, struct\ns = socket.create_connection(("raw.example.com", ${port}))\n${body}'`);

test('a connection has a Unix socket of its own', async () => {
  const { stdout } =
    await box.sh(`exec 3<>/dev/tcp/site.example.com/80; printf 'GET / HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n' >&3
    read -r <&3; cat /proc/net/unix`);
  expect(stdout).toContain('/data.sock');
});

test('half-close passes through', async () => {
  const counter = createServer({ allowHalfOpen: true }, (socket) => {
    let bytes = 0;
    socket.on('data', (chunk) => (bytes += chunk.length)).on('end', () => socket.end(String(bytes)));
  });
  await raw.listen(counter, 7001);
  const { stdout } = await python(7001, 's.sendall(bytes(5000000)); s.shutdown(1); print(s.makefile().read())');
  expect(stdout).toBe('5000000\n');
});

test.each(['socket', 'stdio'])(
  'a stream that breaks looks broken, from either side, over the %s link',
  async (link) => {
    const env = {
      SANDY_ENGINE: 'docker',
      SANDY_LINK: link,
      SANDY_ALLOW_HOSTS: 'raw.example.com:7002,raw.example.com:7003',
    };
    const sandbox = link === 'socket' ? box : await liveSandbox(w, w.workspace(link), { env });
    const breaker = createServer((socket) => socket.once('data', () => socket.resetAndDestroy()));
    await raw.listen(breaker, 7002);
    onTestFinished(() => void breaker.close());
    expect((await python(7002, 's.send(b"x"); s.recv(1)', sandbox)).stderr).toContain('ConnectionResetError');

    const seen: string[] = [];
    const watcher = createServer((socket) => {
      socket.on('end', () => seen.push('end')).on('error', (error) => seen.push(error.message));
      socket.resume().write('x');
    });
    await raw.listen(watcher, 7003);
    onTestFinished(() => void watcher.close());
    const abort = 's.recv(1); s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)); s.close()';
    // More than an HTTP/2 server takes from one client before it hangs up.
    const count = link === 'stdio' ? 1300 : 20;
    const result = await python(
      7003,
      `for _ in range(${count}): ${abort}; s = socket.create_connection(("raw.example.com", 7003))\n${abort}`,
      sandbox,
    );
    expect(result).toMatchObject({ code: 0, stderr: '' });
    await until(() => seen.length === count + 1);
    expect(new Set(seen)).toEqual(new Set(['read ECONNRESET']));
  },
);

test('the log and the summary say what happened', async () => {
  const { sandboxDir } = JSON.parse((await box.sandy('--print-plan')).stdout);
  const { stderr } = await box.end();
  expect(stderr).toMatch(/hosts reached: [1-9]\d*, refusals: [1-9]/);
  const log = readFileSync(join(sandboxDir, 'proxy.log'), 'utf8');
  expect(log).toMatch(/^\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d sandy-proxy: ready \(mode=permissive, /);
  expect(log.match(/allow :443 site\.example\.com\n/g)).toHaveLength(1);
  expect(log).toContain(`deny :80 printer.example.com (private address ${printer.address}`);
  expect(log).toContain(`deny CONNECT ${printer.address}:80 (`);
  expect(log).toContain('fail :80 nowhere.example.com (');
});
