// One command's stdio, signals and status, as frames on one stream.
// Input is sent one frame at a time, each after the last was taken, so a signal never queues behind unread input.
import type { Readable, Writable } from 'node:stream';
import { decodeFrames, encodeFrame, type Frame } from './frames.ts';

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

/** `sent` is called once the stream has taken the frame, or can no longer take it. */
export function writeFrame(stream: Writable, kind: FrameKind, payload: Buffer | string = '', sent?: () => void): void {
  if (stream.writable) stream.write(encodeFrame(KINDS, kind, payload), sent);
  else sent?.();
}

/** Throws at a frame that is unknown or too large. */
export function readFrames(stream: Readable): AsyncGenerator<Frame<FrameKind>> {
  return decodeFrames(KINDS, stream);
}

export function exitStatusIn(payload: Buffer): number | undefined {
  return /^\d{1,3}$/.test(String(payload)) ? Number(String(payload)) & 255 : undefined;
}
