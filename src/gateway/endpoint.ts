import { isIPv6 } from 'node:net';

/** A host in its one canonical spelling. Only `parseHost` makes one. */
export interface Host {
  readonly kind: 'name' | 'address';
  readonly text: string;
}

export interface Endpoint {
  readonly host: Host;
  readonly port: number;
}

const NAME = /^(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;
/** Resolvers read `0x7f.1` and `2130706433` as addresses, so we must too. */
const ENDS_IN_NUMBER = /(^|\.)(\d+|0x[0-9a-f]*)$/;

/** `undefined` unless the text is a host name or an address. */
export function parseHost(spelling: string): Host | undefined {
  if (!/^[!-~]{1,255}$/.test(spelling)) return undefined;
  const lower = spelling.toLowerCase();
  if (lower.includes(':')) return parseIPv6(lower.replace(/^\[(.*)\]$/, '$1'));
  const text = lower.replace(/\.$/, '');
  if (!NAME.test(text)) return undefined;
  if (!ENDS_IN_NUMBER.test(text)) return { kind: 'name', text };
  return URL.canParse(`http://${text}`) ? { kind: 'address', text: new URL(`http://${text}`).hostname } : undefined;
}

function parseIPv6(spelling: string): Host | undefined {
  if (!isIPv6(spelling) || !URL.canParse(`http://[${spelling}]`)) return undefined;
  const text = new URL(`http://[${spelling}]`).hostname.slice(1, -1);
  const [, high, low] = /^::ffff:(\w+):(\w+)$/.exec(text) ?? [];
  return high && low ? parseHost(`0x${high}${low.padStart(4, '0')}`) : { kind: 'address', text };
}

export function parsePort(text: string): number | undefined {
  return /^\d{1,5}$/.test(text) && Number(text) >= 1 && Number(text) <= 65535 ? Number(text) : undefined;
}

/** Splits `HOST[:PORT]`. An IPv6 address needs brackets to have a port. */
export function splitPort(text: string): [host: string, port: string | undefined] {
  const [, host = text, port] = /^(\[.*\]|[^:]*):([^:]*)$/.exec(text) ?? [];
  return [host, port];
}

export function parseEndpoint(text: string, defaultPort?: number): Endpoint | undefined {
  const [hostText, portText] = splitPort(text);
  const host = parseHost(hostText);
  const port = portText === undefined ? defaultPort : parsePort(portText);
  return host && port ? { host, port } : undefined;
}

export function endpointOfUrl(url: URL): Endpoint | undefined {
  return parseEndpoint(url.host, url.protocol === 'https:' ? 443 : 80);
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return host.text.includes(':') ? `[${host.text}]:${port}` : `${host.text}:${port}`;
}

export function isLoopback({ kind, text }: Host): boolean {
  return text === 'localhost' || text === '::1' || (kind === 'address' && text.startsWith('127.'));
}
