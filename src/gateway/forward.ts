import {
  Agent,
  type ClientRequest,
  type IncomingMessage,
  type RequestOptions,
  type ServerResponse,
  request as startRequest,
} from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { BrokerRoute } from '../agents/types.ts';
import { reset, splice } from '../link/splice.ts';
import type { DialPlan, Trust } from './dialler.ts';
import { type Endpoint, formatEndpoint } from './endpoint.ts';
import { Refusal } from './failure.ts';
import type { Gateway } from './index.ts';

/** Where a request goes. The Host header is always made from `target`, and a redirect is never followed. */
export interface Outbound {
  target: Endpoint;
  tls: boolean;
  path: string;
  /** The operator chose this origin, so the policy has no say. */
  configured?: boolean;
  /** Header names and real values in turn. They replace every credential that the client sent. */
  credential?: string[];
  /** Set for a request to the broker. */
  route?: BrokerRoute;
  /** Each sees the answer before the client does, and must not take from its body. */
  observers?: ((answer: IncomingMessage) => void)[];
  tap?: RequestTap;
  /** Replaces the client's `Accept-Encoding`. */
  acceptEncoding?: string;
  /** Headers of the answer that the client does not get, in lower case. */
  withheld?: string[];
  /** npm's own rules for a server's certificate. */
  trust?: Trust;
  mayUseGitHub?: boolean;
}

/** Follows a request on its way out, and changes nothing. */
export interface RequestTap {
  /** The request has a connection to its server. */
  connected(): void;
  /** A piece of its body. */
  sent(chunk: Buffer): void;
  /** Called once, however the request ends, also if it never left. */
  ended(): void;
}

const PER_HOP = ['connection', 'keep-alive', 'proxy-connection', 'proxy-authorization', 'upgrade'];
const CREDENTIALS = ['authorization', 'x-api-key', 'x-goog-api-key', 'api-key'];
const IDLE_MS = 20_000;
const MAX_IDLE_CONNECTIONS = 64;

type DialOptions = RequestOptions & { dial(): Promise<Socket> };

/** Sends the sandbox's requests on, over connections that it keeps for reuse. */
export class Forwarder {
  private readonly gateway: Gateway;
  private readonly pool = new Agent({ keepAlive: true, timeout: IDLE_MS, maxFreeSockets: 16 });

  constructor(gateway: Gateway) {
    this.gateway = gateway;
    Object.assign(this.pool, {
      createConnection({ dial }: DialOptions, done: (error: unknown, socket?: Socket) => void): void {
        dial().then((socket) => done(null, socket), done);
      },
    });
  }

  /** Starts the request. Its body is the caller's to send. */
  async send(outbound: Outbound, request: IncomingMessage, upgrade: boolean): Promise<ClientRequest> {
    const { target, tls, credential, acceptEncoding, tap } = outbound;
    // Its answer would be the request, key and all.
    if (request.method === 'TRACE') throw new Refusal('TRACE is not passed on');
    const permit = outbound.configured
      ? ({ allowed: true, target, trusted: true, checkName: false } as const)
      : await this.gateway.permit(target);
    const dialPlan = await this.gateway.dialler.planDial(permit, !tls);
    if (request.socket.destroyed) throw new Error('the client has gone');
    const proxy = tls ? undefined : dialPlan.proxy;
    const authority = formatEndpoint(target).replace(tls ? /:443$/ : /:80$/, '');
    const replaced = credential ? [...CREDENTIALS, ...credential.filter((_, index) => index % 2 === 0)] : [];
    if (acceptEncoding) replaced.push('accept-encoding');
    const headers = [
      ...['Host', authority],
      ...without(request.rawHeaders, ['host', 'expect', ...PER_HOP, ...replaced]),
      ...(upgrade ? ['Connection', 'Upgrade', 'Upgrade', request.headers.upgrade ?? ''] : []),
      ...(acceptEncoding ? ['Accept-Encoding', acceptEncoding] : []),
      ...(credential ?? []),
      ...(proxy?.headers ?? []),
    ];
    this.trimPool();
    const options: DialOptions = {
      agent: this.pool,
      // Only the pool's key, which must keep apart connections with and without TLS, and those that npm's rules let pass.
      host: `${tls ? 'tls' : 'plain'}${outbound.trust ? '-npm' : ''}-${formatEndpoint(target)}`,
      method: request.method,
      path: proxy ? `http://${authority}${outbound.path}` : outbound.path,
      headers: headers as never,
      dial: () => this.dial(outbound, dialPlan),
    };
    const sent = startRequest(options);
    for (const observer of outbound.observers ?? []) sent.on('response', observer);
    if (tap) sent.once('socket', tap.connected);
    return sent;
  }

