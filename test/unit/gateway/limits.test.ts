import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, Socket } from 'node:net';
import { join } from 'node:path';
import { Duplex, PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Dialler } from '../../../src/gateway/dialler.ts';
import { parseEndpoint, parseHost } from '../../../src/gateway/endpoint.ts';
import { isLfsDownload } from '../../../src/gateway/github/broker.ts';
import { Gateway } from '../../../src/gateway/index.ts';
import { publish } from '../../../src/gateway/publish.ts';
import { Resolver } from '../../../src/gateway/resolver.ts';
import { Traffic } from '../../../src/gateway/traffic.ts';
import { decompressing } from '../../../src/gateway/usage/compression.ts';
import { EventStreamDecoder } from '../../../src/gateway/usage/event-stream.ts';
import { Meter } from '../../../src/gateway/usage/meter.ts';
import { ReplyReader } from '../../../src/gateway/usage/reply-reader.ts';
import { addCharge } from '../../../src/gateway/usage/tally.ts';
import { listenAt } from '../../../src/host/unix-socket.ts';
import { until, world } from '../../lab/index.ts';
import { endsBetween, KIB, MIB, stopClock, times, turnUntil } from '../limits/kit.ts';

vi.mock('node:dns/promises');

/** One of the sandbox's connections, as the gateway gets it. `answer` is what the gateway has written. */
function connection() {
  const stream = new Duplex({
    read: () => undefined,
    write(chunk, _encoding, done) {
      stream.answer += chunk.toString('latin1');
      done();
    },
  });
  return Object.assign(
    stream.on('error', () => undefined),
    { answer: '' },
  );
}

function gatewayWith(plan = {}, env = {}) {
  const log: string[] = [];
  const gateway = new Gateway({
    plan: { mode: 'strict', builtIn: [], allow: [], lan: [], hostPorts: [], ...plan },
    ...{ routes: [], secrets: {}, env, lateEntries: async () => [] },
    traffic: new Traffic({ logAllowed: false, log: (line) => log.push(line), refused: () => undefined }),
  });
  const open = (request = { kind: 'proxy' }) => {
    const stream = connection();
    onTestFinished(() => void stream.destroy());
    return Object.assign(stream, { served: gateway.serve(stream, request).catch((error) => error) });
  };
  return { gateway, log, open };
}

test('the 513th connection is refused and logged, until one closes', async () => {
  const { open, log } = gatewayWith();
  const streams = times(513, () => open());
  expect(streams.flatMap(({ destroyed }, index) => (destroyed ? index : []))).toEqual([512]);
  expect(log).toEqual([expect.stringContaining('already has 512 connections open')]);
  await once(streams[0].destroy(), 'close');
  expect(open().destroyed).toBe(false);
});

test('past 24 MiB that nobody reads, the fullest connection is reset and the log says why', async () => {
  const { gateway, log } = gatewayWith();
  const streams = [11, 12, 1].map((size) => ({ size, stream: connection() }));
  for (const { stream } of streams) gateway.connections.admit(stream.pause());
  const send = async (stream, bytes: number) => {
    stream.push(Buffer.alloc(bytes));
    await setImmediate();
    return streams.map(({ stream }) => stream.destroyed);
  };
  await send(streams[0].stream, 11 * MIB);
  expect(await send(streams[1].stream, 12 * MIB)).toEqual([false, false, false]);
  expect(await send(streams[2].stream, 3 * MIB)).toEqual([false, true, false]);
  expect(log).toEqual([expect.stringContaining('over 24 MiB that no server reads')]);
});

test('headers of over 32 KiB get a 431', async () => {
  const { open } = gatewayWith();
  const statusFor = async (bytes: number) => {
    const stream = open();
    stream.push(`GET http://unlisted.test/ HTTP/1.1\r\nHost: unlisted.test\r\nX: ${'x'.repeat(bytes)}\r\n\r\n`);
    return (await until(() => stream.answer)).split(' ')[1];
  };
  expect([await statusFor(31 * KIB), await statusFor(32 * KIB)]).toEqual(['403', '431']);
});

