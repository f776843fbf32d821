// The whole path of a connection in one process: client, the guest's splice, the data socket, the gateway, server.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listenForData } from '../../../src/gateway/data-socket.ts';
import { Gateway, type GatewayOptions } from '../../../src/gateway/index.ts';
import { Traffic } from '../../../src/gateway/traffic.ts';
import { DataStream, openDataStream } from '../../../src/link/data-stream.ts';
import { splice } from '../../../src/link/splice.ts';
import { until, world } from '../../lab/index.ts';

const MIB = 1 << 20;

async function listen(accept: (socket: Socket) => void): Promise<number> {
  const server = createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) => {
    onTestFinished(() => void socket.destroy());
    accept(socket.on('error', () => socket.destroy()));
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 1024 }), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** A gateway that allows only this server. Its sockets start paused. */
async function gatewayTo(accept: (socket: Socket) => void) {
  const port = await listen(accept);
  const log: string[] = [];
  const traffic = new Traffic({ logAllowed: false, log: (line) => log.push(line), refused: () => undefined });
  const plan = { mode: 'strict', builtIn: [], allow: [`127.0.0.1:${port}`], lan: [], hostPorts: [] };
  const gateway = new Gateway({
    ...{ plan: plan as unknown as GatewayOptions['plan'], routes: [], secrets: {}, env: {} },
    ...{ traffic, lateEntries: async () => [] },
  });
  const path = join(world().root, 'data');
  const stop = await listenForData(path, (stream, request) => gateway.serve(stream, request));
  onTestFinished(stop);
  const open = (to = port) => openDataStream(path, { kind: 'tcp', host: '127.0.0.1', port: String(to) });
  const guestPort = await listen(async (client) => splice(client, await open()));
  const dial = () => connect({ host: '127.0.0.1', port: guestPort, allowHalfOpen: true });
  return { gateway, traffic, log, path, stop, open, dial };
}

/** The error's code or message, or `end` if the stream ends cleanly. */
function outcome(stream: Socket | DataStream): Promise<string> {
  return once(stream.resume(), 'end').then(
    () => 'end',
    (error) => error.code ?? error.message,
  );
}

/** Gives the hash of what comes, and stops for some turns of the event loop after each chunk. */
async function readSlowly(socket: Socket, turns: number): Promise<string> {
  const hash = createHash('sha1');
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    hash.update(chunk);
    for (let turn = 0; turn < turns; turn++) await setImmediate();
  }
  return hash.digest('hex');
}

async function writeInPieces(socket: Socket, bytes: Buffer, size: number): Promise<void> {
  for (let at = 0; at < bytes.length; at += size)
    if (!socket.write(bytes.subarray(at, at + size))) await once(socket, 'drain');
  socket.end();
}

test('many connections with slow readers each get their own bytes, whole and in order', async () => {
  // More than the kernel buffers, so that writes wait while their sockets go on reading.
  const direction = fc.record({
    length: fc.oneof(fc.nat(100_000), fc.integer({ min: 5 * MIB, max: 8 * MIB })),
    piece: fc.constantFrom(3000, 20_000, 100_000, MIB),
    turns: fc.nat(6),
  });
  const noise = createHash('shake128', { outputLength: 9 * MIB }).digest();
  const bytesOf = (id: number, length: number) => noise.subarray(id * 1009, id * 1009 + length);
  const hashOf = (bytes: Buffer) => createHash('sha1').update(bytes).digest('hex');
  const connections = fc.array(fc.record({ up: direction, down: direction }), { minLength: 16, maxLength: 24 });
  const property = fc.asyncProperty(connections, async (cases) => {
    const servers: Socket[] = [];
    const { dial, traffic } = await gatewayTo((socket) => servers.push(socket));
    const clients: Socket[] = [];
    while (clients.length < cases.length) {
      clients.push(dial());
      while (servers.length < clients.length) await setImmediate();
    }
    const carry = async (from: Socket, to: Socket, id: number, { length, piece, turns }) => {
      const [hash] = await Promise.all([readSlowly(to, turns), writeInPieces(from, bytesOf(id, length), piece)]);
      expect(hash).toBe(hashOf(bytesOf(id, length)));
    };
    await Promise.all(
      cases.flatMap(({ up, down }, id) => [
        carry(clients[id], servers[id], 2 * id, up),
        carry(servers[id], clients[id], 2 * id + 1, down),
      ]),
    );
    const sum = (way: 'up' | 'down') => cases.reduce((total, it) => total + it[way].length, 0);
    expect(traffic.snapshot()).toMatchObject([{ bytes_sent: sum('up'), bytes_received: sum('down') }]);
  });
  await fc.assert(property, { seed: 1, numRuns: 2, endOnFailure: true });
});

