import { Duplex } from 'node:stream';
import { asSandyError, errorToJson } from '../../shared/errors.ts';

/** It has room for a whole agent log. */
const MAX_UNREAD_BYTES = 32 << 20;

/**
 * The stream that follows a reply, with one JSON line for each value that `produce` sends. It ends with `produce`, whose
 * signal is aborted when the client goes or falls too far behind.
 */
export function feed<T>(produce: (send: (value: T) => void, signal: AbortSignal) => Promise<void>): Duplex {
  const gone = new AbortController();
  const stream = new Duplex({ read: () => undefined, write: (_chunk, _encoding, done) => done() });
  const push = (line: object): void => void stream.push(`${JSON.stringify(line)}\n`);
  const send = (value: T): void => {
    if (stream.readableLength > MAX_UNREAD_BYTES) stream.destroy();
    else if (!stream.destroyed) push({ value });
  };
  for (const event of ['finish', 'close']) stream.once(event, () => gone.abort());
  void produce(send, gone.signal)
    .catch((error) => gone.signal.aborted || push(errorToJson(asSandyError(error))))
    .finally(() => stream.push(null));
  return stream;
}
