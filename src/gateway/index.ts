import type { Http2Session, ServerHttp2Stream } from 'node:http2';
import type { Duplex } from 'node:stream';
import type { BrokerRoute } from '../agents/types.ts';
import type { NpmSettings } from '../config/npm-settings.ts';
import type { ConnectionRequest } from '../link/network.ts';
import { reset } from '../link/splice.ts';
import type { BrokerStep } from './broker.ts';
import { ConnectionLimits, MAX_CONNECTIONS } from './connection-limits.ts';
import { Dialler, type Trust } from './dialler.ts';
import { type Endpoint, parseHost, parsePort } from './endpoint.ts';
import { covers, parseEntries } from './entries.ts';
import { Refusal } from './failure.ts';
import type { HttpProxy } from './http-proxy.ts';
import { type Permit, Policy } from './policy.ts';
import type { Traffic } from './traffic.ts';
import { tunnel } from './tunnel.ts';
import type { NetworkPlan } from './types.ts';

export interface GatewayOptions {
  plan: NetworkPlan;
  /** How a command for this sandbox begins, such as `sandy --task docs`. Plain `sandy` if absent. */
  command?: string;
  routes: readonly BrokerRoute[];
  /** The real keys, by the names in `routes`. */
  secrets: Record<string, string>;
  steps?: readonly BrokerStep[];
  /** The host's environment. */
  env: NodeJS.ProcessEnv;
  /** npm's own proxy setting, which takes the place of the environment's for `plan.registries`. */
  npmProxy?: NpmSettings['proxy'];
  /** For the requests that the broker makes to npm's registries. */
  npmTrust?: Trust;
  traffic: Traffic;
  /**
   * Built-in allowlist entries that are slow to find. They are asked for once, before the first refusal in strict mode.
   */
  lateEntries(): Promise<string[]>;
}

/** Each client of the SSH agent may buffer a whole message, which `ConnectionLimits` does not count. */
const MAX_AGENT_CLIENTS = 32;

/** The host's end of the sandbox's network. It trusts nothing that the guest says. */
export class Gateway {
  readonly options: GatewayOptions;
  readonly traffic: Traffic;
  readonly policy: Policy;
  readonly dialler: Dialler;
  readonly connections = new ConnectionLimits((reason) => this.traffic.dropped(reason));
  private agentClients = 0;
  private httpProxy: Promise<HttpProxy> | undefined;
  private completed: Promise<void> | undefined;

  constructor(options: GatewayOptions) {
    this.options = options;
    this.traffic = options.traffic;
    this.policy = new Policy(options.plan, options.command);
    this.dialler = new Dialler(this.policy, options.env, options.plan.caFile, (target) => this.proxySettings(target));
  }

  async serve(stream: Duplex, request: ConnectionRequest): Promise<void> {
    const { kind, host: spelling = kind } = request;
    const host = parseHost(spelling);
    const port = parsePort(request.port ?? '');
    const asked = { host: host?.text ?? spelling, port: port ?? 0 };
    if (stream.destroyed) return;
    if (!this.connections.admit(stream)) {
      this.traffic.failed(asked, new Refusal(`the sandbox already has ${MAX_CONNECTIONS} connections open`));
      return reset(stream);
    }
    if (kind === 'tcp') return tunnel(this, stream, host && port ? { host, port } : undefined, asked);
    if (kind !== 'ssh-agent') return (await this.http()).serve(stream, { kind });
    const agent = this.options.plan.sshAgent ? this.options.env.SSH_AUTH_SOCK : undefined;
    if (!agent) return reset(stream);
    if (this.agentClients >= MAX_AGENT_CLIENTS) {
      this.traffic.failed(asked, new Refusal(`the SSH agent already has ${MAX_AGENT_CLIENTS} clients`));
      return reset(stream);
    }
    this.agentClients++;
    stream.once('close', () => this.agentClients--);
    return (await import('./ssh-agent.ts')).forwardSshAgent(stream, agent);
  }

  /** Resets one stream at the guest's request. Only a stream of the same HTTP/2 connection is matched. */
  abort(connection: Http2Session | undefined, id: number): void {
    const isIt = (open: Duplex): boolean =>
      (open as ServerHttp2Stream).id === id && (open as ServerHttp2Stream).session === connection;
    const stream = this.connections.find(isIt);
    if (stream) reset(stream);
  }

  /** Checks a host and port against the policy, with no DNS look-up. Throws a `Refusal`. */
  async permit(target: Endpoint): Promise<Permit> {
    if (this.options.plan.mode === 'strict' && !this.policy.decide(target).allowed) {
      this.completed ??= this.options.lateEntries().then((entries) => this.policy.addBuiltIn(entries));
      await this.completed;
    }
    const decision = this.policy.decide(target);
    if (!decision.allowed) throw new Refusal(decision.reason);
    return decision;
  }

  http(): Promise<HttpProxy> {
    this.httpProxy ??= import('./http-proxy.ts').then(({ HttpProxy }) => new HttpProxy(this));
    return this.httpProxy;
  }

  private proxySettings(target: Endpoint): NodeJS.ProcessEnv {
    const { env, plan, npmProxy } = this.options;
    if (!npmProxy || !parseEntries(plan.registries ?? []).some((entry) => covers(entry, target))) return env;
    return { HTTP_PROXY: npmProxy.url, HTTPS_PROXY: npmProxy.url, NO_PROXY: npmProxy.except };
  }
}