test.each(['client', 'server', 'guest', 'supervisor', 'cut-off'])('a break by the %s is a reset', async (breaker) => {
  let server: Socket;
  const { dial, open, stop, gateway, traffic } = await gatewayTo((socket) => {
    server = socket;
    socket.write('x');
  });
  const client = breaker === 'guest' ? await open() : dial();
  await once(client, 'data');
  const [atClient, atServer] = [outcome(client), outcome(server)];
  if (breaker === 'client') (client as Socket).resetAndDestroy();
  if (breaker === 'server') server.resetAndDestroy();
  if (breaker === 'guest') client.destroy();
  if (breaker === 'supervisor') stop();
  if (breaker === 'cut-off') [traffic.closeAll(), gateway.connections.resetAll()];
  if (!client.destroyed) expect(await atClient).toBe('ECONNRESET');
  if (breaker !== 'server') expect(await atServer).toBe('ECONNRESET');
});

test("a reset that comes together with a server's last bytes is not taken for its end", async () => {
  const { open } = await gatewayTo((socket) => {
    socket.resume().once('data', () => socket.write('half of it', () => socket.resetAndDestroy()));
  });
  const stream = await open();
  stream.write('x');
  expect(await outcome(stream)).not.toBe('end');
});

test('the policy refuses a port that is not listed', async () => {
  let reached = false;
  const other = await listen(() => (reached = true));
  const { open, log } = await gatewayTo(() => undefined);
  await outcome((await open(other)).end('hello'));
  expect({ reached, log }).toEqual({ reached: false, log: [expect.stringContaining(`deny :${other} 127.0.0.1`)] });
});

test.each([
  ['of no known kind', 'control  \n'],
  ['that is too long', `tcp ${'a'.repeat(600)} 443\n`],
  ['that never ends', 'a'.repeat(512)],
])('a request %s is reset before the gateway sees it', async (_, line) => {
  const { path, log } = await gatewayTo(() => undefined);
  const stream = new DataStream(connect({ path, allowHalfOpen: true }));
  stream.write(line);
  expect([await outcome(stream), log]).toEqual(['the other side broke off', []]);
});

test('only 1,024 connections may wait in silence, and only for ten seconds', async () => {
  const { path } = await gatewayTo(() => undefined);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const closings: Promise<unknown>[] = [];
  while (closings.length < 1025) {
    const socket = connect(path).resume();
    closings.push(once(socket, 'close'));
    await once(socket, 'connect');
    await setImmediate();
  }
  await closings.at(-1);
  expect(vi.getTimerCount()).toBe(1024);
  vi.advanceTimersByTime(10_000);
  await Promise.all(closings);
});

test('connections that together hold over 24 MiB unread are reset, down to that', async () => {
  const { gateway, path, stop } = await gatewayTo(() => undefined);
  stop();
  const held: DataStream[] = [];
  const admit = (stream) => gateway.connections.admit(stream) && held.push(stream);
  onTestFinished(await listenForData(`${path}-unread`, admit));
  const payload = Buffer.alloc(MIB);
  for (let count = 1; count <= 400; count++) {
    const stream = await openDataStream(`${path}-unread`, { kind: 'proxy' });
    while (held.length < count) await setImmediate();
    stream.write(payload);
  }
  const unread = () => held.reduce((sum, stream) => sum + (stream.destroyed ? 0 : stream.unreadBytes), 0);
  // The sum is taken once in every few MiB.
  await until(() => held.some((stream) => stream.destroyed) && unread() < 29 * MIB, { timeoutMs: 10_000 });
  expect(unread()).toBeGreaterThan(20 * MIB);
});
