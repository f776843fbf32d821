import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';

export interface SpliceOptions {
  /** The streams that may buffer beyond their high-water mark. A sandbox's connections share one set, to cap memory. */
  readingAhead?: Set<Duplex>;
  resetRight?(stream: Duplex): void;
}

const READ_AHEAD_BYTES = 2 << 20;
const MAX_READING_AHEAD = 4;
const BULK_BYTES = 8 << 10;

/** Joins two byte streams. A half-close passes through, and a break on either side resets the other. */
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
    if (chunk.length >= BULK_BYTES && !to.writableCorked) {
      to.cork();
      setImmediate(() => to.uncork());
    }
    if (!to.write(chunk) && !mayReadAhead()) from.pause();
  });
  from.resume();
}

function passEnd(from: Duplex, to: Duplex, resetPeer: (stream: Duplex) => void): void {
  let ended = false;
  const end = (): void => {
    // An HTTP/2 stream also says "end" when it was cut off.
    ended = !(from as { rstCode?: number }).rstCode && !from.destroyed;
    if (ended) to.end();
  };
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

/** Closes a stream so that its peer sees a failure, never a clean end. */
export function reset(stream: Duplex): void {
  if (stream.destroyed) return;
  // libuv cannot reset a socket that is shutting down, and would leak it.
  const shuttingDown = stream.writableEnded && stream.writableLength === 0;
  const isPlainTcp = stream.constructor === Socket && (stream as Socket).localPort !== undefined;
  if (isPlainTcp && !shuttingDown) (stream as Socket).resetAndDestroy();
  else stream.destroy(new Error('the other side broke off'));
}
