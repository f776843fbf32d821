import { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { splice } from '../../../src/link/splice.ts';

const CHUNK = Buffer.alloc(64 << 10);
const MIB = 1 << 20;

/** A server with 8 MiB to give, joined to a client that takes nothing. */
async function stalledDownload(readingAhead) {
  let left = (8 * MIB) / CHUNK.length;
  const server = new Duplex({ read: () => left-- > 0 && server.push(CHUNK), write: (_, __, done) => done() });
  const client = new Duplex({ read: () => undefined, write: () => undefined });
  splice(client, server, { readingAhead });
  for (let turn = 0; turn < 5; turn++) await setImmediate();
  return client;
}

test('only four connections read ahead of a stalled client, and one that closes makes room', async () => {
  const readingAhead = new Set();
  const clients = [];
  for (let n = 0; n < 6; n++) clients.push(await stalledDownload(readingAhead));
  const held = clients.map((client) => client.writableLength);
  expect(held).toEqual([2 * MIB, 2 * MIB, 2 * MIB, 2 * MIB, CHUNK.length, CHUNK.length]);

  clients[0].destroy();
  await setImmediate();
  expect((await stalledDownload(readingAhead)).writableLength).toBe(2 * MIB);
});

test('by default nothing is read ahead', async () => {
  expect((await stalledDownload(undefined)).writableLength).toBe(CHUNK.length);
});
