import {
  createServer,
  type Http2Server,
  type Http2Session,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import type { Duplex } from 'node:stream';
import { SandyError } from '../shared/errors.ts';
import { asObject, type JsonObject } from '../shared/json.ts';
import { onLines } from '../shared/json-lines.ts';
import { limitText } from '../shared/text.ts';
import { type Deferred, deferred, within } from '../shared/waiting.ts';
import {
  type Claim,
  CONNECTION_WINDOW_BYTES,
  LINK_VERSION,
  MAX_ORDER_BYTES,
  MAX_REPLY_BYTES,
  MAX_STREAMS,
  type OrderName,
  type Request,
  STREAM_WINDOW_BYTES,
  VERSION_HEADER,
} from './protocol.ts';

export type StreamHandler = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void;

/** The orders that make the guest open a stream. */
type DialOrder = { [Name in OrderName]: Request<Name> extends { stream: string } ? Name : never }[OrderName];

const MAX_CONNECTIONS = 3;
const MAX_OPEN_ORDERS = 1024;
const ORDER_TIMEOUT_MS = 15_000;
const FIRST_STREAM_MS = 5000;

/** The order was sent, so the guest may have carried it out. */
export class LinkBroke extends Error {}

/** The time was up. The guest may still carry the order out. */
export class NoAnswer extends Error {}

/** Nothing was sent, and nothing will be. */
export class LinkDown extends SandyError {}

/** What carries a link that can pause. It would deliver an order long after its sender has given up. */
export interface Carrier {
  /** True while the link is known to be down. */
  isDown(): boolean;
  /** Resolves once the other end has answered just now. Otherwise throws `LinkDown`. */
  confirm(timeoutMs: number): Promise<void>;
}

/** The supervisor's end of the link. It outlives any one connection, and trusts nothing that arrives. */
export class HostEnd {
  carrier: Carrier | undefined;
  private readonly handlers = new Map<string, StreamHandler>();
  private readonly connections = new Set<Duplex>();
  private readonly replies = new Map<unknown, Deferred<JsonObject>>();
  private readonly dialBacks = new Map<unknown, Deferred<Duplex>>();
  private readonly listeners: (() => void)[] = [];
  private server: Http2Server | undefined;
  private control: ServerHttp2Stream | undefined;
  private lastId = 0;

  constructor() {
    this.handle('control', (stream, headers) => this.takeControl(stream, headers));
    this.handle('back', (stream, headers) => this.takeDialBack(stream, headers));
  }

  get connected(): boolean {
    return this.control !== undefined;
  }

  /** Loading HTTP/2 takes a while. Call this while the sandbox starts, and its first connection need not wait. */
  prepare(): Http2Server {
    const settings = { maxConcurrentStreams: MAX_STREAMS, initialWindowSize: STREAM_WINDOW_BYTES };
    this.server ??= createServer({ settings, maxSessionMemory: 64 })
      .on('session', greet)
      .on('stream', (stream, headers) => this.route(stream as ServerHttp2Stream, headers));
    return this.server;
  }

  /** Takes a byte stream that an engine has opened to the sandbox. */
  accept(connection: Duplex): void {
    connection.on('error', () => connection.destroy());
    if (this.connections.size >= MAX_CONNECTIONS) {
      connection.destroy();
      return;
    }
    this.connections.add(connection.once('close', () => this.connections.delete(connection)));
    this.prepare().emit('connection', connection);
  }

  /** Serves the streams whose path starts with `/KIND`. */
  handle(kind: string, handler: StreamHandler): void {
    this.handlers.set(kind, handler);
  }

  /** Called for the first guest, and again whenever one redials. */
  onGuest(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Rejects when no guest is connected, the guest reports a failure, or the time is up. */
  async order<Name extends OrderName>(
    name: Name,
    request: Request<Name>,
    timeoutMs = ORDER_TIMEOUT_MS,
  ): Promise<Claim<Name>> {
    if (this.carrier) await this.carrier.confirm(timeoutMs);
    if (!this.control) throw new Error('the sandbox is not connected');
    if (this.replies.size >= MAX_OPEN_ORDERS || this.control.writableLength > STREAM_WINDOW_BYTES) {
      throw new Error('the sandbox is not reading its orders');
    }
    const id = ++this.lastId;
    const line = JSON.stringify({ id, name, request });
    // The guest would drop the link at such a line, and could not say why.
    if (line.length > MAX_ORDER_BYTES)
      throw new SandyError(
        'limit_exceeded',
        `What sandy has to send to the sandbox is over ${limitText(MAX_ORDER_BYTES)}.`,
        "Make your agents' settings files smaller, or carry less with SANDY_CARRY.",
      );
    const reply = deferred<JsonObject>();
    this.replies.set(id, reply);
    if (this.control.writable) this.control.write(`${line}\n`);
    const answer = await within(timeoutMs, reply.promise).finally(() => this.replies.delete(id));
    if (!answer) throw new NoAnswer('the sandbox did not answer in time');
    if (answer.error !== undefined) throw new Error(typeof answer.error === 'string' ? answer.error : 'it failed');
    return asObject(answer.reply) as Claim<Name>;
  }

  /** Gives an order that the guest answers by opening a stream. */
  async dialBack<Name extends DialOrder>(name: Name, request: Omit<Request<Name>, 'stream'>): Promise<Duplex> {
    const id = String(++this.lastId);
    const arrival = deferred<Duplex>();
    this.dialBacks.set(`/back/${id}`, arrival);
    try {
      await this.order(name, { ...request, stream: id } as Request<Name>);
      const stream = await within(ORDER_TIMEOUT_MS, arrival.promise);
      if (!stream) throw new Error('the sandbox did not dial back');
      return stream;
    } catch (error) {
      void arrival.promise.then((late) => late.destroy());
      throw error;
    } finally {
      this.dialBacks.delete(`/back/${id}`);
    }
  }

  close(): void {
    for (const connection of this.connections) connection.destroy();
  }

  private route(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    stream.on('error', () => stream.destroy());
    const handler = this.handlers.get(headers[':path']?.split('/')[1] ?? '');
    try {
      if (handler) handler(stream, headers);
      else refuse(stream, 404);
    } catch (error) {
      // A stream that was reset on arrival makes `respond` throw. That ends the stream, never the supervisor.
      stream.destroy(error as Error);
    }
  }

  private takeControl(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    if (headers[VERSION_HEADER] !== LINK_VERSION || this.control) {
      refuse(stream, this.control ? 409 : 505);
      return;
    }
    stream.respond({ ':status': 200 });
    this.control = stream;
    onLines(stream, MAX_REPLY_BYTES, (line) => this.replies.get(line.id)?.resolve(line));
    stream.once('end', () => stream.destroy());
    stream.once('close', () => {
      this.control = undefined;
      for (const reply of this.replies.values()) reply.reject(new LinkBroke('the link to the sandbox broke'));
    });
    for (const listener of this.listeners) listener();
  }

  private takeDialBack(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    const arrival = this.dialBacks.get(headers[':path']);
    if (!arrival) {
      refuse(stream, 404);
      return;
    }
    this.dialBacks.delete(headers[':path']);
    stream.respond({ ':status': 200 });
    arrival.resolve(stream);
  }
}

/** After some malformed frames HTTP/2 stops reading and says nothing, so the connection would hold its place for ever. */
function greet(session: Http2Session): void {
  session.setLocalWindowSize(CONNECTION_WINDOW_BYTES);
  // A bridge connects before its guest does, so the time counts only once bytes have come.
  let hasSpoken = false;
  const watch = setInterval(() => {
    if (hasSpoken) session.destroy();
    else hasSpoken = session.socket?.bytesRead > 0;
  }, FIRST_STREAM_MS).unref();
  for (const event of ['stream', 'close']) session.once(event, () => clearInterval(watch));
}

function refuse(stream: ServerHttp2Stream, status: number): void {
  stream.respond({ ':status': status }, { endStream: true });
  // Node 26 drops headers that are still queued when their stream is closed.
  setImmediate(() => stream.close());
}
