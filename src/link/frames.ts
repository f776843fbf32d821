// Messages on a byte stream. Each is a kind byte, a 32-bit length and the payload. `kinds` gives each byte its name.
import { PendingBytes } from '../shared/pending-bytes.ts';

export interface Frame<Kind> {
  kind: Kind;
  payload: Buffer;
}

const HEADER_BYTES = 5;
const MAX_FRAME_BYTES = 1 << 20;

export function encodeFrame<Kind>(kinds: readonly Kind[], kind: Kind, payload: Buffer | string = ''): Buffer {
  const body = typeof payload === 'string' ? Buffer.from(payload) : payload;
  const header = Buffer.alloc(HEADER_BYTES);
  header[0] = kinds.indexOf(kind);
  header.writeUInt32BE(body.length, 1);
  return Buffer.concat([header, body]);
}

/** Throws at a frame that is unknown or too large. A last frame that is cut short is dropped. */
export async function* decodeFrames<Kind>(
  kinds: readonly Kind[],
  stream: AsyncIterable<Buffer>,
): AsyncGenerator<Frame<Kind>> {
  const pending = new PendingBytes();
  for await (const chunk of stream) {
    pending.append(chunk);
    while (pending.length >= HEADER_BYTES) {
      const { bytes } = pending;
      const kind = kinds[bytes.readUInt8(0)];
      const length = bytes.readUInt32BE(1);
      if (!kind || length > MAX_FRAME_BYTES) throw new Error('a frame on the link is malformed');
      if (pending.length < HEADER_BYTES + length) break;
      yield { kind, payload: pending.take(HEADER_BYTES + length).subarray(HEADER_BYTES) };
    }
  }
}
