import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type Endpoint, parseEndpoint, parseHost } from '../../../src/gateway/endpoint.ts';
import { parseEntry, showEntry } from '../../../src/gateway/entries.ts';
import { Policy } from '../../../src/gateway/policy.ts';
import { parseRange, parseRanges } from '../../../src/gateway/ranges.ts';
import type { NetworkPlan } from '../../../src/gateway/types.ts';
import { proxyFor } from '../../../src/gateway/upstream-proxy.ts';

const seeded = { seed: 5, numRuns: 300 };
const PUBLIC = '93.184.216.34';

/** Why `target`, resolving to `address`, is refused. */
function refusal(plan: Partial<NetworkPlan>, target: string, address = PUBLIC): string | undefined {
  const empty = { builtIn: [], allow: [], lan: [], hostPorts: [], published: [] };
  const policy = new Policy({
    mode: 'permissive',
    ...empty,
    logAllowed: false,
    allowOpenLan: false,
    sshAgent: false,
    ...plan,
  });
  const decision = policy.decide(parseEndpoint(target) as Endpoint);
  if (!decision.allowed) return decision.reason;
  return policy.refuseAddress(decision, parseHost(address)?.text ?? '', parseRanges(['8.8.4.4', '2a01:1:2:3::9/64']));
}

describe('a host has one spelling', () => {
  test.each([
    ['Example.COM.', 'example.com'],
    ['0x7f.1', '127.0.0.1'],
    ['017700000001', '127.0.0.1'],
    ['[::FFFF:10.0.0.1]', '10.0.0.1'],
    ['0:0:0:0:0:0:0:1', '::1'],
  ])('%s is %s', (spelling, plain) => expect(parseHost(spelling)?.text).toBe(plain));

  test.each([
    '',
    '.',
    'a..b',
    'a.com..',
    'a b',
    'a\0.com',
    'a.com/x',
    'u@a.com',
    '\u212aa.com',
    '1.2.3.4.5',
    'a.1',
    'fe80::1%eth0',
    '%31.com',
    'a'.repeat(64),
  ])('%j is no host', (spelling) => expect(parseHost(spelling)).toBeUndefined());

  test('every form of an IPv4 address reads as the plain one', () => {
    const property = fc.property(fc.ipV4(), (plain) => {
      const octets = plain.split('.').map(Number);
      const whole = octets.reduce((sum, octet) => sum * 256 + octet);
      const forms = [
        `${whole}`,
        `0x${whole.toString(16)}`,
        octets.map((octet) => `0${octet.toString(8)}`).join('.'),
        `::ffff:${plain}`,
        `${plain}.`,
      ];
      for (const form of forms) expect(parseHost(form)).toEqual({ kind: 'address', text: plain });
    });
    fc.assert(property, seeded);
  });

  test('parsing what was parsed changes nothing', () => {
    const texts = fc.oneof(
      fc.string(),
      fc.domain(),
      fc.ipV6(),
      fc.ipV4Extended(),
      fc.stringMatching(/^[*.:0-9a-fx[\]]{1,12}$/),
    );
    const property = fc.property(texts, (text) => {
      const entry = parseEntry(text);
      expect(entry && parseEntry(showEntry(entry))).toEqual(entry);
    });
    fc.assert(property, seeded);
  });

  test.each(['10/8', '10.0.0.0/33', 'nas/24', '10.0.0.0/'])('%s is no range', (text) =>
    expect(parseRange(text)).toBeUndefined(),
  );
});

