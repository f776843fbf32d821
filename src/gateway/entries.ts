import { type GuestNetwork, HOST_ALIAS, PROXY_PORT } from '../link/network.ts';
import { type Endpoint, formatEndpoint, type Host, isLoopback, parseHost, parsePort, splitPort } from './endpoint.ts';
import type { PublishedPort } from './types.ts';

/** One line of an allowlist: `name`, `*.suffix` or an address, with or without `:port`. */
export interface Entry {
  host: Host;
  /** Matches the names below `host`, and not `host` itself. */
  wildcard: boolean;
  /** Absent means 80 and 443. */
  port?: number;
}

export const ENTRY_FORMS = 'a name, *.suffix or an address, with or without :PORT';

export function parseEntry(text: string): Entry | undefined {
  const wildcard = text.startsWith('*.');
  const [hostText, portText] = splitPort(wildcard ? text.slice(2) : text);
  const host = parseHost(hostText);
  if (!host || (wildcard && host.kind !== 'name')) return undefined;
  if (portText === undefined) return { host, wildcard };
  const port = parsePort(portText);
  return port ? { host, wildcard, port } : undefined;
}

export function parseEntries(texts: readonly string[]): Entry[] {
  return texts.flatMap((text) => parseEntry(text) ?? []);
}

export function showEntry({ host, wildcard, port }: Entry): string {
  return (wildcard ? '*.' : '') + (port ? formatEndpoint({ host, port }) : host.text);
}

export function coversHost({ host, wildcard }: Entry, other: Host): boolean {
  return wildcard ? other.kind === 'name' && other.text.endsWith(`.${host.text}`) : other.text === host.text;
}

export function covers(entry: Entry, { host, port }: Endpoint): boolean {
  return coversHost(entry, host) && (entry.port ? port === entry.port : isWebPort(port));
}

export function isWebPort(port: number): boolean {
  return port === 80 || port === 443;
}

/** The sandbox's names for the machine that sandy runs on. */
export function namesTheHost(host: Host): boolean {
  return host.text === HOST_ALIAS || isLoopback(host);
}

/** Where the guest must listen, for clients to reach these entries with no proxy setting. */
export function guestPorts(entries: readonly Entry[]): Pick<GuestNetwork, 'ports' | 'hostPorts'> {
  const portsOf = (wanted: (entry: Entry) => boolean): number[] => [
    ...new Set(entries.filter(wanted).flatMap(({ port }) => port ?? [])),
  ];
  return {
    ports: portsOf(({ host, port }) => host.kind === 'name' && port !== PROXY_PORT),
    hostPorts: portsOf(({ host }) => namesTheHost(host)),
  };
}

/** `PORT`, or `HOST_PORT:SANDBOX_PORT`. */
export function parsePublished(text: string): PublishedPort | undefined {
  const [first = '', second = first, ...rest] = text.split(':');
  const [host, sandbox] = [parsePort(first), parsePort(second)];
  return host && sandbox && rest.length === 0 ? { host, sandbox } : undefined;
}
