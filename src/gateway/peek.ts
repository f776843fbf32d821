import type { Readable } from 'node:stream';

export const MAX_PEEKED_BYTES = 64 << 10;
const MAX_READS = 2048;
const TIMEOUT_MS = 30_000;

/** Reads until `judge` has a verdict on the bytes so far, and puts them back. `undefined` if it never has one. */
export function peek<T>(
  stream: Readable,
  judge: (bytes: Buffer) => T | undefined,
  timeoutMs = TIMEOUT_MS,
): Promise<T | undefined> {
  return new Promise((resolve) => {
    let bytes: Buffer = Buffer.alloc(0);
    let reads = 0;
    const finish = (verdict?: T): void => {
      clearTimeout(timer);
      stream.pause().off('data', read).off('end', giveUp).off('close', giveUp);
      if (verdict !== undefined) stream.unshift(bytes);
      resolve(verdict);
    };
    const giveUp = (): void => finish();
    const read = (chunk: Buffer): void => {
      bytes = Buffer.concat([bytes, chunk]);
      const verdict = judge(bytes);
      if (verdict !== undefined || bytes.length > MAX_PEEKED_BYTES || ++reads > MAX_READS) finish(verdict);
    };
    const timer = setTimeout(giveUp, timeoutMs).unref();
    if (stream.destroyed || stream.readableEnded) giveUp();
    else stream.on('data', read).on('end', giveUp).on('close', giveUp).resume();
  });
}
