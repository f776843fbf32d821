import type { Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';

/** Each gives what it has when the body breaks off, where the default is to fail. */
const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH })],
  ['deflate', () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH })],
  ['br', () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })],
]);
/** The reply does not wait for the meter, so this much may queue before the meter gives up on the rest. */
const MAX_QUEUED_BYTES = 1 << 20;

export interface Sink {
  write(chunk: Buffer): void;
  /** Resolves once all that was written has been passed on. */
  end(): Promise<void>;
}

/** The client's `Accept-Encoding`, less what the meter could not read. */
export function readableEncodings(accepted = ''): string {
  const offers = accepted.split(',').map((offer) => offer.trim());
  return (
    offers.filter((offer) => DECOMPRESSORS.has(offer.replace(/\s*;.*/, '').toLowerCase())).join(', ') || 'identity'
  );
}

/** Passes a body on without its `Content-Encoding`. `undefined` for an encoding that is not known. */
export function decompressing(encoding: string | undefined, onData: (chunk: Buffer) => void): Sink | undefined {
  const name = encoding?.trim().toLowerCase() || 'identity';
  if (name === 'identity') return { write: onData, end: async () => undefined };
  const stream = DECOMPRESSORS.get(name)?.();
  if (!stream) return undefined;
  const closed = new Promise<void>((resolve) => stream.once('close', resolve));
  stream.on('data', onData).on('error', () => stream.destroy());
  return {
    write(chunk) {
      if (stream.writableLength > MAX_QUEUED_BYTES) stream.end();
      if (stream.writable) stream.write(chunk);
    },
    end() {
      stream.end();
      return closed;
    },
  };
}
