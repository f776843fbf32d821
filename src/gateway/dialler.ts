import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type LookupFunction, type Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { connectRecycling } from '../link/read-buffers.ts';
import { readText } from '../shared/files.ts';
import type { Endpoint, Host } from './endpoint.ts';
import { Refusal } from './failure.ts';
import type { Permit, Policy } from './policy.ts';
import { Resolver } from './resolver.ts';
import { askForTunnel, proxyFor, type UpstreamProxy } from './upstream-proxy.ts';

/** How to reach a target that has passed every check. */
export interface DialPlan {
  target: Endpoint;
  /** The addresses that were checked, in the order to try them. */
  addresses: string[];
  proxy?: UpstreamProxy;
}

/** Authorities to trust beside the usual ones, and whether to check the certificate at all. */
export interface Trust {
  certificates: string[];
  strictSsl: boolean;
}

const DIAL_TIMEOUT_MS = 15_000;
const NEXT_ADDRESS_MS = 1000;
const LOCAL_NAME = /^[^.]*$|\.(local|localhost|localdomain|internal|intranet|lan|home|corp|arpa)$/;

/** Resolves a name, checks its addresses against the policy, and connects only to those that passed. */
export class Dialler {
  private readonly policy: Pick<Policy, 'refuseAddress'>;
  private readonly env: NodeJS.ProcessEnv;
  private readonly caFile: string | undefined;
  /** The proxy variables that apply to a target. */
  private readonly proxySettings: (target: Endpoint) => NodeJS.ProcessEnv;
  private readonly resolver = new Resolver();
  private readonly contexts = new Map<Trust | undefined, SecureContext>();

  constructor(
    policy: Dialler['policy'],
    env: NodeJS.ProcessEnv,
    caFile: string | undefined,
    proxySettings: Dialler['proxySettings'] = () => env,
  ) {
    this.policy = policy;
    this.env = env;
    this.caFile = caFile;
    this.proxySettings = proxySettings;
  }

  /** Throws a `Refusal` when the target has no allowed address. */
  async planDial(permit: Permit, plainHttp: boolean): Promise<DialPlan> {
    const { target } = permit;
    const proxy = proxyFor(this.proxySettings(target), target, plainHttp);
    const found = await this.resolver.resolve(target.host).catch((error) => {
      // Behind a proxy, often only the proxy can resolve public names.
      if (proxy && (permit.trusted || !LOCAL_NAME.test(target.host.text))) return [];
      throw error;
    });
    const own = this.resolver.ownRanges();
    const reasons = found.map((address) => this.policy.refuseAddress(permit, address, own));
    const addresses = found.filter((_, index) => !reasons[index]);
    const reason = reasons.find(Boolean);
    // A proxy picks the address itself, so there each one must pass.
    if (reason && (proxy || addresses.length === 0)) throw new Refusal(reason);
    return { target, addresses, proxy };
  }

  usesProxy(target: Endpoint): boolean {
    return proxyFor(this.proxySettings(target), target, true) !== undefined;
  }

  /** A connection that leads to the route's target. `toSplice`: its bytes are only passed on, from reused buffers. */
  async open(dialPlan: DialPlan, { toSplice = false } = {}): Promise<Socket> {
    if (!dialPlan.proxy) return dial(dialPlan.addresses, dialPlan.target.port, toSplice ? connectRecycling : connect);
    const socket = await this.openProxy(dialPlan.proxy);
    await askForTunnel(socket, dialPlan.proxy, dialPlan.target);
    return socket;
  }

  async openProxy({ target, tls }: UpstreamProxy): Promise<Socket> {
    const socket = await dial(await this.resolver.resolve(target.host), target.port);
    return tls ? this.secure(socket, target.host) : socket;
  }

  /** For sandy's own requests. The agent's TLS is never opened. */
  async secure(socket: Socket, { kind, text }: Host, trust?: Trust): Promise<Socket> {
    const tls = await import('node:tls');
    const secureContext =
      this.contexts.get(trust) ?? tls.createSecureContext({ ca: this.authorities(tls.rootCertificates, trust) });
    this.contexts.set(trust, secureContext);
    const servername = kind === 'name' ? text : undefined;
    const options = { socket, host: text, servername, secureContext, rejectUnauthorized: trust?.strictSsl ?? true };
    return established(tls.connect(options), 'secureConnect');
  }

  /** `undefined` leaves the choice to Node. */
  private authorities(roots: readonly string[], trust: Trust | undefined): string[] | undefined {
    const extra = [...(this.caFile ? [readFileSync(this.caFile, 'utf8')] : []), ...(trust?.certificates ?? [])];
    return extra.length > 0 ? [...roots, ...extra, readText(this.env.NODE_EXTRA_CA_CERTS ?? '') ?? ''] : undefined;
  }
}

/** Node tries each address in turn, and asks no resolver but this list. */
function dial(addresses: string[], port: number, open: typeof connectRecycling = connect): Promise<Socket> {
  const list = addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
  const checked: LookupFunction = (_name, _options, done) => process.nextTick(done, null, list);
  const socket = open({
    ...{ host: 'checked.invalid', port, lookup: checked },
    ...{ autoSelectFamily: true, autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS },
    ...{ allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 },
  });
  return established(socket, 'connect');
}

async function established(socket: Socket, event: string): Promise<Socket> {
  const timer = setTimeout(
    () => socket.destroy(new Error(`the connection timed out after ${DIAL_TIMEOUT_MS / 1000} s`)),
    DIAL_TIMEOUT_MS,
  ).unref();
  socket.on('error', () => socket.destroy());
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket;
}
