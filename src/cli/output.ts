// Node takes milliseconds to set up `process.stdout`, which is longer than some commands take.
import { writeSync } from 'node:fs';
import { unless } from '../shared/errors.ts';
import { printableLines } from '../shared/text.ts';

let streams: NodeJS.WriteStream[] = [];

/** From now on a reader that has gone, or a closed terminal, does not stop the clean-up. */
export function openStreams(): void {
  if (streams.length > 0) return;
  streams = [process.stdout, process.stderr];
  for (const stream of streams) stream.on('error', () => undefined);
}

/** Writes straight to descriptor 1, and sets up `process.stdout` only for what that does not take at once. */
export function print(text: string): void {
  const bytes = Buffer.from(text);
  const taken = unless(['EAGAIN', 'EPIPE', 'EIO'], () => writeSync(1, bytes)) ?? 0;
  if (taken === bytes.length) return;
  openStreams();
  process.stdout.write(bytes.subarray(taken));
}

/** JSON leaves C1 controls and bidi marks raw. On a terminal they become escapes, which mean the same to a parser. */
export function printJson(json: string): void {
  process.stdout.write(process.stdout.isTTY ? printableLines(json) : json);
}

/** A pipe gets a sandbox's text as it is. A terminal gets its control characters as escapes, but for line feeds and tabs. */
export function printUntrusted(text: string): void {
  process.stdout.write(process.stdout.isTTY ? text.split('\t').map(printableLines).join('\t') : text);
}

/** Prints a line for each value, at the reader's pace and until it leaves. Gives their number. */
export async function printLines<T>(values: AsyncIterable<T>, format: (value: T) => string): Promise<number> {
  let count = 0;
  for await (const value of values) {
    count++;
    const line = `${format(value)}\n`;
    if (await new Promise((done) => process.stdout.write(process.stdout.isTTY ? printableLines(line) : line, done)))
      break;
  }
  return count;
}

/** Flushes the output and exits. Waiting for the event loop to empty would hang on an open stdin. */
export async function exit(status: number): Promise<void> {
  await Promise.all(streams.map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(status);
}
