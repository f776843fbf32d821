import { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readClientHello } from '../../../src/gateway/client-hello.ts';

const seeded = { seed: 5, numRuns: 200 };

function realHello(servername?: string): Promise<Buffer> {
  return new Promise((resolve) => connect({ socket: new Duplex({ read() {}, write: resolve }), servername }));
}

function inRecords(message: Buffer, size: number): Buffer {
  const records: Buffer[] = [];
  for (let at = 0; at < message.length; at += size) {
    const part = message.subarray(at, at + size);
    records.push(Buffer.from([22, 3, 1, part.length >> 8, part.length & 255]), part);
  }
  return Buffer.concat(records);
}

test('the name is read however the hello is cut, and never from a part of it', async () => {
  const message = (await realHello('a.example.com')).subarray(5);
  const property = fc.property(fc.integer({ min: 1, max: 400 }), fc.nat(), (size, cut) => {
    const bytes = inRecords(message, size);
    expect(readClientHello(bytes)).toEqual({ state: 'read', serverName: 'a.example.com' });
    expect(readClientHello(bytes.subarray(0, cut % bytes.length))).toEqual({ state: 'incomplete' });
  });
  fc.assert(property, seeded);
});

test('a hello with no name has none, and one with two is invalid', async () => {
  expect(readClientHello(await realHello())).toEqual({ state: 'read', serverName: undefined });
  const name = [0, 0, 0, 6, 0, 4, 0, 0, 1, 97];
  const hello = (extensions: number[]) => {
    const body = [...Array(34).fill(3), 0, 0, 0, 0, 0, extensions.length, ...extensions];
    return readClientHello(inRecords(Buffer.from([1, 0, 0, body.length, ...body]), 500));
  };
  expect(hello(name)).toEqual({ state: 'read', serverName: 'a' });
  expect(hello([...name, ...name])).toEqual({ state: 'invalid' });
  expect(readClientHello(Buffer.from('GET / HTTP/1.1'))).toEqual({ state: 'invalid' });
});

test('a damaged hello never throws', async () => {
  const hello = await realHello('a.example.com');
  const property = fc.property(fc.nat(hello.length - 1), fc.nat(255), (at, byte) => {
    expect(() => readClientHello(Buffer.from(hello).fill(byte, at, at + 1))).not.toThrow();
  });
  fc.assert(property, seeded);
});
