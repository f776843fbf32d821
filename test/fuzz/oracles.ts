// What every parser promises. Each of these throws when the promise is broken.
import assert from 'node:assert/strict';
import { mkdirSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import type { Input } from './inputs.ts';

export const REFUSED = Symbol('refused');

/** The result, or `REFUSED` for the parser's own refusal: an error of this class, or a plain one with these words. */
export async function attempt<T>(
  refusal: RegExp | (new (...args: never[]) => Error),
  parse: () => T | Promise<T>,
): Promise<T | typeof REFUSED> {
  try {
    return await parse();
  } catch (error) {
    const isOwn =
      refusal instanceof RegExp ? error.constructor === Error && refusal.test(error.message) : error instanceof refusal;
    if (!isOwn) throw error;
    return REFUSED;
  }
}

/** Holds only for a sample that was left as it is. */
export function assertExpected({ expected }: Input, actual: unknown): void {
  if (expected !== undefined) assert.deepEqual(actual, expected);
}

/** Parses the input whole and in chunks, and gives the one result. */
export async function howeverCut<T>(input: Input, parse: (chunks: Buffer[]) => Promise<T>, maxChunks?: number) {
  const whole = await parse(input.chunks(1));
  assert.deepEqual(await parse(input.chunks(maxChunks)), whole, 'the result depends on where the chunks end');
  return whole;
}

/** `factor` is how many bytes of output the format lets one byte of input stand for. */
export function assertBounded({ bytes }: Input, output: unknown, factor: number, constant = 4096): void {
  const size = sizeOf(output);
  assert.ok(size <= constant + factor * bytes.length, `${bytes.length} bytes of input gave ${size} of output`);
}

/** The characters and bytes that a value holds, with 1 for each other leaf. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 1;
  let size = 0;
  // A stack of its own, since JSON may nest more deeply than calls can.
  for (const stack = [value]; stack.length > 0; ) {
    const next = stack.pop();
    for (const item of next instanceof Map || next instanceof Set ? next : Object.values(next)) {
      if (typeof item === 'object' && item !== null && !(item instanceof Uint8Array)) stack.push(item);
      else size += sizeOf(item);
    }
  }
  return size;
}

/** A byte stream that hands over exactly these chunks. */
export function streamOf(chunks: Buffer[]): Readable {
  let next = 0;
  return new Readable({
    // With 0, Node stops reading after a chunk that holds only part of a character.
    highWaterMark: 1,
    read() {
      process.nextTick(() => this.push(chunks[next++] ?? null));
    },
  });
}

/** An empty directory in the child's own, which the runner removes. */
export function emptyFolder(name: string): string {
  const path = resolve(name);
  rmSync(path, { recursive: true, force: true });
  mkdirSync(path, { recursive: true });
  return path;
}