test('the 17th pipelined request resets its connection, and the log says why', async () => {
  const { open, log } = gatewayWith();
  const pipelined = async (count: number) => {
    const stream = open();
    stream.push('GET http://unlisted.test/ HTTP/1.1\r\nHost: unlisted.test\r\n\r\n'.repeat(count));
    await until(() => stream.answer || stream.destroyed);
    return stream.answer.split(' ')[1];
  };
  expect([await pipelined(16), await pipelined(17)]).toEqual(['403', undefined]);
  expect(log.filter((line) => line.includes('over 16 pipelined requests'))).toHaveLength(1);
});

async function withSshAgent() {
  const path = join(world().root, 'agent');
  const agent = await listenAt(path, (socket) => socket.on('error', () => undefined).pipe(socket));
  onTestFinished(() => void agent.close());
  const { open, log } = gatewayWith({ sshAgent: true }, { SSH_AUTH_SOCK: path });
  return { log, open: () => open({ kind: 'ssh-agent' }) };
}

test("the SSH agent's 33rd client is refused and logged, until one closes", async () => {
  const { open, log } = await withSshAgent();
  const clients = times(33, open);
  expect(clients.flatMap(({ destroyed }, index) => (destroyed ? index : []))).toEqual([32]);
  expect(log).toEqual([expect.stringContaining('the SSH agent already has 32 clients')]);
  await once(clients[0].destroy(), 'close');
  const next = open();
  next.push(Buffer.from([0, 0, 0, 1, 11]));
  expect(await until(() => next.answer)).toBe('\0\0\0\x01\x0b');
});

test('a message of over 256 KiB does not reach the SSH agent', async () => {
  const client = (await withSshAgent()).open();
  const request = (bytes: number) => {
    const message = Buffer.alloc(bytes, 13);
    message.writeUInt32BE(bytes - 4);
    client.push(message);
  };
  request(256 * KIB);
  await until(() => client.answer.length === 256 * KIB);
  request(256 * KIB + 1);
  expect([(await client.served).message, client.answer.length]).toEqual([
    expect.stringContaining('256 KiB'),
    256 * KIB,
  ]);
});

test("a published port's 257th client is turned away, and the operator is told once", async () => {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  const warn = vi.fn();
  onTestFinished(
    await publish({ host: port, sandbox: 1 }, async () => new PassThrough().on('error', () => undefined), warn),
  );
  const isServed = () =>
    new Promise((resolve) => {
      const client = connect(port, '127.0.0.1').on('error', () => undefined);
      client
        .on('data', () => resolve(true))
        .on('close', () => resolve(false))
        .write('x');
    });
  const served = [];
  while (served.length < 258) served.push(await isServed());
  expect(served).toEqual([...Array(256).fill(true), false, false]);
  expect(warn.mock.calls).toEqual([[expect.stringContaining(`Port ${port} has 256 clients`)]]);
});

test('the 1,025th look-up at once is a fault, and one that is under way is shared', async () => {
  const answers = [];
  vi.mocked(lookup).mockImplementation(() => new Promise((answer) => answers.push(answer)));
  const resolver = new Resolver();
  for (let n = 0; n < 1024; n++) void resolver.resolve(parseHost(`n${n}.test`));
  await expect(resolver.resolve(parseHost('more.test'))).rejects.toThrow('1024 names are being resolved already');
  const shared = resolver.resolve(parseHost('n0.test'));
  answers[0]([{ address: '127.0.0.1' }]);
  expect(await shared).toEqual(['127.0.0.1']);
});

test('a server gets 15 s to accept', async () => {
  // Loopback always answers at once, so here the socket never dials.
  const dial = vi.spyOn(Socket.prototype, 'connect').mockReturnThis();
  onTestFinished(() => dial.mockRestore());
  stopClock();
  const opening = new Dialler({}, {}).open({ target: parseEndpoint('127.0.0.1:1'), addresses: ['127.0.0.1'] });
  expect(await endsBetween(14_999, 15_000, opening)).toMatchObject({ message: 'the connection timed out after 15 s' });
});