  private async dial({ target, tls, trust }: Outbound, dialPlan: DialPlan): Promise<Socket> {
    const { dialler, traffic } = this.gateway;
    const plain = await (dialPlan.proxy && !tls ? dialler.openProxy(dialPlan.proxy) : dialler.open(dialPlan));
    plain.allowHalfOpen = false; // else one that the server has closed would stay in the pool
    const socket = tls ? await dialler.secure(plain, target.host, trust) : plain;
    traffic.reached({ host: target.host.text, port: target.port }, socket);
    return socket;
  }

  private trimPool(): void {
    const idle = Object.values(this.pool.freeSockets).flatMap((sockets) => sockets ?? []);
    for (const socket of idle.slice(MAX_IDLE_CONNECTIONS)) socket.destroy();
  }
}

/** Streams both bodies. Rejects if the answer fails to come, or breaks off. */
export function relayResponse(
  sent: ClientRequest,
  request: IncomingMessage,
  response: ServerResponse,
  { tap, withheld = [] }: Pick<Outbound, 'tap' | 'withheld'> = {},
): Promise<void> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      reject(error);
      sent.destroy();
    };
    sent.on('error', fail).on('upgrade', () => fail(new Error('the server switched protocols unasked')));
    sent.on('response', (answer) => {
      try {
        response.sendDate = false;
        const headers = without(answer.rawHeaders, ['transfer-encoding', ...PER_HOP, ...withheld]);
        response.writeHead(answer.statusCode ?? 502, answer.statusMessage, headers).flushHeaders();
        answer.on('error', fail).pipe(response);
      } catch (error) {
        fail(error);
      }
    });
    response.once('close', () => {
      if (!response.writableFinished || !sent.writableEnded) sent.destroy();
      // A server may answer before it has the whole body. The rest is dropped, or it would block the client's next request.
      request.unpipe(sent).resume();
      resolve();
    });
    request.pipe(sent);
    if (tap) request.on('data', tap.sent);
  });
}

/** After a 101 the two sides talk freely. Any other answer is the connection's last. */
export function relayUpgrade(sent: ClientRequest, client: Duplex): Promise<void> {
  const head = (answer: IncomingMessage, headers: string[]): Buffer => {
    const lines = headers.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
    return Buffer.from(`HTTP/1.1 ${answer.statusCode} ${answer.statusMessage}\r\n${lines.join('')}\r\n`, 'latin1');
  };
  return new Promise((resolve, reject) => {
    client.once('close', () => sent.destroy());
    sent.on('error', reject).end();
    sent.on('upgrade', (answer, server, early) => {
      client.write(Buffer.concat([head(answer, answer.rawHeaders), early]));
      server.allowHalfOpen = true;
      splice(client, server);
      resolve();
    });
    sent.on('response', (answer) => {
      client.write(
        head(answer, [...without(answer.rawHeaders, ['transfer-encoding', ...PER_HOP]), 'Connection', 'close']),
      );
      answer.on('error', () => reset(client)).pipe(client.resume());
      resolve();
    });
  });
}

function without(rawHeaders: string[], names: string[]): string[] {
  return rawHeaders.filter((_, index) => !names.includes(rawHeaders[index - (index % 2)]?.toLowerCase() ?? ''));
}
