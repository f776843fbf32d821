import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { parseHost } from './endpoint.ts';

export type Range = [ipaddr.IPv4 | ipaddr.IPv6, number];

/** An address, or one with `/BITS`. */
export function parseRange(text: string): Range | undefined {
  const [, hostText = '', bitsText] = /^([^/]*)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const host = parseHost(hostText);
  // "10/8" would read as 0.0.0.10/8.
  if (host?.kind !== 'address' || (!host.text.includes(':') && host.text !== hostText)) return undefined;
  const address = ipaddr.parse(host.text);
  const width = address.kind() === 'ipv4' ? 32 : 128;
  const bits = Number(bitsText ?? width);
  return bits <= width ? [address, bits] : undefined;
}

export function inRanges(address: string, ranges: readonly Range[]): boolean {
  const parsed = ipaddr.parse(address);
  return ranges.some((range) => parsed.kind() === range[0].kind() && parsed.match(range));
}

export const VPN_RANGE = '198.18.0.0/15';

/** 203.0.113.0/24 is left out: no network routes it, and tests use it as their internet. */
export const NON_PUBLIC_IPV4 = [
  '0.0.0.0/8',
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '168.63.129.16/32', // Azure's platform endpoint
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.0.0.0/24',
  '192.0.2.0/24',
  '192.88.99.0/24',
  '192.168.0.0/16',
  VPN_RANGE,
  '198.51.100.0/24',
  '224.0.0.0/4',
  '240.0.0.0/4',
];

// All but 2000::/3, and within it the tunnels, which can lead to a private IPv4 address, and the examples.
const NON_PUBLIC_IPV6 = ['::/3', '4000::/2', '8000::/1', '2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20'];

export function parseRanges(texts: readonly string[]): Range[] {
  return texts.map(parseRange).filter((range) => range !== undefined);
}

export function nonPublicRanges(): Range[] {
  return parseRanges([...NON_PUBLIC_IPV4, ...NON_PUBLIC_IPV6]);
}

/** This machine's addresses. With IPv6 the whole LAN has public ones, so there the subnet counts too. */
export function ownRanges(): Range[] {
  const interfaces = Object.values(networkInterfaces()).flatMap((list) => list ?? []);
  return parseRanges(interfaces.map(({ family, address, cidr }) => (family === 'IPv6' && cidr) || address));
}
