// All that crosses the link: frames of commands and transfers, the data socket, the resumable stream, lines and bodies.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { Duplex, Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { acceptData } from '../../../src/gateway/data-socket.ts';
import { jsonOf } from '../../../src/link/bodies.ts';
import { exitStatusIn, readFrames, writeFrame } from '../../../src/link/command-stream.ts';
import { DataStream } from '../../../src/link/data-stream.ts';
import { encodeFrame } from '../../../src/link/frames.ts';
import { encodeRequest, GATEWAY_STREAMS } from '../../../src/link/network.ts';
import { MAX_REPORT_BYTES } from '../../../src/link/protocol.ts';
import { ResumableStream } from '../../../src/link/resumable.ts';
import { firstLine, onLines } from '../../../src/shared/json-lines.ts';
import { isEntry, parseListing } from '../../../src/sync/listing.ts';
import { receiveChanges } from '../../../src/sync/receive.ts';
import { TRANSFER_FRAMES } from '../../../src/sync/transfer.ts';
import { type Input, joined, type Parser, textOf } from '../inputs.ts';
import { assertBounded, assertExpected, attempt, emptyFolder, howeverCut, REFUSED, streamOf } from '../oracles.ts';

const MAX_FRAME_BYTES = 1 << 20;
const FRAME_TOKENS = [
  '\0\0\0\0\0',
  '\x01\0\0\0\x01a',
  '\0\0\x0f\0\0',
  '\0\0\x10\0\0',
  '\0\0\x10\0\x01',
  '\x02',
  '\x09',
];
const JSON_TOKENS = [...'{}[],:"/\n', '{}\n', '../', 'a/', '\\u0000', 'é'];
const payloads = fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes));

/** One end of a connection. It reads these chunks, and what is written to it goes nowhere. */
function connectionOf(chunks: Buffer[]): Duplex {
  let next = 0;
  return new Duplex({
    readableHighWaterMark: 0,
    read() {
      process.nextTick(() => this.push(chunks[next++] ?? null));
    },
    write: (_chunk, _encoding, done) => done(),
  });
}

function commandBytes(frames: { kind; payload: Buffer }[]): Buffer {
  const written: Buffer[] = [];
  const sink = new Writable({ write: (chunk, _encoding, done) => done(void written.push(chunk)) });
  for (const { kind, payload } of frames) writeFrame(sink, kind, payload);
  return Buffer.concat(written);
}

async function checkCommands(input: Input): Promise<boolean> {
  const { bytes, isRefused } = await howeverCut(input, async (chunks) => {
    const frames = [];
    const ending = await attempt(/is malformed/, async () => {
      for await (const frame of readFrames(streamOf(chunks))) frames.push(frame);
    });
    for (const { kind, payload } of frames) if (kind === 'exit') assert.ok((exitStatusIn(payload) ?? 0) < 256);
    assertExpected(input, frames);
    return { bytes: commandBytes(frames), isRefused: ending === REFUSED };
  });
  assert.ok(bytes.equals(input.bytes.subarray(0, bytes.length)), 'the frames encode to other bytes');
  return !isRefused && bytes.length === input.bytes.length;
}

const commands = fc.array(
  fc
    .oneof(
      fc.record({ kind: fc.constantFrom('input', 'inputEnd', 'resize', 'stdout', 'stderr'), payload: payloads }),
      fc.nat(999).map((status) => ({ kind: 'exit', payload: Buffer.from(String(status)) })),
    )
    .map((frame) => ({ ...frame })),
);

const paths = fc.array(fc.constantFrom('a', 'b', 'é'), { minLength: 1, maxLength: 3 }).map((names) => names.join('/'));
const headers = fc.array(
  fc.record({
    kind: fc.constantFrom('file', 'file', 'folder', 'link', 'removal'),
    path: paths,
    mode: fc.nat(0o7777),
    mtimeMs: fc.nat(),
    base64: fc.constantFrom('a', '..', '../outside').map(btoa),
  }),
  { minLength: 1, maxLength: 6 },
);
const transferOf = (lines: string[]): Buffer =>
  Buffer.concat(
    lines.flatMap((line) => [
      encodeFrame(TRANSFER_FRAMES, 'header', line),
      ...(line.includes('"file"')
        ? [encodeFrame(TRANSFER_FRAMES, 'data', 'text'), encodeFrame(TRANSFER_FRAMES, 'end')]
        : []),
    ]),
  );

