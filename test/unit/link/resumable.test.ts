import { createHash } from 'node:crypto';
import { Duplex, PassThrough, Transform } from 'node:stream';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { encodeFrame } from '../../../src/link/frames.ts';
import { ResumableStream } from '../../../src/link/resumable.ts';
import { until } from '../../lab/index.ts';

afterEach(() => void vi.useRealTimers());

/** The two ends of a connection that breaks in the middle of a chunk, once either way has carried its share. */
function cable(shares = [Infinity, Infinity]) {
  const ways = shares.map((share) => {
    let room = share;
    return new Transform({
      transform(chunk, _encoding, done) {
        this.push(chunk.subarray(0, Math.max(0, room)));
        room -= chunk.length;
        if (room < 0) setImmediate(() => ends.map((end) => end.destroy()));
        done();
      },
    });
  });
  const ends = [0, 1].map((side) => Duplex.from({ readable: ways[side], writable: ways[1 - side] }));
  return ends;
}

test('whatever bytes the connections break at, each end gets all that the other wrote, once and in order', async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 150_000 }), { minLength: 1, maxLength: 8 });
  const cuts = fc.array(fc.tuple(fc.nat(200_000), fc.nat(200_000)), { maxLength: 6 });
  const property = fc.asyncProperty(sizes, sizes, cuts, async (left, right, shares) => {
    const ends = [left, right].map((chunks, side) => {
      const stream = new ResumableStream();
      const parts = chunks.map((size, n) =>
        createHash('shake128', { outputLength: size }).update(`${side} ${n}`).digest(),
      );
      const got: Buffer[] = [];
      for (const part of parts) stream.write(part);
      return { stream: stream.on('data', (chunk) => got.push(chunk)), sent: Buffer.concat(parts), got };
    });
    const isDone = () => ends.every(({ got }, side) => Buffer.concat(got).length >= ends[1 - side].sent.length);
    for (const share of [...shares, undefined]) {
      const connections = cable(share);
      let isBroken = false;
      void Promise.all(ends.map(({ stream }, side) => stream.carryOver(connections[side]))).then(
        () => (isBroken = true),
      );
      while (!isBroken && !isDone()) await new Promise(setImmediate);
    }
    expect(ends.map(({ got }, side) => Buffer.concat(got).equals(ends[1 - side].sent))).toEqual([true, true]);
    for (const { stream } of ends) stream.destroy();
  });
  await fc.assert(property, { seed: 22, numRuns: 150 });
});

test('with no connection a writer is held up at the window, and goes on when one comes', async () => {
  const [near, far] = [new ResumableStream(), new ResumableStream().resume()];
  let written = 0;
  for (let n = 0; n < 20; n++) near.write(Buffer.alloc(1 << 20), () => written++);
  await new Promise(setImmediate);
  expect(written).toBeLessThan(4);
  const [a, b] = cable();
  void Promise.all([near.carryOver(a), far.carryOver(b)]);
  await until(() => written === 20);
  for (const stream of [near, far]) stream.destroy();
});

test('a silent connection is given up, and the stream stays', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const stream = new ResumableStream();
  const silent = Duplex.from({ readable: new PassThrough(), writable: new PassThrough().resume() });
  const carrying = stream.carryOver(silent);
  await vi.advanceTimersByTimeAsync(20_000);
  expect(silent.destroyed).toBe(false);
  await vi.advanceTimersByTimeAsync(4000);
  await carrying;
  expect([silent.destroyed, stream.destroyed]).toEqual([true, false]);
});

test('a peer that acknowledges what was never sent ends the stream', async () => {
  const stream = new ResumableStream().on('error', () => undefined);
  const [near, far] = cable();
  far.on('error', () => undefined).write(encodeFrame(['data', 'ack'], 'ack', Buffer.from([0, 0, 0, 0, 0, 9])));
  await stream.carryOver(near);
  expect(stream.errored?.message).toMatch(/lost its place/);
});
