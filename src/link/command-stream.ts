// One command's stdio, signals and status, as frames on one stream: a kind byte, a 32-bit length, the payload.
// Input is sent one frame at a time, each after the last was taken, so a signal never queues behind unread input.
import type { Readable, Writable } from 'node:stream';

const KINDS = [
  // From the operator
  'input',
  'inputEnd',
  'resize',
  'signal',
  'outputClosed',
  // From the sandbox
  'stdout',
  'stderr',
  'inputTaken',
  'exit',
] as const;

export type FrameKind = (typeof KINDS)[number];

export interface Frame {
  kind: FrameKind;
  payload: Buffer;
}

const HEADER_BYTES = 5;
const MAX_FRAME_BYTES = 1 << 20;

/** `sent` is called once the stream has taken the frame, or can no longer take it. */
export function writeFrame(stream: Writable, kind: FrameKind, payload: Buffer | string = '', sent?: () => void): void {
  const body = typeof payload === 'string' ? Buffer.from(payload) : payload;
  const header = Buffer.alloc(HEADER_BYTES);
  header[0] = KINDS.indexOf(kind);
  header.writeUInt32BE(body.length, 1);
  if (stream.writable) stream.write(Buffer.concat([header, body]), sent);
  else sent?.();
}

/** Throws at a frame that is unknown or too large. */
export async function* readFrames(stream: Readable): AsyncGenerator<Frame> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    pending = pending.length > 0 ? Buffer.concat([pending, chunk]) : chunk;
    while (pending.length >= HEADER_BYTES) {
      const kind = KINDS[pending.readUInt8(0)];
      const length = pending.readUInt32BE(1);
      if (!kind || length > MAX_FRAME_BYTES) throw new Error('a frame on the link is malformed');
      if (pending.length < HEADER_BYTES + length) break;
      yield { kind, payload: pending.subarray(HEADER_BYTES, HEADER_BYTES + length) };
      pending = pending.subarray(HEADER_BYTES + length);
    }
  }
}

export function exitStatusIn(payload: Buffer): number | undefined {
  return /^\d{1,3}$/.test(String(payload)) ? Number(String(payload)) & 255 : undefined;
}
