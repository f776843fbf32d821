import type { IncomingHttpHeaders } from 'node:http2';
import { dirname } from 'node:path';
import type { Duplex } from 'node:stream';
import { DEFAULT_REGISTRY, npmSettings } from '../../config/npm-settings.ts';
import { dataSocketPath } from '../../engines/link-socket.ts';
import { listenForData } from '../../gateway/data-socket.ts';
import { entriesForUrl } from '../../gateway/default-hosts.ts';
import { EgressLog } from '../../gateway/egress-log.ts';
import { parseHost, parsePort } from '../../gateway/endpoint.ts';
import { guestPorts, parseEntries } from '../../gateway/entries.ts';
import { Refusal } from '../../gateway/failure.ts';
import type { Gateway } from '../../gateway/index.ts';
import { publish } from '../../gateway/publish.ts';
import { type Additions, readAdditions, writeAdditions, writeReport } from '../../gateway/stored.ts';
import { Traffic } from '../../gateway/traffic.ts';
import type { PublishedPort } from '../../gateway/types.ts';
import {
  ABORT_STREAM,
  CLOSED_PORT_STREAM,
  type ConnectionRequest,
  GATEWAY_STREAMS,
  HOST_HEADER,
  MAX_NAMES,
  NAMES_FULL_STREAM,
  PORT_HEADER,
} from '../../link/network.ts';
import { reset } from '../../link/splice.ts';
import { publishedPorts } from '../../plan/network.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { makeFolder } from '../../shared/files.ts';
import { commandFor } from '../../store/identity.ts';
import type { EgressReport } from '../../store/schemas/unchecked.ts';
import type { Session } from '../session.ts';
import { hostAndPort } from '../status-bar.ts';

const MAX_APT_SOURCES = 16;
/** When a command fails this soon after a refused connection, the refusal is the likely cause. */
const RECENT_MS = 2000;

/** The sandbox's network, and the operator's controls over it. */
export async function gatewayService(session: Session): Promise<void> {
  await new GatewayService(session).start();
}

class GatewayService {
  private readonly session: Session;
  private readonly log: EgressLog;
  private readonly traffic: Traffic;
  private readonly added: Additions;
  private readonly published = new Map<number, number>();
  private gateway: Promise<Gateway> | undefined;
  private refusal: { text: string; at: number } | undefined;
  private aptSources: Promise<void> | undefined;

  constructor(session: Session) {
    const { plan, adopted } = session;
    this.session = session;
    this.log = new EgressLog(plan.sandboxDir, adopted);
    this.added = { allow: [], builtIn: [], published: [], ...(adopted && readAdditions(plan.runDir)) };
    this.traffic = new Traffic({
      logAllowed: plan.network.logAllowed,
      log: (line) => this.log.write(line),
      refused: (attempt, reason) => {
        this.refusal = { text: `sandy has just refused ${hostAndPort(attempt)}: ${reason}`, at: performance.now() };
        session.events.emit({ type: 'egress-refused', ...attempt, reason });
      },
    });
  }

