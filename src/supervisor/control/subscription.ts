import type { Readable } from 'node:stream';
import { PassThrough, pipeline } from 'node:stream';
import { errorCode } from '../../shared/errors.ts';
import type { SandboxEvent } from '../event-types.ts';
import { controlSocket, exchange, openRequest } from './client.ts';
import type { ControlRequest } from './protocol.ts';

export interface Subscription {
  events: AsyncIterable<SandboxEvent>;
  /** Events that are on their way still arrive. */
  end(): void;
  /** Ends it at once. */
  destroy(): void;
}

/** `undefined` when the sandbox has no supervisor. */
export async function subscribe(
  home: string,
  id: string,
  request: ControlRequest<'events'>,
): Promise<Subscription | undefined> {
  const answer = await openRequest(home, id, 'events', request).catch((error) => {
    // A supervisor from before there were events knows only this request, and only a background one has it.
    return exchange(controlSocket(home, id), 'messages', {}).catch(() => Promise.reject(error));
  });
  const stream = answer?.stream;
  if (!stream) return undefined;
  // With room of its own, the socket can close although nobody ever reads the events.
  const buffered = pipeline(stream, new PassThrough({ highWaterMark: 1 << 20 }), () => undefined);
  return { events: readEvents(buffered), end: () => stream.end(), destroy: () => buffered.destroy() };
}

/** It reads only a little ahead of its consumer, so a slow one costs little memory here. */
async function* readEvents(stream: Readable): AsyncGenerator<SandboxEvent> {
  let pending = '';
  let count = 0;
  try {
    for await (const text of stream.setEncoding('utf8')) {
      const lines = (pending + text).split('\n');
      pending = lines.pop() ?? '';
      for (const line of lines) {
        const value = JSON.parse(line);
        yield 'kind' in value && !('type' in value) ? fromMessage(value, ++count) : value;
      }
    }
  } catch (error) {
    // The subscription was destroyed, or the supervisor was killed. Either way no more events come.
    if (!['ERR_STREAM_PREMATURE_CLOSE', 'ECONNRESET', 'EPIPE'].includes(errorCode(error) ?? '')) throw error;
  }
}

function fromMessage({ kind, text }: { kind: string; text: string }, seq: number): SandboxEvent {
  const stamp = { seq, at: new Date().toISOString() };
  if (kind === 'announcement') return { ...stamp, type: 'handoff-announced', text };
  return { ...stamp, type: 'warning', source: 'supervisor', urgent: kind === 'alarm', text };
}