test('a ClientHello that is not whole after 64 KiB, or after 30 s, is refused', async () => {
  const { gateway, open, log } = gatewayWith({ builtIn: ['site.test'] });
  vi.spyOn(gateway.dialler, 'planDial').mockResolvedValue({});
  vi.spyOn(gateway.dialler, 'open').mockImplementation(async () => connection());
  const record = (bytes: Buffer) =>
    Buffer.concat([Buffer.from([22, 3, 1, bytes.length >> 8, bytes.length & 255]), bytes]);
  stopClock();
  const [large, slow] = times(2, () => open({ kind: 'tcp', host: 'site.test', port: '443' }));
  for (const stream of [large, slow]) stream.push(record(Buffer.from([1, 0, 255, 255])));
  for (let n = 0; n < 63; n++) large.push(record(Buffer.alloc(KIB - 5)));
  await turnUntil(() => large.readableLength === 0);
  expect(log).toEqual([]);
  large.push(record(Buffer.alloc(KIB)));
  await large.served;
  await endsBetween(29_999, 30_000, slow.served);
  expect(log).toEqual(Array(2).fill(expect.stringMatching(/^deny .* valid TLS hello/)));
  expect([large.answer, slow.answer]).toEqual(Array(2).fill('\x15\x03\x03\0\x02\x021'));
});

test('an LFS request that is not whole after 64 KiB, or after 30 s, does not count as a download', async () => {
  const request = (length: number, sent = length) => {
    const headers = { 'content-length': String(length), 'content-type': 'application/vnd.git-lfs+json' };
    const body = Object.assign(new PassThrough(), { headers });
    const verdict = isLfsDownload(body);
    for (const piece of '{"operation":"download"}'.padEnd(sent).match(/.{1,1024}/g)) body.write(piece);
    return verdict;
  };
  expect([await request(64 * KIB), await request(66 * KIB)]).toEqual([true, false]);
  stopClock();
  expect(await endsBetween(29_999, 30_000, request(100, 99))).toBe(false);
});

test('near the cap a request waits 10 minutes for the others, and then gets a 503', async () => {
  const meter = new Meter({ agents: [], total_tokens: 0, token_budget: 1000 }, { changed: () => undefined });
  const admit = () =>
    meter.admit({}, 'one', { method: 'POST', url: '/v1/messages', headers: {}, socket: connection() });
  stopClock();
  expect(await admit()).toHaveProperty('tap');
  expect(await endsBetween(599_999, 600_000, admit())).toMatchObject({
    status: 503,
    message: expect.stringContaining('token budget for earlier requests'),
  });
});

test("a model's name is cut to 120 characters", () => {
  const [agents, counts] = [[], { input: 1, cacheRead: 0, cacheWrite: 0, output: 0 }];
  for (const length of [120, 121]) addCharge(agents, 'one', { model: 'm'.repeat(length), counts, isEstimated: false });
  expect(agents[0].models).toMatchObject([{ model: 'm'.repeat(120), requests: 2 }]);
});

test('counts of over 8 KiB are skipped', async () => {
  const countsIn = async (bytes: number) => {
    const reader = new ReplyReader({});
    reader.write(Buffer.from(`{"usage":${'{"input_tokens":7,"more":"'.padEnd(bytes - 2, 'x')}"}}`));
    await reader.end();
    return reader.counts.input;
  };
  expect([await countsIn(8 * KIB - 1), await countsIn(8 * KIB + 1)]).toEqual([7, undefined]);
});

test('a frame from Bedrock of over 256 KiB is skipped, and the next is read', () => {
  const lengths: number[] = [];
  const decoder = new EventStreamDecoder((payload) => lengths.push(payload.length + 16));
  for (const length of [256 * KIB, 256 * KIB + 1, 20]) {
    const frame = Buffer.alloc(length);
    frame.writeUInt32BE(length);
    decoder.write(frame);
  }
  expect(lengths).toEqual([256 * KIB, 20]);
});

test('the meter stops reading a compressed reply that is over 1 MiB ahead of it', async () => {
  const readOf = async (pieces: number) => {
    let read = 0;
    const sink = decompressing('gzip', (chunk) => (read += chunk.length));
    const body = gzipSync(Buffer.alloc(pieces * 64 * KIB), { level: 0 });
    for (let at = 0; at < body.length; at += 64 * KIB) sink.write(body.subarray(at, at + 64 * KIB));
    await sink.end();
    return Math.round(read / (64 * KIB));
  };
  expect([await readOf(16), await readOf(64)]).toEqual([16, 17]);
});
