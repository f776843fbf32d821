// The kernel refuses a connection to a port on which the guest does not listen, and an unprivileged process never sees
// it. Listening everywhere would leave the agent's own servers no port. So between a lookup and its answer the guest
// opens, on that name's address alone, the ports that the client is likely to want, and soon closes them again.
import { createServer, type Server, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { IS_GVISOR } from '../gvisor.ts';
import { cluesOf } from './dns-client.ts';
import { failedConnection, likelyPorts } from './likely-ports.ts';

/** How long after its lookup a client may take to connect. */
const CONNECT_WITHIN_MS = 3000;
/** The JVM, curl and browsers reuse an address for up to a minute with no new lookup. */
const CLIENT_CACHE_MS = 65_000;
const SWEEP_MS = 40;
const MAX_LISTENERS = 400;
const MAX_LOOKUPS = 200;
const MAX_REMEMBERED = 5000;

export interface OnDemandOptions {
  /** Whether the guest listens on this port for every name. */
  isOpen(port: number): boolean;
  accept(client: Socket, port: number): void;
  /** Tells the host of a connection that no listener took. Its port is known only if the client complained. */
  report(name: string, port: number | undefined): Promise<void>;
  lastOutput(): string;
}

interface Lookup {
  name: string;
  address: string;
  pid: number | undefined;
  ports: number[];
  until: number;
  failuresBefore: number;
  /** Once the client has connected, only the port that it chose stays open. */
  connected: boolean;
  /** Some client has connected to this name since, so a failure is not put down to it. */
  reached: boolean;
}

export class OnDemandPorts {
  private readonly options: OnDemandOptions;
  private readonly lookups = new Set<Lookup>();
  /** By `ADDRESS:PORT`. */
  private readonly listeners = new Map<string, Server>();
  /** What earlier lookups of a name led to: a port that is always open, or this one that was closed. */
  private readonly history = new Map<string, 'open' | number>();
  private readonly reports = new Set<Promise<void>>();
  private timer: NodeJS.Timeout | undefined;

  constructor(options: OnDemandOptions) {
    this.options = options;
  }

  /** Call before answering a DNS query. Opens the ports that the querying process is likely to connect to. */
  async expect(name: string, address: string, pid: number | undefined): Promise<void> {
    // Servers look up their own machine just before they listen.
    if (name === hostname() || this.lookups.size >= MAX_LOOKUPS) return;
    const before = this.history.get(name);
    const likely = likelyPorts(name, cluesOf(pid), before === 'open');
    const ports = [...(typeof before === 'number' ? [before] : []), ...likely].filter((it) => !this.options.isOpen(it));
    const until = performance.now() + CONNECT_WITHIN_MS;
    this.lookups.add({
      name,
      address,
      pid,
      ports,
      until,
      failuresBefore: failedAttempts(),
      connected: false,
      reached: false,
    });
    this.timer ??= setInterval(() => this.sweep(), SWEEP_MS).unref();
    await Promise.all(ports.map((port) => this.listen(address, port)));
  }

  /** For every connection to a name, whichever listener took it. */
  connected(name: string, port: number): void {
    const isOpen = this.options.isOpen(port);
    const own = [...this.lookups].filter((lookup) => lookup.name === name);
    if (isOpen && !this.history.has(name)) this.remember(name, 'open');
    for (const lookup of own) lookup.reached = true;
    const waiting = own.filter((it) => !it.connected && (isOpen || it.ports.includes(port)));
    // Of several clients, the one with the fewest candidate ports is the likeliest to have made this connection.
    const [lookup] = waiting.sort((a, b) => a.ports.length - b.ports.length);
    if (!lookup) return;
    if (isOpen) this.lookups.delete(lookup);
    else Object.assign(lookup, { connected: true, ports: [port], until: performance.now() + CLIENT_CACHE_MS });
    this.closeUnwanted();
  }

  /** Frees a port for a listener on all addresses. */
  release(port: number): void {
    for (const lookup of this.lookups) lookup.ports = lookup.ports.filter((other) => other !== port);
    this.closeUnwanted();
  }

  /** Resolves once the host knows of every client that has ended after a refused connection. */
  async flush(): Promise<void> {
    // Twice round the event loop, so that a connection that waits to be accepted is seen first.
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    for (const lookup of this.lookups) if (hasEnded(lookup.pid)) this.end(lookup);
    this.closeUnwanted();
    await Promise.all(this.reports);
  }

  private sweep(): void {
    for (const lookup of this.lookups) {
      if (performance.now() >= lookup.until) this.end(lookup);
      // At the next sweep, since its last connection may still wait to be accepted.
      else if (hasEnded(lookup.pid)) lookup.until = 0;
    }
    this.closeUnwanted();
    if (this.lookups.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private end(lookup: Lookup): void {
    const { name, address, reached, failuresBefore } = lookup;
    this.lookups.delete(lookup);
    if (reached || failedAttempts() === failuresBefore) return;
    const failed = failedConnection(this.options.lastOutput());
    const port = failed && [name, address].includes(failed.host) ? failed.port : undefined;
    if (port) this.remember(name, port);
    else this.history.delete(name);
    const report = this.options.report(name, port).finally(() => this.reports.delete(report));
    this.reports.add(report);
  }

  private remember(name: string, outcome: 'open' | number): void {
    if (this.history.size < MAX_REMEMBERED) this.history.set(name, outcome);
  }

  private async listen(host: string, port: number): Promise<void> {
    const key = `${host}:${port}`;
    if (this.listeners.has(key) || this.listeners.size >= MAX_LISTENERS) return;
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => this.options.accept(client, port));
    this.listeners.set(key, server);
    // It fails where a server of the agent's has the port on all addresses.
    await new Promise((resolve) =>
      server
        .on('error', resolve)
        .on('close', resolve)
        .listen({ host, port }, () => resolve(undefined)),
    );
    if (!server.listening && this.listeners.get(key) === server) this.listeners.delete(key);
  }

  private closeUnwanted(): void {
    if (this.listeners.size === 0) return;
    const wanted = new Set(
      [...this.lookups].flatMap(({ address, ports }) => ports.map((port) => `${address}:${port}`)),
    );
    for (const [key, server] of this.listeners) {
      if (wanted.has(key)) continue;
      server.close();
      this.listeners.delete(key);
    }
  }
}

function hasEnded(pid: number | undefined): boolean {
  return pid !== undefined && !unless(['ESRCH', 'EPERM'], () => process.kill(pid, 0));
}

/** The kernel's count of TCP connections that were refused in this network namespace. */
function failedAttempts(): number {
  const text = unless(['EMFILE'], () => readText('/proc/net/snmp')) ?? '';
  const [names = [], values = []] = text.match(/^Tcp:.*/gm)?.map((line) => line.split(' ')) ?? [];
  // gVisor leaves that count at 0, but counts the resets with which it refuses them.
  return Number(values[names.indexOf(IS_GVISOR ? 'OutRsts' : 'AttemptFails')] ?? 0);
}
