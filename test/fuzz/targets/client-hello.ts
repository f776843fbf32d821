// The server name in a TLS ClientHello, against Node's own client and server.
import assert from 'node:assert/strict';
import { Duplex } from 'node:stream';
import { type ConnectionOptions, connect, createSecureContext, TLSSocket } from 'node:tls';
import fc from 'fast-check';
import { type Hello, readClientHello } from '../../../src/gateway/client-hello.ts';
import { peek } from '../../../src/gateway/peek.ts';
import { type Input, joined, type Parser } from '../inputs.ts';
import { assertBounded, assertExpected, howeverCut, streamOf } from '../oracles.ts';

const MAX_BYTES = 64 << 10;
/** `peek` gives up after this many. */
const MAX_READS = 2048;
const KEY_SHARE = 51;

function vector(lengthBytes: number, content: Buffer): Buffer {
  const length = Buffer.alloc(lengthBytes);
  length.writeUIntBE(content.length, 0, lengthBytes);
  return joined([length, content]);
}

function inRecords(message: Buffer, size: number): Buffer {
  const records: Buffer[] = [];
  for (let at = 0; at < message.length; at += size)
    records.push(Buffer.of(22, 3, 1), vector(2, message.subarray(at, at + size)));
  return Buffer.concat(records);
}

/** A hello of Node's client, in parts. Its random bytes are fixed, so that a seed gives the same input again. */
async function realHello(options: ConnectionOptions) {
  const record = await new Promise<Buffer>((write) =>
    connect({ ...options, socket: new Duplex({ read() {}, write }) }),
  );
  const body = Buffer.from(record.subarray(9)).fill(7, 2, 34);
  let at = 35 + body[34];
  body.fill(7, 35, at);
  at += 2 + body.readUInt16BE(at);
  at += 1 + body[at];
  const start = body.subarray(0, at);
  const extensions: Buffer[] = [];
  for (at += 2; at < body.length; at += extensions.at(-1).length) {
    const extension = body.subarray(at, at + 4 + body.readUInt16BE(at + 2));
    extensions.push(extension.readUInt16BE() === KEY_SHARE ? extension.fill(7, 10) : extension);
  }
  return { start, extensions, serverName: options.servername };
}

const HELLOS = await Promise.all(
  [undefined, 'a.example.com', `${'long.'.repeat(48)}example`].flatMap((servername) => [
    realHello({ servername, ecdhCurve: 'X25519', ALPNProtocols: ['h2', 'http/1.1'] }),
    realHello({ servername, maxVersion: 'TLSv1.2' }),
  ]),
);
const SECOND_NAME = joined(['\0\0', vector(2, vector(2, joined(['\0', vector(2, Buffer.from('b.example.com'))])))]);
/** A type of extension that no server knows. */
const UNKNOWN = Buffer.of(0xfa, 0xfa);

const hellos = fc.constantFrom(...HELLOS).chain(({ start, extensions, serverName }) =>
  fc
    .tuple(fc.shuffledSubarray(extensions, { minLength: extensions.length }), fc.nat(9), fc.constantFrom(0, 0, 1500))
    .map(([shuffled, kind, padding]) => {
      const hasTwo = kind === 0 && serverName !== undefined;
      const all = [joined([UNKNOWN, vector(2, Buffer.alloc(padding))]), ...shuffled, ...(hasTwo ? [SECOND_NAME] : [])];
      const expected: Hello = hasTwo ? { state: 'invalid' } : { state: 'read', serverName };
      return { start, extensions: Buffer.concat(all), expected };
    }),
);
const message = (start: Buffer, extensions: Buffer): Buffer =>
  joined(['\x01', vector(3, joined([start, vector(2, extensions)]))]);

const secureContext = createSecureContext();

/** The name that OpenSSL would serve, if it gets that far. */
function askServer(bytes: Buffer): Promise<string | undefined> {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  return new Promise<string | undefined>((resolve) => {
    const SNICallback = (name: string, done: (error: Error) => void): void => {
      resolve(name);
      done(new Error('enough'));
    };
    const server = new TLSSocket(socket, { isServer: true, secureContext, SNICallback });
    for (const event of ['error', '_tlsError', 'end', 'close']) server.on(event, () => resolve(undefined));
    server.resume();
    socket.push(bytes);
    socket.push(null);
  }).finally(() => socket.destroy());
}

async function checkHello(input: Input, bytes: Buffer): Promise<boolean> {
  const hello = readClientHello(bytes);
  assertExpected(input, hello);
  assertBounded(input, hello, 1, 256);
  if (hello.state !== 'read') return false;
  const served = input.choice % 4 === 0 ? await askServer(bytes) : undefined;
  if (served !== undefined) assert.equal(hello.serverName, served);
  return true;
}

export const parsers: Record<string, Parser> = {
  records: {
    maxBytes: MAX_BYTES,
    tokens: ['\x16\x03\x01\0\0', '\x16\x03\x01\0\x01\0', '\x16', '\x17\x03\x03\0\x01\0', '\x01', SECOND_NAME],
    samples: fc
      .tuple(hellos, fc.constantFrom(1, 3, 100, 16_384, 16_384, 16_384))
      .map(([{ start, extensions, expected }, size]) => ({
        bytes: inRecords(message(start, extensions), size),
        expected,
      })),
    async check(input) {
      const judge = (bytes: Buffer): Hello | undefined => {
        const hello = readClientHello(bytes);
        return hello.state === 'incomplete' ? undefined : hello;
      };
      const verdict = await howeverCut(input, (chunks) => peek(streamOf(chunks), judge), MAX_READS);
      assert.deepEqual(verdict, judge(input.bytes));
      return checkHello(input, input.bytes);
    },
  },
  // The lengths around these bytes are always right, so every change reaches the list of extensions.
  extensions: {
    maxBytes: MAX_BYTES - 1024,
    tokens: ['\0\0\0\x02\0\0', '\0\x15\0\0', '\0\0\x01a', '\0\0', SECOND_NAME],
    samples: hellos.map(({ extensions, expected }) => ({ bytes: extensions, expected })),
    check: (input) => checkHello(input, inRecords(message(HELLOS[0].start, input.bytes), 16_384)),
  },
};
