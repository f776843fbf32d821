import { type ClientHttp2Session, type ClientHttp2Stream, connect, type OutgoingHttpHeaders } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { errorMessage } from '../shared/errors.ts';
import type { JsonObject } from '../shared/json.ts';
import { onLines, writeLine } from '../shared/json-lines.ts';
import { sleep } from '../shared/waiting.ts';
import {
  CONNECTION_WINDOW_BYTES,
  LINK_VERSION,
  MAX_ORDER_BYTES,
  type OrderName,
  type Reply,
  type Request,
  VERSION_HEADER,
} from './protocol.ts';

export type OrderHandlers = { [Name in OrderName]: (request: Request<Name>) => Reply<Name> | Promise<Reply<Name>> };

/** An engine's stdio holds much data in passing, and a smaller window would leave it idle half the time. */
const DOWNLOAD_WINDOW_BYTES = 4 << 20;
const FIRST_REDIAL_MS = 5;
const SLOWEST_REDIAL_MS = 500;

/** The guest's end of the link. */
export class GuestEnd {
  private session: ClientHttp2Session | undefined;
  private closed = false;

  get connected(): boolean {
    return this.session?.destroyed === false && !this.session.closed;
  }

  /** Obeys whichever supervisor answers at the socket, and redials whenever the link breaks. */
  async serve(socketPath: string, handlers: OrderHandlers): Promise<void> {
    let delay = FIRST_REDIAL_MS;
    while (!this.closed) {
      const served = await this.serveOnce(socketPath, handlers);
      delay = served ? FIRST_REDIAL_MS : Math.min(delay * 1.2, SLOWEST_REDIAL_MS);
      await sleep(delay);
    }
  }

  /** Opens a stream to the supervisor. Throws while there is none. */
  open(path: string, headers: OutgoingHttpHeaders = {}): ClientHttp2Stream {
    if (!this.session) throw new Error('the sandbox has no supervisor');
    const stream = this.session.request({ ':method': 'POST', ':path': path, ...headers }, { endStream: false });
    return stream.on('error', () => stream.destroy());
  }

  /** Opens the stream that an order asked for. */
  dialBack(id: string): ClientHttp2Stream {
    return this.open(`/back/${id}`);
  }

  /** Like `dialBack`, but rejects if the supervisor has given up on the order, which must then not be carried out. */
  dialBackIfWanted(id: string): Promise<ClientHttp2Stream> {
    const stream = this.dialBack(id);
    return new Promise((resolve, reject) => {
      stream.once('response', (headers) => (headers[':status'] === 200 ? resolve(stream) : stream.end().resume()));
      stream.once('close', () => reject(new Error('the order came too late')));
    });
  }

  close(): void {
    this.closed = true;
    this.session?.destroy();
  }

  /** Resolves when the connection ends: true if it carried any order. */
  private async serveOnce(socketPath: string, handlers: OrderHandlers): Promise<boolean> {
    const session = connect('http://supervisor', {
      createConnection: () => connectSocket(socketPath),
      settings: { initialWindowSize: DOWNLOAD_WINDOW_BYTES, enablePush: false },
      maxSessionMemory: 256,
    });
    session.on('error', () => session.destroy());
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(CONNECTION_WINDOW_BYTES));
    this.session = session;
    let served = false;
    const control = this.open('/control', { [VERSION_HEADER]: LINK_VERSION });
    onLines(control, MAX_ORDER_BYTES, async (order) => {
      served = true;
      writeLine(control, await obey(handlers, order));
    });
    await new Promise((resolve) => control.once('end', resolve).once('close', resolve));
    this.session = undefined;
    session.destroy();
    return served;
  }
}

async function obey(handlers: OrderHandlers, { id, name, request }: JsonObject): Promise<JsonObject> {
  try {
    const handler = handlers[name as OrderName] as ((request: unknown) => unknown) | undefined;
    if (!handler) throw new Error('the sandbox was started by an older sandy; restart it');
    return { id, reply: await handler(request) };
  } catch (error) {
    return { id, error: errorMessage(error) };
  }
}
