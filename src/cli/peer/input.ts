import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import type { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError, usageError } from '../../agents/delivery/failure.ts';
import { errorMessage } from '../../shared/errors.ts';
import { readCapped } from '../../shared/streams.ts';
import type { Options } from './options.ts';

const MAX_BODY_BYTES = 4_000_000;

/** From exactly one of: an operand, `--message`, a private file, stdin. */
export async function readBody(options: Options, deadline: Deadline): Promise<string> {
  const { operands, message, 'message-file': file } = options;
  const given = [...operands, message, file].filter((source) => source !== undefined);
  if (given.length > 1)
    throw usageError('Give the message one way: as one argument, with --message, with --message-file or on stdin.');
  if (given.length === 0 && process.stdin.isTTY) throw usageError('There is no message.');
  if (file !== undefined) return readPrivateFile(file);
  return given[0] !== undefined && given[0] !== '-' ? given[0] : readStdinBody(deadline);
}

/** `undefined` when the input is too long, is not UTF-8, or does not end in time. */
export async function readStdin(maxBytes: number, deadline: Deadline): Promise<string | undefined> {
  const bytes = await deadline.race(readCapped(process.stdin, maxBytes).catch(() => undefined));
  return bytes && bytes.length <= maxBytes ? decode(bytes) : undefined;
}

async function readStdinBody(deadline: Deadline): Promise<string> {
  const body = await readStdin(MAX_BODY_BYTES, deadline);
  deadline.signal.throwIfAborted();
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

/** `undefined` unless the bytes are UTF-8. */
function decode(bytes: Buffer | undefined): string | undefined {
  const text = bytes?.toString();
  return text !== undefined && bytes?.equals(Buffer.from(text)) ? text : undefined;
}
