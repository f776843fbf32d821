import type { Readable } from 'node:stream';
import { PassThrough, pipeline } from 'node:stream';
import { errorCode, errorFromJson } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { linesOf } from '../../shared/json-lines.ts';
import type { SandboxEvent } from '../event-types.ts';
import { controlSocket, exchange, openRequest } from './client.ts';
import type { ControlRequest, Feeds } from './protocol.ts';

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

/** The values of a feed, until it or its supervisor ends. `undefined` when the sandbox has no supervisor. */
export async function openFeed<Name extends keyof Feeds>(
  home: string,
  id: string,
  name: Name,
  request: ControlRequest<Name>,
  signal: AbortSignal,
): Promise<AsyncGenerator<Feeds[Name]> | undefined> {
  const answer = await openRequest(home, id, name, request, signal);
  return answer && readFeed(answer.stream, signal);
}

async function* readFeed<T>(stream: Readable, signal: AbortSignal): AsyncGenerator<T> {
  const giveUp = (): void => void stream.destroy();
  signal.addEventListener('abort', giveUp);
  try {
    signal.throwIfAborted();
    for await (const line of readLines(stream)) {
      if (line.error !== undefined) throw errorFromJson(line);
      yield line.value as T;
    }
    signal.throwIfAborted();
  } finally {
    signal.removeEventListener('abort', giveUp);
    giveUp();
  }
}

async function* readEvents(stream: Readable): AsyncGenerator<SandboxEvent> {
  let count = 0;
  for await (const value of readLines(stream))
    yield 'kind' in value && !('type' in value) ? fromMessage(value, ++count) : (value as SandboxEvent);
}

async function* readLines(stream: Readable): AsyncGenerator<JsonObject> {
  try {
    for await (const line of linesOf(stream)) yield JSON.parse(line);
  } catch (error) {
    // The subscription was destroyed, or the supervisor was killed. Either way no more events come.
    if (!['ERR_STREAM_PREMATURE_CLOSE', 'ECONNRESET', 'EPIPE'].includes(errorCode(error) ?? '')) throw error;
  }
}

function fromMessage({ kind, text: given }: JsonObject, seq: number): SandboxEvent {
  const text = String(given);
  const stamp = { seq, at: new Date().toISOString() };
  if (kind === 'announcement') return { ...stamp, type: 'handoff-announced', text };
  return { ...stamp, type: 'warning', source: 'supervisor', urgent: kind === 'alarm', text };
}