async function receive(chunks: Buffer[]) {
  const folder = emptyFolder('transfer');
  const [root, outside] = [emptyFolder('transfer/root'), emptyFolder('transfer/outside')];
  const changes: unknown[] = [];
  const ending = await attempt(/^a (frame|transfer)/, () =>
    receiveChanges(streamOf(chunks), {
      ...{ root, draft: join(folder, 'draft'), syncsEachFile: false, maxBytes: MAX_FRAME_BYTES },
      // The disk's work for each name would drown the parser's.
      accepts: ({ path }) => changes.length < 100 && path.split('/').length < 50,
      didChange(path, entry) {
        assert.ok(entry === undefined || isEntry(entry), `${entry} cannot be listed`);
        changes.push([path, entry]);
      },
    }),
  );
  assert.deepEqual([readdirSync(folder).sort(), readdirSync(outside)], [['outside', 'root'], []]);
  return { changes, isRefused: ending === REFUSED };
}

function dataFrame(payload: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(payload.length);
  return joined([length, payload]);
}

const END = Buffer.alloc(4, 0xff);
const connections = fc
  .tuple(fc.constantFrom(...GATEWAY_STREAMS), fc.domain(), fc.nat(65_535), fc.array(payloads), fc.nat(20))
  .map(([kind, host, port, parts, cut]) => {
    const request = { kind, host, port: String(port) };
    const line = Buffer.from(encodeRequest(request));
    const frames = [line.subarray(0, cut), line.subarray(cut), ...parts].map(dataFrame);
    return { bytes: joined([...frames, END]), expected: { request, bytes: Buffer.concat(parts) } };
  });

/** `undefined` for a connection that is reset, since how much of that arrives is left open. */
async function serveData(chunks: Buffer[]) {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const stream = new DataStream(socket as Socket);
  const received: Buffer[] = [];
  let request: unknown;
  const accepted = acceptData(stream, (served, asked) => {
    request = asked;
    served.on('data', (chunk) => received.push(Buffer.from(chunk))).resume();
  });
  for (const [index, chunk] of chunks.entries()) {
    socket.push(chunk);
    if (index < 600 || index % 64 === 0) await setImmediate();
  }
  await setImmediate();
  await setImmediate();
  // A stream that the reader has seen the end of may still be broken by what follows.
  const isClean = stream.readableEnded && !stream.destroyed;
  socket.destroy();
  await accepted;
  return request && isClean ? { request, bytes: Buffer.concat(received) } : undefined;
}

/** What the resumable stream has sent, in writes of ten bytes, before the peer speaks. */
const SENT_BYTES = 50;
const resumableFrames = fc.array(fc.tuple(payloads, fc.boolean())).map((steps) => {
  let acknowledged = 0;
  const ack = (): Buffer => encodeFrame(['data', 'ack'], 'ack', Buffer.of(0, 0, 0, 0, 0, acknowledged));
  const frames = [ack()];
  for (const [payload, hasRead] of steps) {
    if (hasRead) acknowledged = Math.min(SENT_BYTES, acknowledged + 10);
    frames.push(encodeFrame(['data', 'ack'], 'data', payload), ack());
  }
  const bytes = Buffer.concat(steps.map(([payload]) => payload));
  return { bytes: Buffer.concat(frames), expected: { bytes, resumed: true, error: undefined } };
});

async function resume(chunks: Buffer[]) {
  const stream = new ResumableStream().on('error', () => undefined);
  const received: Buffer[] = [];
  let resumed = false;
  stream.on('data', (chunk) => received.push(chunk));
  stream.on('resumed', () => {
    resumed = true;
  });
  for (let sent = 0; sent < SENT_BYTES; sent += 10) stream.write('0123456789');
  await setImmediate();
  await stream.carryOver(connectionOf(chunks));
  await setImmediate();
  const error = stream.errored?.message;
  if (error) assert.match(error, /^the peer/);
  stream.destroy();
  return error ? { error } : { bytes: Buffer.concat(received), resumed, error };
}

const objects = fc.dictionary(textOf(['a', 'é', '\n', '\u2028']), fc.oneof(fc.nat(), fc.string()), {
  noNullPrototype: true,
});
/** Lower than the link's own caps, so that inputs pass it often. */
const MAX_LINE_BYTES = 3000;

async function readLines(chunks: Buffer[], maxBytes: number) {
  const stream = streamOf(chunks);
  const lengths: number[] = [];
  onLines(stream, maxBytes, (value) => lengths.push(Object.keys(value).length));
  await once(stream, 'close');
  return lengths;
}

