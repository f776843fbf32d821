import type { Duplex } from 'node:stream';
import { reset } from '../link/network.ts';

/** Half of the link's streams, so that commands always find room. */
export const MAX_CONNECTIONS = 512;
const MAX_BUFFERED_BYTES = 24 << 20;
/** So few streams cannot fill the budget, however full their windows are. */
const HARMLESS_STREAMS = 16;
const SWEEP_MS = 10;

/** Bounds what the sandbox's connections can hold of the supervisor. */
export class Budget {
  private readonly streams = new Set<Duplex>();
  private sweeper: NodeJS.Timeout | undefined;

  /** False when there are too many already. */
  admit(stream: Duplex): boolean {
    if (this.streams.size >= MAX_CONNECTIONS || stream.destroyed) return false;
    this.streams.add(stream.once('close', () => this.streams.delete(stream)));
    if (this.streams.size > HARMLESS_STREAMS) this.sweeper ??= setInterval(() => this.sweep(), SWEEP_MS).unref();
    return true;
  }

  find(matches: (stream: Duplex) => boolean): Duplex | undefined {
    return [...this.streams].find(matches);
  }

  /** HTTP/2 bounds each stream's unread bytes and not their sum, so past the budget the fullest ones are reset. */
  private sweep(): void {
    if (this.streams.size <= HARMLESS_STREAMS) {
      clearInterval(this.sweeper);
      this.sweeper = undefined;
    }
    const held = (stream: Duplex): number => stream.readableLength + stream.writableLength;
    let total = 0;
    for (const stream of this.streams) total += held(stream);
    if (total <= MAX_BUFFERED_BYTES) return;
    for (const stream of [...this.streams].sort((a, b) => held(b) - held(a))) {
      if (total <= MAX_BUFFERED_BYTES) break;
      total -= held(stream);
      reset(stream);
    }
  }
}
