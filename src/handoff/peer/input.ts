import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { characters, decode, MAX_BODY_CHARACTERS } from '../../agents/delivery/body.ts';
import type { Budget } from '../../agents/delivery/budget.ts';
import { PeerError, tooLarge, usageError } from '../../agents/delivery/failure.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { Options } from './options.ts';

const MAX_BODY_BYTES = 4_000_000;

/** From exactly one of: an operand, `--message`, a private file, stdin. */
export async function readBody(options: Options, budget: Budget): Promise<string> {
  const { operands, message, 'message-file': file } = options;
  const given = [...operands, message, file].filter((source) => source !== undefined);
  if (given.length > 1)
    throw usageError('Give the message one way: as one argument, with --message, with --message-file or on stdin.');
  if (given.length === 0 && process.stdin.isTTY) throw usageError('There is no message.');
  const body =
    file !== undefined
      ? readPrivateFile(file)
      : given[0] !== undefined && given[0] !== '-'
        ? given[0]
        : await readStdinBody(budget);
  if (body.trim() === '') throw usageError('The message is empty.');
  if (characters(body) > MAX_BODY_CHARACTERS) throw tooLarge('a million characters');
  return body;
}

/** `undefined` when the input is too long, or does not end within the budget. */
export async function readBounded(input: Readable, maxBytes: number, budget: Budget): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  const read = async (): Promise<Buffer | undefined> => {
    for await (const chunk of input as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > maxBytes) return undefined;
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  };
  return budget.race(read().catch(() => undefined));
}

async function readStdinBody(budget: Budget): Promise<string> {
  const body = decode(await readBounded(process.stdin, MAX_BODY_BYTES, budget));
  budget.signal.throwIfAborted();
  if (body !== undefined) return body;
  throw new PeerError(
    'invalid_message_input',
    'stdin did not end in time, is over 4 MB or is not UTF-8.',
    'Nothing was sent. Use --message-file.',
  );
}

function readPrivateFile(path: string): string {
  const fix = 'Use a regular UTF-8 file of your own, of at most 4 MB, with mode 600.';
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(file);
    if (!stats.isFile() || stats.uid !== process.getuid?.() || stats.mode & 0o077)
      throw new Error('it is not a private file');
    const body = stats.size <= MAX_BODY_BYTES ? decode(readFileSync(file)) : undefined;
    if (body !== undefined) return body;
  } catch (error) {
    throw new PeerError('unsafe_message_file', `${path} cannot be the message: ${errorMessage(error)}`, fix);
  } finally {
    if (file !== undefined) closeSync(file);
  }
  throw new PeerError('invalid_private_message_file', `${path} is too large, or is not UTF-8.`, fix);
}
