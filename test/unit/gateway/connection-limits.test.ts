import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { ConnectionLimits } from '../../../src/gateway/connection-limits.ts';
import { until } from '../../lab/index.ts';

test('a stream that hoards tiny chunks is reset, and its neighbour is not', async () => {
  const connections = new ConnectionLimits();
  const [hoarder, neighbour] = [new PassThrough().on('error', () => undefined), new PassThrough()];
  for (const stream of [hoarder, neighbour]) connections.admit(stream);
  for (let count = 0; count < 16; count++) neighbour.push(Buffer.alloc(1 << 16));
  for (let count = 0; count < 60_000; count++) hoarder.push(Buffer.alloc(1));
  await until(() => hoarder.destroyed);
  expect(neighbour.read(1 << 20)).toHaveLength(1 << 20);
});
