import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { reset } from '../link/splice.ts';
import { brokerRequest } from './broker.ts';
import { type Endpoint, parseEndpoint, splitPort } from './endpoint.ts';
import { BrokerReply, explain, failureHeaders, failureResponse, Refusal, RegistryRefusal } from './failure.ts';
import { Forwarder, type Outbound, relayResponse, relayUpgrade } from './forward.ts';
import { GitHubBroker } from './github/broker.ts';
import type { Gateway } from './index.ts';
import { registryRequest } from './npm/broker.ts';
import type { Attempt } from './traffic.ts';
import { endWith, tunnel } from './tunnel.ts';

/** Where a connection came in: the proxy port, gh's socket, or port 80 of one allowed site. */
export type ListenerKind = { kind: 'proxy' } | { kind: 'gh' } | { kind: 'site'; target: Endpoint };

const MAX_PIPELINED = 16;

/** Serves all plain HTTP from the sandbox, judging each request by itself. */
export class HttpProxy {
  private readonly gateway: Gateway;
  private readonly server: Server;
  private readonly forwarder: Forwarder;
  private readonly github: GitHubBroker;
  private readonly connections = new WeakMap<Duplex, { listener: ListenerKind; requests: number }>();

  constructor(gateway: Gateway) {
    this.gateway = gateway;
    this.forwarder = new Forwarder(gateway);
    this.github = new GitHubBroker(gateway.options.plan.github, gateway.options.env);
    // A model may think for many minutes, so nothing here times out.
    this.server = createServer({ requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: 32 << 10 })
      .on('request', (request, response) => this.queue(request, response))
      .on('upgrade', (request, client, early) => void this.upgrade(request, withEarlyBytes(client, early)))
      .on('connect', (request, client, early) => void this.connect(request, withEarlyBytes(client, early)));
    // A client that has finished sending still gets its answer.
    Object.assign(this.server, { httpAllowHalfOpen: true });
  }

  serve(client: Duplex, listener: ListenerKind): void {
    if (client.destroyed) return;
    this.connections.set(client, { listener, requests: 0 });
    this.server.emit('connection', withWholeWrites(client));
    client.resume();
  }

  /** Pipelined requests wait their turn, so one connection never holds more than one upstream. */
  private queue(request: IncomingMessage, response: ServerResponse): void {
    const connection = this.connections.get(request.socket);
    if (!connection || ++connection.requests > MAX_PIPELINED) {
      if (connection?.requests === MAX_PIPELINED + 1)
        this.gateway.traffic.dropped(`it has over ${MAX_PIPELINED} pipelined requests`);
      reset(request.socket);
      return;
    }
    response.once('close', () => connection.requests--);
    if (response.socket) void this.answer(request, response);
    else response.once('socket', () => void this.answer(request, response));
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    await this.pass(
      request,
      async (outbound) =>
        relayResponse(await this.forwarder.send(outbound, request, false), request, response, outbound),
      (error, what) => {
        const failure = explain(error, what);
        if (response.headersSent) reset(request.socket);
        // The connection stays open, or a client that is still sending would see a reset in place of the message.
        else if (error instanceof BrokerReply || error instanceof RegistryRefusal)
          response
            .writeHead(error.status, {
              'Content-Type': 'application/json',
              'X-Should-Retry': String(error.status >= 500),
            })
            .end(error.body);
        // The reason phrase is given, or Node would reuse the upstream's, which may be what it has just rejected.
        else
          response.writeHead(failure.status, STATUS_CODES[failure.status], failureHeaders(failure)).end(failure.text);
      },
    );
  }

  private async upgrade(request: IncomingMessage, client: Duplex): Promise<void> {
    await this.pass(
      request,
      async (outbound) => relayUpgrade(await this.forwarder.send(outbound, request, true), client),
      (error, what) => endWith(client, failureResponse(error, what)),
    );
  }

  private async connect({ url = '' }: IncomingMessage, client: Duplex): Promise<void> {
    if (this.connections.get(client)?.listener.kind !== 'proxy') {
      return endWith(client, failureResponse(new Refusal('only the proxy port takes it'), 'CONNECT'));
    }
    const target = parseEndpoint(url);
    const asked = { host: target?.host.text ?? splitPort(url)[0], port: target?.port ?? 0, viaConnect: true };
    return tunnel(this.gateway, client, target, asked);
  }

  private async pass(
    request: IncomingMessage,
    relay: (outbound: Outbound) => Promise<void>,
    fail: (error: unknown, what: string) => void,
  ): Promise<void> {
    let asked: Attempt = { host: splitPort(request.headers.host ?? '')[0], port: 80 };
    let outbound: Outbound | undefined;
    try {
      const wanted = this.destination(request);
      asked = { host: wanted.target.host.text, port: wanted.target.port };
      outbound = await this.github.lend(wanted, request);
      const { route } = wanted;
      if (route) for (const step of this.gateway.options.steps ?? []) outbound = await step(outbound, route, request);
      await relay(outbound);
    } catch (error) {
      if (request.socket.destroyed) return;
      if (error instanceof RegistryRefusal) asked = { host: error.target.host.text, port: error.target.port };
      // The broker's own reply says nothing about the network.
      if (!(error instanceof BrokerReply)) this.gateway.traffic.failed(asked, error);
      try {
        fail(error, `${asked.host}:${asked.port}`);
      } catch {
        // Nothing awaits this request, so a throw would end the supervisor.
        reset(request.socket);
      }
    } finally {
      outbound?.tap?.ended();
    }
  }

  private destination(request: IncomingMessage): Outbound {
    const { listener } = this.connections.get(request.socket) as { listener: ListenerKind };
    const { url = '', headers } = request;
    const { options } = this.gateway;
    const toRegistry =
      listener.kind === 'proxy' && options.plan.npm && registryRequest(options.plan.npm, options, request);
    if (toRegistry) return toRegistry;
    const [, authority, rest] = /^http:\/\/([^/?#]*)(.*)$/is.exec(url) ?? [];
    if (listener.kind === 'proxy' && authority === undefined) return brokerRequest(options, url);
    const path = rest?.replace(/^(?!\/)/, '/') ?? url;
    const tls = listener.kind === 'gh';
    const target = parseEndpoint(authority ?? headers.host ?? '', tls ? 443 : 80);
    if (!target || !path.startsWith('/')) throw new Refusal('the request names no valid host and path');
    if (listener.kind !== 'site') return { target, tls, path, mayUseGitHub: true };
    if (target.host.text === listener.target.host.text) return { target: listener.target, tls, path };
    throw new Refusal(`the HTTP Host is not ${listener.target.host.text}, which this connection was opened to`);
  }
}

/**
 * Node's HTTP server ends a batch of writes with an empty one. On an HTTP/2 stream, that frees the batch before it is
 * sent, and the peer gets whatever the memory then holds (seen on Node 20 and 24). One joined write is safe.
 */
function withWholeWrites(client: Duplex): Duplex {
  client._writev = (writes, done) => {
    const chunks = writes.map(({ chunk, encoding }) =>
      typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk,
    );
    client._write(Buffer.concat(chunks), 'buffer' as BufferEncoding, done);
  };
  return client;
}

function withEarlyBytes(client: Duplex, early: Buffer): Duplex {
  if (early.length > 0) client.unshift(early);
  return client;
}
