import { HOST_ALIAS } from '../link/network.ts';
import { type Endpoint, formatEndpoint, parseHost } from './endpoint.ts';
import { covers, coversHost, type Entry, isWebPort, namesTheHost, parseEntries } from './entries.ts';
import { inRanges, nonPublicRanges, parseRanges, type Range, VPN_RANGE } from './ranges.ts';
import type { NetworkPlan } from './types.ts';

export type Decision = Permit | { allowed: false; reason: string };

export interface Permit {
  allowed: true;
  /** What to resolve and dial. */
  target: Endpoint;
  /** The operator named this target, so it may have a private address. */
  trusted: boolean;
  /** It was allowed for its name, so the TLS server name or HTTP Host must be that name. */
  checkName: boolean;
}

/** Decides, and does no I/O: first on the name, then on each address that the name has. */
export class Policy {
  private readonly plan: NetworkPlan;
  private readonly howToAllow: string;
  private readonly builtIn: Entry[];
  private readonly operators: Entry[];
  private readonly lanNames: Entry[];
  private readonly lanRanges: Range[];
  private readonly vpn = parseRanges([VPN_RANGE]);
  private readonly nonPublic = nonPublicRanges();

  /** `command` is how a command for this sandbox begins, for the hint in each refusal. */
  constructor(plan: NetworkPlan, command = 'sandy') {
    this.plan = plan;
    this.howToAllow = `on the host, run: ${command} --allow`;
    this.builtIn = parseEntries(plan.builtIn);
    this.operators = parseEntries(plan.allow);
    this.lanNames = parseEntries(plan.lan).filter(({ host }) => host.kind === 'name');
    this.lanRanges = parseRanges(plan.lan);
  }

  allow(entries: readonly string[]): void {
    this.operators.push(...parseEntries(entries));
  }

  addBuiltIn(entries: readonly string[]): void {
    this.builtIn.push(...parseEntries(entries));
  }

  decide(target: Endpoint): Decision {
    const { host, port } = target;
    if (namesTheHost(host)) return this.decideHostPort(target);
    const strict = this.plan.mode === 'strict';
    const listed = this.operators.filter((entry) => covers(entry, target));
    const trusted =
      listed.some((entry) => !strict || entry.port !== undefined) ||
      this.lanNames.some((entry) => coversHost(entry, host));
    const onLan = host.kind === 'address' && inRanges(host.text, this.lanRanges);
    if (strict && !trusted && !onLan && listed.length === 0 && !this.builtIn.some((entry) => covers(entry, target))) {
      const entry = isWebPort(port) ? host.text : formatEndpoint(target);
      return { allowed: false, reason: `not on the allowlist; ${this.howToAllow} ${entry}` };
    }
    return {
      allowed: true,
      target,
      trusted,
      checkName: (strict || trusted) && host.kind === 'name' && isWebPort(port),
    };
  }

  /** Why this canonical address of a permitted target may not be dialled, if so. `own` is this machine's. */
  refuseAddress({ target, trusted }: Permit, address: string, own: readonly Range[]): string | undefined {
    if (trusted || inRanges(address, this.lanRanges)) return undefined;
    if (inRanges(address, this.vpn)) {
      return `${address} is in ${VPN_RANGE}, where some VPN clients put every name; to allow that, set SANDY_ALLOW_LAN_HOSTS=${VPN_RANGE}`;
    }
    const fix = `${this.howToAllow} ${formatEndpoint(target)}`;
    if (inRanges(address, this.nonPublic)) return `private address ${address}; ${fix}`;
    return inRanges(address, own) ? `${address} belongs to the host or its LAN; ${fix}` : undefined;
  }

  private decideHostPort(asked: Endpoint): Decision {
    const { port } = asked;
    const named = this.operators.some((entry) => entry.port === port && namesTheHost(entry.host));
    const planned = this.plan.hostPorts.find((hostPort) => hostPort.port === port)?.host;
    const host = parseHost(planned ?? (named ? 'localhost' : ''));
    if (host) return { allowed: true, target: { host, port }, trusted: true, checkName: false };
    return { allowed: false, reason: `a port of the host; ${this.howToAllow} ${HOST_ALIAS}:${port}` };
  }
}