  async start(): Promise<void> {
    const { session } = this;
    const { mode, builtIn, allow, published } = session.plan.network;
    this.log.write(`ready (mode=${mode}, proxy_ip=127.0.0.1, ${builtIn.length + allow.length} allow entries)`);
    session.events.emit({ type: 'egress-mode', mode });
    for (const kind of GATEWAY_STREAMS) {
      session.link.handle(kind, (stream, headers) => {
        stream.respond({ ':status': 200 });
        this.serve(stream, { kind, host: headers[HOST_HEADER]?.toString(), port: headers[PORT_HEADER]?.toString() });
      });
    }
    const dataSocket = dataSocketPath(session.plan);
    makeFolder(dirname(dataSocket));
    // A supervisor that has failed to adopt the sandbox may still listen here, and must give it no network.
    const stop = await listenForData(dataSocket, (stream, request) =>
      session.link.connected ? this.serve(stream, request) : reset(stream),
    );
    session.afterStop(stop);
    session.link.handle(ABORT_STREAM, (stream, headers) => {
      const id = Number(headers[':path']?.split('/')[2]);
      const { session: connection } = stream;
      void this.gateway?.then((it) => it.abort(connection, id));
      stream.resume().respond({ ':status': 200 }, { endStream: true });
    });
    session.link.handle(CLOSED_PORT_STREAM, (stream, headers) => {
      this.countClosedPort(headers);
      stream.resume().respond({ ':status': 200 }, { endStream: true });
    });
    session.link.handle(NAMES_FULL_STREAM, (stream) => {
      session.warn('network', `The sandbox has looked up ${MAX_NAMES} names, and can resolve no new one. Restart it.`);
      stream.resume().respond({ ':status': 200 }, { endStream: true });
    });
    session.cutOff.signal.addEventListener('abort', () => this.cutTraffic());
    session.onReady(() => this.greetGuest());
    session.events.subscribe((event) => event.type === 'command-started' && event.kind !== 'exec' && this.warmUp());
    session.handlers.egress = () => this.report();
    session.handlers.allow = ({ entries }) => this.allow(entries);
    session.handlers.publish = ({ ports }) => this.publishMore(ports);
    session.failureProbes.push(() => this.takeRefusal());
    session.afterStop(() => this.finish());
    for (const port of [...published, ...this.added.published]) {
      // A port that was taken meanwhile is no reason to leave a running sandbox without a supervisor.
      await this.publish(port).catch((error) =>
        session.adopted ? session.warn('network', error.message) : Promise.reject(error),
      );
    }
  }

  /** An agent takes a while to start, and then calls its model. A failure here comes again at that connection. */
  private warmUp(): void {
    setImmediate(() => {
      this.load()
        .then((gateway) => gateway.http())
        .catch(() => undefined);
    });
  }

  /** The gateway is loaded at the first connection, so a launch that makes none does not pay for it. */
  private load(): Promise<Gateway> {
    const { plan, secrets, context } = this.session;
    this.gateway ??= import('../../gateway/index.ts').then(({ Gateway }) => {
      const { proxy, certificates, strictSsl } = npmSettings(context);
      return new Gateway({
        plan: { ...plan.network, allow: [...plan.network.allow, ...this.added.allow] },
        command: commandFor(plan.sandbox),
        routes: plan.broker,
        secrets: secrets.host,
        steps: this.session.brokerSteps,
        env: context.env,
        npmProxy: proxy,
        npmTrust: { certificates, strictSsl },
        traffic: this.traffic,
        lateEntries: async () => {
          await this.aptSources;
          // The plan of a sandbox that an older sandy started leaves npm's default registry out.
          return [...this.added.builtIn, ...entriesForUrl(plan.image.registry ?? DEFAULT_REGISTRY)];
        },
      });
    });
    return this.gateway;
  }

  private serve(stream: Duplex, request: ConnectionRequest): void {
    this.load()
      .then((gateway) => (this.session.cutOff.signal.aborted ? reset(stream) : gateway.serve(stream, request)))
      .catch((error) => {
        this.log.write(`a connection was dropped (${errorMessage(error)})`);
        reset(stream);
      });
  }

  private countClosedPort(headers: IncomingHttpHeaders): void {
    const host = parseHost(String(headers[HOST_HEADER]))?.text;
    const port = parsePort(String(headers[PORT_HEADER]));
    const command = commandFor(this.session.plan.sandbox);
    const reason = `a port that the sandbox had not opened; on the host, run: ${command} --allow ${host}:${port ?? 'PORT'}`;
    if (host) this.traffic.failed({ host, port: port ?? 0 }, new Refusal(reason));
  }

