import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listenAt } from '../../../src/host/unix-socket.ts';
import { DataStream } from '../../../src/link/data-stream.ts';
import { deferred } from '../../../src/shared/waiting.ts';
import { world } from '../../lab/index.ts';

const END = Buffer.from('ffffffff', 'hex');

function frame(payload: Uint8Array): Buffer {
  const header = Buffer.alloc(4);
  header.writeUInt32BE(payload.length);
  return Buffer.concat([header, payload]);
}

/** A stream whose socket gives these bytes in reads of `size`, and then closes if told to. */
function receiving(bytes: Buffer, size: number, closes: boolean): DataStream {
  const socket = new Duplex({ read: () => undefined, write: (_, __, done) => done() });
  for (let at = 0; at < bytes.length; at += size) socket.push(Buffer.from(bytes.subarray(at, at + size)));
  if (closes) socket.push(null);
  return new DataStream(socket as Socket);
}

const payloads = fc.array(fc.uint8Array({ maxLength: 300 }));
const readSize = fc.integer({ min: 1, max: 700 });

test('frames survive any split of the bytes', async () => {
  const property = fc.asyncProperty(payloads, readSize, async (sent, size) => {
    const stream = receiving(Buffer.concat([...sent.map(frame), END]), size, false);
    expect(await buffer(stream)).toEqual(Buffer.concat(sent));
  });
  await fc.assert(property, { seed: 1 });
});

test('a socket that closes anywhere before the last byte of the end is a reset', async () => {
  const wire = Buffer.concat([frame(Buffer.from('one')), frame(END), END]);
  for (let length = 0; length < wire.length; length++)
    await expect(buffer(receiving(wire.subarray(0, length), 5, true))).rejects.toThrow('broke off');
});

test('bytes after the end are a reset', async () => {
  const stream = receiving(Buffer.concat([END, frame(Buffer.from('more'))]), 100, false);
  await expect(buffer(stream)).rejects.toThrow('after the end');
});

/** `reader` has stopped reading its socket, and the test decides when it probes. */
async function stalledPair() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const w = world();
  const accepted = deferred<Socket>();
  const server = await listenAt(join(w.root, 'data'), accepted.resolve, { allowHalfOpen: true, highWaterMark: 1 });
  const writerSocket = connect({ path: join(w.root, 'data'), allowHalfOpen: true });
  const readerSocket = await accepted.promise;
  w.defer(() => [server.close(), writerSocket.destroy(), readerSocket.destroy()]);
  const [writer, reader] = [new DataStream(writerSocket), new DataStream(readerSocket)];
  const sent = Buffer.alloc(200_000, 'abc');
  writer.write(sent);
  while (!readerSocket.isPaused() || readerSocket.readableLength === 0) await new Promise(setImmediate);
  return { writer, reader, sent, writerSocket, readerSocket };
}

test.each([false, true])('a reset reaches a side that does not read (half-closed: %s)', async (halfClosed) => {
  const { writer, reader, writerSocket } = await stalledPair();
  if (halfClosed) await once(reader.end(), 'finish');
  writer.destroy();
  await once(writerSocket, 'close');
  const failure = once(reader, 'error');
  vi.runOnlyPendingTimers();
  expect((await failure)[0].code).toBe('EPIPE');
});

test('a side that reads late gets everything from one that has long finished, and both sockets close', async () => {
  const { writer, reader, sent, writerSocket, readerSocket } = await stalledPair();
  const closed = Promise.all([once(writerSocket, 'close'), once(readerSocket, 'close')]);
  reader.end();
  await once(writer.end().resume(), 'close');
  vi.runOnlyPendingTimers();
  expect((await buffer(reader)).equals(sent)).toBe(true);
  await closed;
});
