import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { errorCode } from '../shared/errors.ts';
import { recycle } from './read-buffers.ts';

export interface SpliceOptions {
  /** The streams that may buffer beyond their high-water mark. A sandbox's connections share one set, to cap memory. */
  readingAhead?: Set<Duplex>;
  resetRight?(stream: Duplex): void;
}

const READ_AHEAD_BYTES = 2 << 20;
const MAX_READING_AHEAD = 4;
const BULK_BYTES = 8 << 10;
const USUAL_CHUNK_BYTES = 64 << 10;

/**
 * Joins two byte streams. A half-close passes through, and a break on either side resets the other. Neither may still
 * refer to a chunk when it calls its write done, since that memory may then be read into again.
 */
export function splice(left: Duplex, right: Duplex, options: SpliceOptions = {}): void {
  const { readingAhead, resetRight = reset } = options;
  passEnd(left, right, resetRight);
  passEnd(right, left, reset);
  passBytes(left, right, readingAhead);
  passBytes(right, left, readingAhead);
}

/** Like `pipe`, but bulk data that arrives in one turn of the event loop leaves in one write. */
function passBytes(from: Duplex, to: Duplex, readingAhead: Set<Duplex> | undefined): void {
  const mayReadAhead = (): boolean => {
    if (readingAhead && readingAhead.size < MAX_READING_AHEAD) readingAhead.add(to);
    return readingAhead?.has(to) === true && to.writableLength < READ_AHEAD_BYTES;
  };
  for (const event of ['drain', 'finish', 'close']) to.on(event, () => readingAhead?.delete(to));
  to.on('drain', () => from.resume());
  from.on('data', (chunk: Buffer) => {
    if (!to.writable) return;
    // A chunk beyond Node's usual size is a batch already, and gains nothing by waiting for more.
    const isBatch = chunk.length > USUAL_CHUNK_BYTES;
    if (!isBatch && chunk.length >= BULK_BYTES && !to.writableCorked) {
      to.cork();
      setImmediate(() => to.uncork());
    }
    // Node 20 calls a stream full after a large write, even if all of it has left.
    const hasRoom = to.write(chunk, (error) => error || recycle(chunk)) || to.writableLength === 0;
    if (!hasRoom && (isBatch || !mayReadAhead())) from.pause();
  });
  from.resume();
}

function passEnd(from: Duplex, to: Duplex, resetPeer: (stream: Duplex) => void): void {
  let ended = false;
  const pass = (): void => {
    // An HTTP/2 stream also says "end" when it was cut off.
    ended = !(from as { rstCode?: number }).rstCode && !from.destroyed;
    if (ended) to.end();
  };
  const end = (): void => confirmEnd(from, pass);
  const closed = (): void => {
    if (ended && from.writableEnded && !from.errored) return;
    to.uncork();
    resetPeer(to);
  };
  from.on('error', () => from.destroy());
  if (from.readableEnded) end();
  if (from.destroyed) closed();
  else from.once('end', end).once('close', closed);
}

/**
 * Node 20 reports a reset that comes together with the last bytes as a clean end. The socket then has no peer, and an
 * empty write fetches its error. That write goes past the stream, which any other error would destroy.
 */
function confirmEnd(stream: Duplex, confirmed: () => void): void {
  if (isPlainTcp(stream) && stream.writable && stream.writableLength === 0 && stream.remoteAddress === undefined) {
    stream._write(Buffer.alloc(0), 'buffer' as BufferEncoding, (error) =>
      errorCode(error) === 'ECONNRESET' ? stream.destroy(error as Error) : confirmed(),
    );
  } else confirmed();
}

function isPlainTcp(stream: Duplex): stream is Socket {
  return stream.constructor === Socket && (stream as Socket).localPort !== undefined;
}

/** Closes a stream so that its peer sees a failure, never a clean end. */
export function reset(stream: Duplex): void {
  if (stream.destroyed) return;
  // libuv cannot reset a socket that is shutting down, and would leak it.
  const shuttingDown = stream.writableEnded && stream.writableLength === 0;
  if (isPlainTcp(stream) && !shuttingDown) stream.resetAndDestroy();
  else stream.destroy(new Error('the other side broke off'));
}
