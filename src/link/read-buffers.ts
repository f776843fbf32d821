// Node reads a socket 64 KiB at a time, each into a new buffer. For bulk data that costs more than the copying does.
import { connect, type NetConnectOpts, type Socket } from 'node:net';

const SCRATCH_BYTES = 64 << 10;
const BULK_BUFFER_BYTES = 2 << 20;
/** A shorter read is copied out, and suggests that the bulk has passed. */
const SHORT_READ_BYTES = 16 << 10;
/** With the buffer for the next read, these two cap the memory of the whole process. */
const MAX_BULK_READERS = 4;
const MAX_LOANS = 3;

/** Every socket reads into this until it fills it. What lands here is copied out at once. */
let scratch: Buffer | undefined;
const bulkReaders = new Set<Reader>();
/** The owner of each buffer that a chunk still refers to. */
const lenders = new WeakMap<ArrayBufferLike, Reader>();

/** Like `net.connect`, but bulk data comes in large chunks, whose memory is read into again after `recycle`. */
export function connectRecycling(options: NetConnectOpts): Socket {
  const reader = new Reader();
  const socket: Socket = connect({
    ...options,
    onread: { buffer: () => reader.nextBuffer(), callback: (length) => socket.push(reader.takeChunk(length)) },
  });
  return socket.once('close', () => reader.leaveBulk());
}

/** Call once nothing refers to any part of the chunk. Does nothing for a chunk that was not lent. */
export function recycle({ buffer }: Buffer): void {
  lenders.get(buffer)?.takeBack(buffer);
  lenders.delete(buffer);
}

/** In memory of its own: a slice of Node's shared pool would keep all of that alive while it waits. */
export function copyOf(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  bytes.copy(copy);
  return copy;
}

/** One socket's buffers. No other socket ever gets one, so a late write cannot send another connection's bytes. */
class Reader {
  /** The first is for the next read. */
  private free: Buffer[] = [];
  private loans = 0;

  nextBuffer(): Buffer {
    scratch ??= Buffer.allocUnsafeSlow(SCRATCH_BYTES);
    if (!bulkReaders.has(this)) return scratch;
    this.free[0] ??= Buffer.allocUnsafeSlow(BULK_BUFFER_BYTES);
    return this.free[0];
  }

  /** What the last read has brought. */
  takeChunk(length: number): Buffer {
    const chunk = this.nextBuffer().subarray(0, length);
    if (!bulkReaders.has(this)) {
      if (length === SCRATCH_BYTES && bulkReaders.size < MAX_BULK_READERS) bulkReaders.add(this);
    } else if (length < SHORT_READ_BYTES) {
      if (this.loans === 0) this.leaveBulk();
    } else if (this.loans < MAX_LOANS) {
      this.loans++;
      this.free.shift();
      lenders.set(chunk.buffer, this);
      return chunk;
    }
    return copyOf(chunk);
  }

  takeBack(memory: ArrayBufferLike): void {
    this.loans--;
    this.free.push(Buffer.from(memory));
  }

  leaveBulk(): void {
    bulkReaders.delete(this);
    this.free = [];
  }
}
