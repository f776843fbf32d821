import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { ClientHttp2Stream } from 'node:http2';
import { connect, createServer, type ListenOptions, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { openDataStream } from '../../link/data-stream.ts';
import type { GuestEnd } from '../../link/guest-end.ts';
import {
  ABORT_STREAM,
  CLOSED_PORT_STREAM,
  type ConnectionRequest,
  DATA_SOCKET,
  type GatewayStream,
  type GuestNetwork,
  HOST_ALIAS,
  HOST_HEADER,
  NAMES_FULL_STREAM,
  PORT_HEADER,
  PROXY_PORT,
} from '../../link/network.ts';
import { reset, splice } from '../../link/splice.ts';
import { errorCode, errorMessage } from '../../shared/errors.ts';
import { removeTree } from '../../shared/files.ts';
import { lastOutput } from '../process.ts';
import { isAnnouncedFetch, PUBLIC_STAND_IN } from './announced-fetches.ts';
import { serveDns } from './dns.ts';
import { ownerOfUdpPort } from './dns-client.ts';
import { Names } from './names.ts';
import { OnDemandPorts } from './on-demand.ts';

/** The sandbox's side of the gateway. It takes connections and carries their bytes, and decides nothing. */
export class Network {
  private readonly link: GuestEnd;
  private readonly names = new Names();
  private readonly ports = new Set<number>();
  private readonly hostPorts = new Set<number>();
  private readonly readingAhead = new Set<Duplex>();
  private readonly onDemand = new OnDemandPorts({
    isOpen: (port) => this.ports.has(port),
    accept: (client, port) => this.carryToName(client, port),
    report: (name, port = 0) => this.report(CLOSED_PORT_STREAM, { [HOST_HEADER]: name, [PORT_HEADER]: String(port) }),
    lastOutput,
  });
  private isolated = true;
  private hasDataSocket = false;

  constructor(link: GuestEnd) {
    this.link = link;
    this.names.onFull = () => void this.report(NAMES_FULL_STREAM);
  }

  /** Returns warnings. */
  async start(plan: GuestNetwork): Promise<string[]> {
    this.isolated = plan.isolated;
    this.hasDataSocket = existsSync(DATA_SOCKET);
    const sockets = Object.entries(plan.sockets).map(([kind, path]) => {
      removeTree(path);
      return this.listen({ path }, (client) => this.carry(client, { kind: kind as GatewayStream }));
    });
    const results = await Promise.allSettled([
      this.isolated && serveDns(this.names, (...query) => this.prepareAnswer(...query)),
      this.listen({ host: '127.0.0.1', port: PROXY_PORT }, (client) => this.carry(client, { kind: 'proxy' })),
      this.openPorts(plan),
      ...sockets,
    ]);
    return results.flatMap((result) =>
      result.status === 'rejected' ? [`Part of the sandbox's network is down: ${errorMessage(result.reason)}`] : [],
    );
  }

  /** Rejects if a port is taken. The others still open. */
  async openPorts({ ports, hostPorts }: Pick<GuestNetwork, 'ports' | 'hostPorts'>): Promise<void> {
    for (const port of hostPorts) this.hostPorts.add(port);
    const wanted = new Set([...(this.isolated ? ports : []), ...hostPorts]);
    const opening = [...wanted].filter((port) => !this.ports.has(port));
    // Each name has its own address in 127/8. Only a listener on "any address" has them all.
    const host = this.isolated ? '0.0.0.0' : '127.0.0.1';
    await Promise.all(
      opening.map(async (port) => {
        this.onDemand.release(port);
        await this.listen({ host, port }, (client) => this.carryToName(client, port));
        this.ports.add(port);
      }),
    );
  }

  /** Resolves once the host knows of the connections that closed ports have refused. */
  flush(): Promise<void> {
    return this.onDemand.flush();
  }

  /** Joins a port of the sandbox to the stream that the host asked for. */
  async dialPort(port: number, streamId: string): Promise<void> {
    const dial = async (host: string): Promise<Socket> => {
      const socket = connect({ host, port, allowHalfOpen: true, noDelay: true });
      await once(socket, 'connect');
      return socket;
    };
    // Dev servers that listen on "localhost" often get the IPv6 address alone.
    const server = await dial('127.0.0.1').catch((error) =>
      errorCode(error) === 'ECONNREFUSED' ? dial('::1') : Promise.reject(error),
    );
    this.join(server, () => this.link.dialBack(streamId));
  }

  private async prepareAnswer(name: string, address: string, clientPort: number): Promise<string> {
    const pid = ownerOfUdpPort(clientPort);
    if (isAnnouncedFetch(name, pid)) return PUBLIC_STAND_IN;
    await this.onDemand.expect(name, address, pid);
    return address;
  }

  private async listen(where: ListenOptions, accept: (client: Socket) => void): Promise<void> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, accept);
    await once(server.listen({ ...where, backlog: 4096 }), 'listening');
    server.on('error', () => undefined); // a failed accept costs only that client
  }

  private carryToName(client: Socket, port: number): void {
    const address = client.localAddress ?? '';
    // A pod behind a network policy has another address too, on which nobody may borrow the link.
    const isHostPort = this.hostPorts.has(port) && address.startsWith('127.');
    const name = this.names.at(address) ?? (isHostPort ? HOST_ALIAS : undefined);
    if (name) this.onDemand.connected(name, port);
    if (name) void this.carry(client, { kind: 'tcp', host: name, port: String(port) });
    else reset(client.on('error', () => client.destroy()));
  }

  private async report(stream: string, headers: Record<string, string> = {}): Promise<void> {
    try {
      await once(this.link.open(`/${stream}`, headers).end().resume(), 'close');
    } catch {
      // There is no supervisor to tell.
    }
  }

  private async carry(client: Socket, request: ConnectionRequest): Promise<void> {
    client.on('error', () => client.destroy());
    // It fails if the socket's backlog is full, or an older supervisor has taken over.
    const stream = this.hasDataSocket && (await openDataStream(DATA_SOCKET, request).catch(() => undefined));
    if (stream) splice(client, stream, { readingAhead: this.readingAhead });
    else this.carryOverLink(client, request);
  }

  private carryOverLink(client: Socket, { kind, host, port }: ConnectionRequest): void {
    const headers = { [HOST_HEADER]: host, [PORT_HEADER]: port };
    this.join(client, () => this.link.open(`/${kind}`, headers));
  }

  private join(socket: Socket, open: () => Duplex): void {
    socket.on('error', () => socket.destroy());
    try {
      splice(socket, open(), {
        readingAhead: this.readingAhead,
        resetRight: (stream) => this.abort(stream as ClientHttp2Stream),
      });
    } catch {
      // There is no supervisor, and so no network.
      reset(socket);
    }
  }

  private abort(stream: ClientHttp2Stream): void {
    stream.resume();
    if (stream.closed || stream.destroyed) return;
    if (stream.id === undefined || stream.session?.closed) reset(stream);
    else this.link.open(`/${ABORT_STREAM}/${stream.id}`).end().resume();
  }
}