  /** A TLS alert carries no text, so the command itself could only report "access denied". */
  private takeRefusal(): string | undefined {
    const { refusal } = this;
    this.refusal = undefined;
    return refusal && performance.now() - refusal.at < RECENT_MS ? refusal.text : undefined;
  }

  private cutTraffic(): void {
    this.log.write('all traffic is cut');
    this.session.events.emit({ type: 'egress-mode', mode: 'cut' });
    this.traffic.closeAll();
    void this.gateway?.then(({ connections }) => connections.resetAll());
  }

  private greetGuest(): void {
    const { link, plan, adopted } = this.session;
    if (this.added.allow.length > 0) void this.openPorts(this.added.allow);
    if (adopted || plan.network.mode !== 'strict') return;
    // Only the first guest is asked. No command has run yet, so the agent cannot have changed the apt sources.
    this.aptSources ??= link
      .order('aptSources', {})
      .then(({ urls }) => {
        this.added.builtIn = (Array.isArray(urls) ? urls : []).slice(0, MAX_APT_SOURCES).flatMap(entriesForUrl);
        writeAdditions(plan.runDir, this.added);
      })
      .catch((error) => this.log.write(`the image's apt sources are unknown (${errorMessage(error)})`));
  }

  private async allow(entries: string[]): Promise<{ warning?: string }> {
    (await this.load()).policy.allow(entries);
    this.added.allow.push(...entries);
    writeAdditions(this.session.plan.runDir, this.added);
    this.log.write(`the operator allowed ${entries.join(', ')}`);
    this.session.events.emit({ type: 'egress-allowed', entries });
    return { warning: await this.openPorts(entries) };
  }

  /** Gives the guest's error message, if it cannot listen on one of the ports. */
  private openPorts(entries: string[]): Promise<string | undefined> {
    return this.session.link.order('openPorts', guestPorts(parseEntries(entries))).then(() => undefined, errorMessage);
  }

  private async publishMore(texts: string[]): Promise<{ ports: PublishedPort[] }> {
    const { guest, runDir } = this.session.plan;
    const hostPorts = [...guest.network.hostPorts, ...guestPorts(parseEntries(this.added.allow)).hostPorts];
    const ports = publishedPorts(texts, hostPorts);
    for (const port of ports) {
      await this.publish(port);
      this.added.published.push(port);
      writeAdditions(runDir, this.added);
    }
    return { ports };
  }

  private async publish(port: PublishedPort): Promise<void> {
    const current = this.published.get(port.host);
    if (current === port.sandbox) return;
    if (current)
      throw new SandyError(
        'port_in_use',
        `Port ${port.host} already leads to the sandbox's ${current}.`,
        'Choose another.',
      );
    const { connections } = await this.load();
    const stop = await publish(
      port,
      async () => {
        const stream = await this.session.link.dialBack('dialPort', { port: port.sandbox });
        if (this.session.cutOff.signal.aborted || !connections.admit(stream)) reset(stream);
        return stream;
      },
      (text) => this.session.warn('network', text),
    );
    this.published.set(port.host, port.sandbox);
    this.session.afterStop(stop);
    this.session.events.emit({ type: 'port-published', hostPort: port.host, sandboxPort: port.sandbox });
  }

  private report(): EgressReport {
    return { schema: 1, mode: this.session.plan.network.mode, hosts: this.traffic.snapshot() };
  }

  private finish(): void {
    const { plan, context } = this.session;
    const report = this.report();
    this.traffic.closeAll();
    writeReport(plan.sandboxDir, report);
    if (!plan.network.logAllowed) return;
    const reached = new Set(report.hosts.filter((row) => row.connections > 0).map((row) => row.host));
    const refused = report.hosts.reduce((sum, row) => sum + row.refused, 0);
    context.log.info(
      `Egress: hosts reached: ${reached.size}, refusals: ${refused}. See ${commandFor(plan.sandbox)} --egress, or ${this.log.path}`,
    );
  }
}