const listings = fc.array(fc.tuple(paths, fc.constantFrom('folder 755', 'unreadable', `file 644 1 ${'a'.repeat(22)}`)));
const readListing = (chunks: Buffer[]) =>
  attempt(/is malformed|^(incorrect|invalid|unexpected end|unknown|too many|header crc)/, async () =>
    parseListing((await jsonOf(streamOf(chunks))).rows),
  );

export const parsers: Record<string, Parser> = {
  'command frames': {
    maxBytes: MAX_FRAME_BYTES + 100,
    tokens: FRAME_TOKENS,
    samples: commands.map((expected) => ({ bytes: commandBytes(expected), expected })),
    check: checkCommands,
  },
  'one long frame': {
    maxBytes: MAX_FRAME_BYTES + 1,
    tokens: ['a'],
    samples: payloads.map((bytes) => ({ bytes })),
    async check(input) {
      const header = encodeFrame(['input'], 'input', input.bytes).subarray(0, 5);
      const frame = await attempt(/is malformed/, () => readFrames(streamOf([header, ...input.chunks()])).next());
      assert.equal(frame === REFUSED, input.bytes.length > MAX_FRAME_BYTES);
      return frame !== REFUSED && (assert.ok(frame.value.payload.equals(input.bytes)) ?? true);
    },
  },
  'transfer frames': {
    maxBytes: MAX_FRAME_BYTES / 4,
    tokens: FRAME_TOKENS,
    samples: headers.map((all) => ({
      bytes: transferOf(all.map((header) => JSON.stringify(header))),
      expected: false,
    })),
    async check(input) {
      const { isRefused } = await howeverCut(input, receive);
      assertExpected(input, isRefused);
      return !isRefused;
    },
  },
  // Each line is framed after its mutation, so that every change reaches the header's parser.
  'transfer headers': {
    maxBytes: MAX_FRAME_BYTES,
    tokens: JSON_TOKENS,
    samples: headers.map((all) => ({ bytes: all.map((header) => JSON.stringify(header)).join('\n') })),
    check: async ({ bytes }) => !(await receive([transferOf(bytes.toString().split('\n', 2000))])).isRefused,
  },
  'data socket': {
    maxBytes: MAX_FRAME_BYTES,
    tokens: ['\0\0\0\0', '\0\0\0\x01a', END, ' ', '\n', 'tcp '],
    samples: connections,
    async check(input) {
      const served = await howeverCut(input, serveData);
      assertExpected(input, served);
      assertBounded(input, served, 1);
      return served !== undefined;
    },
  },
  'resumable stream': {
    maxBytes: MAX_FRAME_BYTES,
    tokens: [...FRAME_TOKENS, '\x01\0\0\0\x06\0\0\0\0\0\x32', '\x01\0\0\0\x06\0\0\0\0\0\x05'],
    samples: resumableFrames,
    async check(input) {
      const result = await howeverCut(input, resume);
      assertExpected(input, result);
      assertBounded(input, result, 1);
      return result.resumed === true;
    },
  },
  'JSON lines': {
    maxBytes: MAX_REPORT_BYTES + 100,
    tokens: JSON_TOKENS,
    samples: fc.array(objects, { minLength: 1 }).map((all) => ({
      bytes: all.map((one) => `${JSON.stringify(one)}\n`).join(''),
      expected: all.map((one) => Object.keys(one).length),
    })),
    async check(input) {
      const lines = await howeverCut(input, (chunks) => readLines(chunks, MAX_REPORT_BYTES));
      assertExpected(input, lines);
      await howeverCut(input, (chunks) => readLines(chunks, MAX_LINE_BYTES));
      await howeverCut(input, async (chunks) => Object.keys((await firstLine(streamOf(chunks), MAX_LINE_BYTES)) ?? {}));
      return lines.length > 0;
    },
  },
  'gzipped body': {
    maxBytes: MAX_FRAME_BYTES,
    tokens: ['\x1f\x8b', '\x08'],
    samples: listings.map((rows) => ({ bytes: gzipSync(JSON.stringify({ rows })), expected: new Map(rows) })),
    async check(input) {
      const listing = await readListing(input.chunks(1000));
      assertExpected(input, listing);
      return listing !== REFUSED;
    },
  },
  listing: {
    maxBytes: 4 << 20,
    tokens: [...JSON_TOKENS, '["a","unreadable"],'],
    samples: listings.map((rows) => ({ bytes: JSON.stringify({ rows }), expected: new Map(rows) })),
    async check(input) {
      const listing = await readListing([gzipSync(input.bytes, { level: 1 })]);
      assertExpected(input, listing);
      assertBounded(input, listing, 1);
      return listing !== REFUSED;
    },
  },
};
