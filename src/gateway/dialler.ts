import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type LookupFunction, type Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { errorCode } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { askForTunnel, type CompanyProxy, proxyFor } from './company-proxy.ts';
import { Refusal } from './failure.ts';
import type { Permit, Policy } from './policy.ts';
import { ownRanges } from './ranges.ts';
import { type Host, parseHost, type Target } from './target.ts';

/** How to reach a target that has passed every check. */
export interface Route {
  target: Target;
  /** The addresses that were checked, in the order to try them. */
  addresses: string[];
  proxy?: CompanyProxy;
}

const DIAL_TIMEOUT_MS = 15_000;
const NEXT_ADDRESS_MS = 1000;
const MAX_OPEN_LOOKUPS = 512;
const LOCAL_NAME = /^[^.]*$|\.(local|localhost|localdomain|internal|intranet|lan|home|corp|arpa)$/;

/** Resolves, checks and connects. */
export class Dialler {
  private readonly policy: Policy;
  private readonly env: NodeJS.ProcessEnv;
  private readonly caFile: string | undefined;
  private readonly lookups = new Map<string, Promise<string[]>>();
  private trust: SecureContext | undefined;

  constructor(policy: Policy, env: NodeJS.ProcessEnv, caFile: string | undefined) {
    this.policy = policy;
    this.env = env;
    this.caFile = caFile;
  }

  /** Throws a `Refusal` when the target has no allowed address. */
  async route(permit: Permit, plainHttp: boolean): Promise<Route> {
    const { target } = permit;
    const proxy = proxyFor(this.env, target, plainHttp);
    const found = await this.resolve(target.host).catch((error) => {
      // Behind a proxy, often only the proxy can resolve public names.
      if (proxy && (permit.trusted || !LOCAL_NAME.test(target.host.text))) return [];
      throw error;
    });
    const own = ownRanges();
    const reasons = found.map((address) => this.policy.refuseAddress(permit, address, own));
    const addresses = found.filter((_, index) => !reasons[index]);
    const reason = reasons.find(Boolean);
    // A proxy picks the address itself, so there each one must pass.
    if (reason && (proxy || addresses.length === 0)) throw new Refusal(reason);
    return { target, addresses, proxy };
  }

  usesProxy(target: Target): boolean {
    return proxyFor(this.env, target, true) !== undefined;
  }

  /** A connection that leads to the route's target. */
  async open(route: Route): Promise<Socket> {
    if (!route.proxy) return dial(route.addresses, route.target.port);
    const socket = await this.openProxy(route.proxy);
    await askForTunnel(socket, route.proxy, route.target);
    return socket;
  }

  async openProxy({ target, tls }: CompanyProxy): Promise<Socket> {
    const socket = await dial(await this.resolve(target.host), target.port);
    return tls ? this.secure(socket, target.host) : socket;
  }

  /** For sandy's own requests. The agent's TLS is never opened. */
  async secure(socket: Socket, { kind, text }: Host): Promise<Socket> {
    const tls = await import('node:tls');
    this.trust ??= tls.createSecureContext(this.caFile ? { ca: [...tls.rootCertificates, ...this.extraTrust()] } : {});
    const servername = kind === 'name' ? text : undefined;
    const options = { socket, host: text, servername, secureContext: this.trust, rejectUnauthorized: true };
    return established(tls.connect(options), 'secureConnect');
  }

  private extraTrust(): string[] {
    return [readFileSync(this.caFile ?? '', 'utf8'), readText(this.env.NODE_EXTRA_CA_CERTS ?? '') ?? ''];
  }

  /** A look-up cannot be cancelled, so those under way are shared and counted. */
  private async resolve({ kind, text }: Host): Promise<string[]> {
    if (kind === 'address') return [text];
    if (text === 'localhost') return ['127.0.0.1', '::1'];
    if (this.lookups.size >= MAX_OPEN_LOOKUPS) throw new Error('too many names are being resolved');
    const found = this.lookups.get(text) ?? addressesOf(text).finally(() => this.lookups.delete(text));
    this.lookups.set(text, found);
    return found;
  }
}

async function addressesOf(name: string): Promise<string[]> {
  const found = await lookup(name, { all: true }).catch((error) => {
    throw new Error(`the name did not resolve: ${errorCode(error)}`);
  });
  const addresses = found.flatMap(({ address }) => parseHost(address)?.text ?? []);
  if (addresses.length === 0) throw new Error('the name has no usable address');
  return addresses;
}

/** Node tries each address in turn, and asks no resolver but this list. */
function dial(addresses: string[], port: number): Promise<Socket> {
  const list = addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
  const checked: LookupFunction = (_name, _options, done) => process.nextTick(done, null, list);
  const socket = connect({
    ...{ host: 'checked.invalid', port, lookup: checked },
    ...{ autoSelectFamily: true, autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS },
    ...{ allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 },
  });
  return established(socket, 'connect');
}

async function established(socket: Socket, event: string): Promise<Socket> {
  const timer = setTimeout(() => socket.destroy(new Error('the connection timed out')), DIAL_TIMEOUT_MS).unref();
  socket.on('error', () => socket.destroy());
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket;
}
