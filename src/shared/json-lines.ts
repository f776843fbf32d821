import type { Readable, Writable } from 'node:stream';
import { type JsonObject, parseObject } from './json.ts';
import { PendingBytes } from './pending-bytes.ts';

export function writeLine(stream: Writable, value: unknown): void {
  if (stream.writable) stream.write(`${JSON.stringify(value)}\n`);
}

/** Calls `handle` for each line. A line that is too long, or is not a JSON object, destroys the stream. */
export function onLines(stream: Readable, maxBytes: number, handle: (value: JsonObject) => void): void {
  let pending = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? '';
    for (const line of lines) {
      const value = line.length <= maxBytes ? parseObject(line) : undefined;
      if (!value || stream.destroyed) return void stream.destroy();
      handle(value);
    }
    if (pending.length > maxBytes) stream.destroy();
  });
}

/** Reads only a little ahead of its consumer. Throws at a line that is too long, and drops a last one with no end. */
export async function* linesOf(stream: Readable, maxLength = Number.POSITIVE_INFINITY): AsyncGenerator<string> {
  let pending = '';
  for await (const text of stream.setEncoding('utf8')) {
    const lines: string[] = text.split('\n');
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? '';
    yield* lines;
    if (pending.length > maxLength) throw new Error(`a line has more than ${maxLength} characters`);
  }
}

/** Reads one line and leaves what follows it in the stream. `undefined` if no valid line comes. */
export function firstLine(stream: Readable, maxBytes: number): Promise<JsonObject | undefined> {
  return new Promise((resolve) => {
    const line = new PendingBytes();
    const finish = (value?: JsonObject): void => {
      stream.off('readable', read).off('close', closed);
      resolve(value);
    };
    const closed = (): void => finish();
    const read = (): void => {
      for (let chunk = stream.read(); chunk !== null; chunk = stream.read()) {
        const end = chunk.indexOf('\n');
        line.append(end < 0 ? chunk : chunk.subarray(0, end));
        if (end < 0 && line.length <= maxBytes) continue;
        finish(line.length > maxBytes ? undefined : parseObject(line.bytes.toString()));
        if (end >= 0 && end + 1 < chunk.length) stream.unshift(chunk.subarray(end + 1));
        return;
      }
    };
    stream.on('readable', read).on('close', closed);
  });
}
