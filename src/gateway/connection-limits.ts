import type { Duplex } from 'node:stream';
import { DataStream } from '../link/data-stream.ts';
import { copyOf } from '../link/read-buffers.ts';
import { reset } from '../link/splice.ts';

/** Half of the link's HTTP/2 streams, so that commands always find a free one. */
export const MAX_CONNECTIONS = 512;
const MAX_UNREAD_BYTES = 24 << 20;
const SWEEP_EVERY_BYTES = 2 << 20;
/** About what Node spends on a chunk, however small. */
const CHUNK_BYTES = 512;

/** Caps the number of the sandbox's connections, and the unread bytes that they hold in the supervisor's memory. */
export class ConnectionLimits {
  readonly readingAhead = new Set<Duplex>();
  /** For each open stream, how many chunks have come since it was last read to the end. */
  private readonly backlogs = new Map<Duplex, number>();
  private readonly onReset: (reason: string) => void;
  private sinceSweep = 0;

  constructor(onReset: (reason: string) => void = () => undefined) {
    this.onReset = onReset;
  }

  /** Starts counting a stream. False when there are too many already. */
  admit(stream: Duplex): boolean {
    if (this.backlogs.size >= MAX_CONNECTIONS || stream.destroyed) return false;
    this.backlogs.set(stream, 0);
    stream.once('close', () => this.backlogs.delete(stream));
    // A paused stream emits no event when data arrives, so `push` is wrapped to count it.
    const push = stream.push.bind(stream);
    stream.push = (chunk: Buffer | null): boolean => push(chunk && this.count(stream, chunk));
    return true;
  }

  resetAll(): void {
    for (const stream of [...this.backlogs.keys()]) reset(stream);
  }

  find(matches: (stream: Duplex) => boolean): Duplex | undefined {
    return [...this.backlogs.keys()].find(matches);
  }

  private count(stream: Duplex, chunk: Buffer): Buffer {
    const backlog = this.backlogs.get(stream);
    if (backlog === undefined) return chunk;
    this.backlogs.set(stream, stream.readableLength > 0 ? backlog + 1 : 0);
    if (stream.readableLength === 0 && !stream.isPaused()) return chunk;
    this.sinceSweep += chunk.length + CHUNK_BYTES;
    if (this.sinceSweep > SWEEP_EVERY_BYTES) {
      this.sinceSweep = 0;
      setImmediate(() => this.sweep());
    }
    // A chunk is a slice of one read from the link, and would keep all of that alive while it waits.
    return stream.readableLength > 0 ? copyOf(chunk) : chunk;
  }

  /** Flow control bounds each stream's unread bytes and not their sum, so past the budget the fullest ones are reset. */
  private sweep(): void {
    const holders = [...this.backlogs]
      .filter(([stream]) => stream.readableLength > 0 && !stream.destroyed)
      .map(([stream, chunks]) => ({ stream, bytes: unreadBytes(stream) + chunks * CHUNK_BYTES }))
      .sort((a, b) => a.bytes - b.bytes);
    let total = 0;
    for (const { stream, bytes } of holders) {
      total += bytes;
      if (total <= MAX_UNREAD_BYTES) continue;
      reset(stream);
      this.onReset(`the sandbox has sent over ${MAX_UNREAD_BYTES >> 20} MiB that no server reads`);
    }
  }
}

function unreadBytes(stream: Duplex): number {
  return stream instanceof DataStream ? stream.unreadBytes : stream.readableLength;
}