describe('addresses', () => {
  const nonPublic = `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.9.9.9 168.63.129.16 169.254.169.254 172.31.255.255 192.0.0.192
    192.168.1.1 198.19.0.1 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:169.254.169.254 64:ff9b::a00:1
    2001::1 2002:a00:1:: fd00:ec2::254 fe80::1 fec0::1 ff0e::1 8.8.4.4 2a01:1:2:3::77`;
  test.each(nonPublic.split(/\s+/))('%s is refused, also for a built-in name', (address) => {
    expect(refusal({}, 'a.com:443', address)).toBeDefined();
    expect(refusal({ builtIn: ['a.com:22'] }, 'a.com:22', address)).toBeDefined();
    expect(refusal({ mode: 'strict', builtIn: ['a.com:22'] }, 'a.com:22', address)).toBeDefined();
  });

  test.each([PUBLIC, '172.32.0.1', '100.128.0.1', '198.20.0.1', '2606:4700::1111', '2a01:1:2:4::1'])(
    '%s is allowed',
    (address) => expect(refusal({}, 'a.com:8080', address)).toBeUndefined(),
  );
});

test.each<[Partial<NetworkPlan>, string, string, boolean]>([
  [{ mode: 'strict' }, 'a.com:443', PUBLIC, false],
  [{ mode: 'strict', allow: ['a.com'] }, 'a.com:443', PUBLIC, true],
  [{ mode: 'strict', allow: ['a.com'] }, 'a.com:22', PUBLIC, false],
  [{ mode: 'strict', allow: ['a.com'] }, 'a.com:443', '10.0.0.1', false],
  [{ mode: 'strict', allow: ['a.com:443'] }, 'a.com:443', '10.0.0.1', true],
  [{ mode: 'strict', allow: ['a.com:443'] }, 'a.com:80', PUBLIC, false],
  [{ mode: 'strict', allow: ['*.a.com'] }, 'x.y.a.com:80', PUBLIC, true],
  [{ mode: 'strict', allow: ['*.a.com'] }, 'a.com:80', PUBLIC, false],
  [{ mode: 'strict', allow: ['*.a.com'] }, 'evila.com:80', PUBLIC, false],
  [{ mode: 'strict', allow: ['*.a.com:8443'] }, 'x.a.com:8443', PUBLIC, true],
  [{ mode: 'strict', lan: ['10.0.0.0/24'] }, '10.0.0.5:22', '10.0.0.5', true],
  [{ mode: 'strict', lan: ['10.0.0.0/24'] }, 'nas.com:22', '10.0.0.5', false],
  [{ allow: ['a.com'] }, 'a.com:443', '10.0.0.1', true],
  [{ allow: ['a.com'] }, 'a.com:22', '10.0.0.1', false],
  [{ lan: ['198.18.0.0/15'] }, 'a.com:443', '198.18.0.9', true],
  [{ lan: ['10.0.0.0/24'] }, 'a.com:443', '10.0.1.1', false],
  [{ lan: ['nas.lan'] }, 'nas.lan:445', '10.0.1.1', true],
  [{ hostPorts: [{ port: 11434, host: 'localhost' }] }, 'host.docker.internal:11434', '127.0.0.1', true],
  [{ hostPorts: [{ port: 11434, host: 'localhost' }] }, 'host.docker.internal:80', '127.0.0.1', false],
  [{ allow: ['host.docker.internal'] }, 'host.docker.internal:80', '127.0.0.1', false],
])('with %j, %s at %s is allowed: %s', (plan, target, address, allowed) => {
  expect(refusal(plan, target, address) === undefined).toBe(allowed);
});

test.each([
  ['', 'a.com:443', true],
  ['*', 'a.com:443', false],
  ['b.com, .a.com', 'x.a.com:443', false],
  ['a.com', 'xa.com:443', true],
  ['a.com:8443', 'a.com:443', true],
  ['10.0.0.0/8', '10.1.1.1:443', false],
  ['', 'localhost:443', false],
])('with NO_PROXY=%j, %s takes the proxy: %s', (NO_PROXY, target, proxied) => {
  const proxy = proxyFor({ HTTPS_PROXY: 'proxy:8080', NO_PROXY }, parseEndpoint(target) as Endpoint, false);
  expect(proxy?.target.port).toBe(proxied ? 8080 : undefined);
});
