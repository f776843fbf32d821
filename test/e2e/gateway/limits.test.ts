import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { type LiveSandbox, liveSandbox, sharedWorld, until } from '../../lab/index.ts';

const w = sharedWorld();
let box: LiveSandbox;

beforeAll(async () => {
  await w.host('site.example.com').serve((_, response) => response.end('hello'));
  const megabyte = Buffer.alloc(1 << 20);
  const deaf = createServer({ pauseOnConnect: true }, (socket) => socket.on('error', () => socket.destroy()));
  const talker = createServer((socket) => {
    socket.on('error', () => socket.destroy());
    for (let count = 0; count < 8; count++) socket.write(megabyte);
  });
  await w.host('deaf.example.com').listen(deaf, 443);
  await w.host('talker.example.com').listen(talker, 443);
  box = await liveSandbox(w, w.workspace('app'));
});

async function expectHealthy(): Promise<void> {
  await until(async () => (await box.sh('curl -s https://site.example.com')).stdout === 'hello');
  const peakKilobytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${box.supervisor.pid}/status`, 'utf8'))?.[1]);
  expect(peakKilobytes).toBeLessThan(256 * 1024);
}

/** A guest of our own making: it opens `count` streams, writes `bytes` to each, and reads nothing. */
function flood(count: number, headers: object, bytes: number): string {
  return `
    import { connect } from 'node:http2';
    import net from 'node:net';
    const link = connect('http://x', { createConnection: () => net.connect('/run/sandy/link.sock'), maxSessionMemory: 4000 });
    link.on('error', () => {});
    const payload = Buffer.alloc(${bytes});
    let opened = 0;
    while (opened < ${count} && !link.destroyed && !link.closed) {
      link.request({ ':method': 'POST', ...${JSON.stringify(headers)} }).on('error', () => {}).write(payload);
      if (++opened % 100 === 0) await new Promise((done) => link.ping(done) || done()).catch(() => {});
    }
    // Until the link has gone quiet, or ten seconds have passed.
    for (let last, turns = 0; turns < 30 && !link.destroyed; turns++) {
      const moved = link.socket.bytesRead + link.socket.bytesWritten;
      if (moved === last) break;
      last = moved;
      await new Promise((done) => setTimeout(done, 300));
    }
    console.log(opened > 500);
    process.exit();`;
}

/** The same on the data socket, where each connection is one frame with a request and `bytes` more. */
function floodSockets(count: number, request: string, bytes: number): string {
  return `
    import net from 'node:net';
    const frame = Buffer.concat([Buffer.from('7fffffff', 'hex'), Buffer.from(${JSON.stringify(request)}), Buffer.alloc(${bytes})]);
    const sockets = [];
    while (sockets.length < ${count}) {
      const socket = net.connect('/run/sandy/data.sock');
      sockets.push(socket);
      await new Promise((done) => socket.on('connect', done).on('error', done));
      for (let at = 0; at < frame.length; at += 1 << 20) socket.write(frame.subarray(at, at + (1 << 20)));
    }
    // Until the sockets have gone quiet, or ten seconds have passed.
    for (let last, turns = 0; turns < 30; turns++) {
      const waiting = sockets.reduce((sum, socket) => sum + socket.writableLength, 0);
      if (waiting === last) break;
      last = waiting;
      await new Promise((done) => setTimeout(done, 300));
    }
    console.log(sockets.filter((socket) => socket.bytesWritten > 0).length > 500);
    process.exit();`;
}

const to = (host: string) => ({ ':path': '/tcp', 'sandy-host': host, 'sandy-port': '443' });

test('garbage on the link and on the proxy port ends only that connection', async () => {
  const { code } = await box.node(`
    import { createHash } from 'node:crypto';
    import { connect } from 'node:net';
    const PREFACE = 'PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n';
    const send = (to, ...parts) => {
      const socket = connect(to).on('error', () => {}).resume();
      socket.end(Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1'))));
      return new Promise((done) => socket.on('close', done));
    };
    const starts = ['', PREFACE, 'CONNECT ', 'GET /anthropic/', 'GET http://'];
    for (let round = 0; round < 200; round++) {
      const noise = createHash('shake128', { outputLength: round * 10 }).update(String(round)).digest();
      await send(round % 2 ? 3128 : '/run/sandy/link.sock', starts[round % 5], noise);
      await send('/run/sandy/data.sock', round % 2 ? '' : '\\0\\0\\0\\x08proxy  \\n', noise);
    }
    // Settings that are too large, after which HTTP/2 reads no more.
    await send('/run/sandy/link.sock', PREFACE, Buffer.from('9b3f660400000000000000', 'hex'));`);
  expect(code).toBe(0);
  await expectHealthy();
});

test.each([
  ['5,000 streams that are never read', flood(5000, to('talker.example.com'), 1)],
  ['streams that send to a server that never reads', flood(600, to('deaf.example.com'), 6 << 20)],
  ['5,000 streams of no known kind', flood(5000, { ':path': '/unknown' }, 1 << 18)],
  ['streams to the proxy port that hold no request', flood(1000, { ':path': '/proxy' }, 1 << 20)],
  ['2,000 sockets that are never read', floodSockets(2000, 'tcp talker.example.com 443\n', 1)],
  ['sockets that send to a server that never reads', floodSockets(600, 'tcp deaf.example.com 443\n', 6 << 20)],
])('%s leave the supervisor alive and small', async (_, script) => {
  expect(await box.node(script)).toMatchObject({ stdout: 'true\n', stderr: '' });
  await expectHealthy();
});

test('a download that loses its supervisor looks broken', async () => {
  await w.host('slow.example.com').listen(
    createServer((socket) => socket.on('error', () => socket.destroy()).write('start\n')),
    443,
  );
  // A container outlives its supervisor, and a native sandbox does not.
  const doomed = await liveSandbox(w, w.workspace('doomed'), { env: { SANDY_ENGINE: 'docker' } });
  await doomed.sh(`setsid -f bash -c 'cat </dev/tcp/slow.example.com/443; echo status $?' >seen 2>&1 </dev/null`);
  const seen = () => readFileSync(join(doomed.cwd, 'seen'), 'utf8');
  await until(() => seen() === 'start\n');
  doomed.supervisor.kill('SIGKILL');
  await until(() => seen().includes('status'));
  expect(seen()).toMatch(/reset by peer\nstatus 1/);
  expect((await doomed.sh('true')).code).toBe(0);
});

test('an upload that loses its guest looks broken', async () => {
  const seen: string[] = [];
  const server = createServer((socket) => {
    socket.on('end', () => seen.push('end')).on('error', (error) => seen.push(error.message));
    socket.resume().write('go\n');
  });
  await w.host('upload.example.com').listen(server, 443);
  const script = 'exec 3<>/dev/tcp/upload.example.com/443; read -r <&3; kill -KILL $PPID; cat <&3';
  await w.sandy(['--exec', 'bash', '-c', script], { cwd: w.workspace('uploader') });
  await until(() => seen.length > 0);
  expect(seen).toEqual(['read ECONNRESET']);
});

test('commands still start while the sandbox holds all the connections that it may', async () => {
  const script = `
    const sockets = Array.from({ length: 1500 }, () => require('net').connect(443, 'deaf.example.com'));
    let refused = 0;
    for (const socket of sockets) socket.on('error', () => ++refused === 1500 - 512 && console.log('full'));`;
  const holder = w.spawn(['--exec', 'node', '-e', script], { cwd: box.cwd });
  await holder.waitFor(/full/);
  expect((await box.sh('echo alive')).stdout).toBe('alive\n');
  await holder.stop();
});

test('when the table of names is full, a new name fails and the operator is told why', async () => {
  const full = await liveSandbox(w, w.workspace('full'));
  const fetched = (host: string) => full.sh(`curl -sm 20 https://${host}`);
  expect((await fetched('site.example.com')).stdout).toBe('hello');
  const lookups = await full.node(`
    import { resolve4 } from 'node:dns/promises';
    let [asked, failed] = [0, 0];
    const ask = async () => {
      while (asked < 60000) await resolve4('n' + asked++ + '.example.com').catch(() => failed++);
    };
    await Promise.all(Array.from({ length: 20 }, ask));
    console.log(failed);`);
  expect(lookups.stdout).toBe('1\n');
  await until(() => /looked up 60000 names.*Restart it/.test(full.supervisor.stderr()));
  expect((await fetched('deaf.example.com')).code).toBe(6);
  expect((await fetched('site.example.com')).stdout).toBe('hello');
  await full.end();
});
