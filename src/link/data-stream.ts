// One of the sandbox's connections, on a Unix socket of its own. Such a socket has no reset: it ends in the same way
// whether its peer finished or died. So the bytes travel in frames, each after its 32-bit length, and only the length
// `END` is a clean end. Each side shuts the socket down once `END` has passed both ways. Any earlier close is a reset.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { type ConnectionRequest, encodeRequest } from './network.ts';
import { connectRecycling, copyOf, recycle } from './read-buffers.ts';

type Done = (error?: Error | null) => void;

const HEADER_BYTES = 4;
const END = 0xffffffff;
const PROBE_EVERY_MS = 500;

/** The guest's side. Rejects if nobody takes the connection. */
export async function openDataStream(path: string, request: ConnectionRequest): Promise<DataStream> {
  const socket = connectRecycling({ path, allowHalfOpen: true });
  await once(socket, 'connect');
  const stream = new DataStream(socket);
  stream.write(encodeRequest(request));
  return stream;
}

export class DataStream extends Duplex {
  private readonly socket: Socket;
  /** The next frame's length so far, and how many of its bytes have come. */
  private header = { value: 0, bytes: 0 };
  /** How many bytes of the current frame are still to come. */
  private remaining = 0;
  private sentEnd = false;
  private receivedEnd = false;
  private probeTimer: NodeJS.Timeout | undefined;

  /** The socket must allow half-open connections. */
  constructor(socket: Socket) {
    super();
    this.socket = socket;
    const broke = (): void => {
      if (!this.sentEnd || !this.receivedEnd) this.destroy(new Error('the other side broke off'));
    };
    this.on('error', () => this.destroy());
    socket.on('error', (error) => this.destroy(error));
    socket.on('end', broke).on('close', broke);
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
  }

  /** What has left the kernel and waits in this process. */
  get unreadBytes(): number {
    return this.readableLength + this.socket.readableLength;
  }

  override _read(): void {
    this.socket.resume();
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, done: Done): void {
    this.send([chunk], done);
  }

  override _writev(writes: { chunk: Buffer }[], done: Done): void {
    const chunks = writes.map(({ chunk }) => chunk);
    this.send(chunks, done);
  }

  override _final(done: Done): void {
    this.socket.write(headerOf(END), done);
    this.sentEnd = true;
    if (this.receivedEnd) this.socket.end();
  }

  override _destroy(error: Error | null, done: Done): void {
    clearTimeout(this.probeTimer);
    // After a clean end the socket closes by itself, once the other side has read everything.
    if (error || !this.socket.writableEnded) this.socket.destroy();
    done(error);
  }

  private send(chunks: Buffer[], done: Done): void {
    const last = chunks.length - 1;
    this.socket.cork();
    this.socket.write(headerOf(chunks.reduce((sum, chunk) => sum + chunk.length, 0)));
    for (const [index, chunk] of chunks.entries()) this.socket.write(chunk, index === last ? done : undefined);
    this.socket.uncork();
  }

  private receive(chunk: Buffer): void {
    if (this.destroyed) return;
    const hadEnded = this.receivedEnd;
    const payload = this.unframe(chunk);
    if (!payload) return void this.destroy(new Error('a frame came after the end'));
    const hasRoom = payload.length === 0 || this.push(detached(payload, chunk));
    if (this.receivedEnd && !hadEnded) {
      this.push(null);
      if (this.sentEnd) this.socket.end();
    } else if (!hasRoom) {
      this.socket.pause();
      this.probeSoon();
    }
  }

  /** Joins the payloads in place, so that one read gives one chunk however small its frames. */
  private unframe(chunk: Buffer): Buffer | undefined {
    let [start, end] = [0, 0];
    for (let offset = 0; offset < chunk.length; ) {
      if (this.remaining === 0) {
        if (!this.readHeader(chunk[offset++] as number)) return undefined;
        continue;
      }
      const length = Math.min(this.remaining, chunk.length - offset);
      if (start === end) [start, end] = [offset, offset];
      else chunk.copyWithin(end, offset, offset + length);
      end += length;
      offset += length;
      this.remaining -= length;
    }
    return chunk.subarray(start, end);
  }

  /** Takes one byte of a length. False if it is not allowed: only empty frames may follow `END`. */
  private readHeader(byte: number): boolean {
    const { header } = this;
    header.value = header.value * 256 + byte;
    if (this.receivedEnd && byte !== 0) return false;
    if (++header.bytes < HEADER_BYTES) return true;
    if (header.value === END) this.receivedEnd = true;
    else this.remaining = header.value;
    this.header = { value: 0, bytes: 0 };
    return true;
  }

  /** A paused socket does not notice that its peer has closed, but a write fails then. So it sends empty frames. */
  private probeSoon(): void {
    this.probeTimer ??= setTimeout(() => {
      this.probeTimer = undefined;
      if (!this.socket.isPaused() || !this.socket.writable) return;
      if (this.socket.writableLength === 0) this.socket.write(headerOf(0));
      this.probeSoon();
    }, PROBE_EVERY_MS).unref();
  }
}

/** A small part of a chunk is copied, or it would keep all of that alive while it waits. */
function detached(part: Buffer, chunk: Buffer): Buffer {
  if (part.length >= chunk.length / 2) return part;
  const copy = copyOf(part);
  recycle(chunk);
  return copy;
}

function headerOf(length: number): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header.writeUInt32BE(length);
  return header;
}
