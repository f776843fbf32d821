import type { IncomingHttpHeaders } from 'node:http';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { events } from '../../../../src/cli/demo/model/wire.ts';
import { readableEncodings } from '../../../../src/gateway/usage/compression.ts';
import { type Counts, normaliseCounts, readCounts } from '../../../../src/gateway/usage/counts.ts';
import { JsonScanner } from '../../../../src/gateway/usage/json-scanner.ts';
import { ReplyReader } from '../../../../src/gateway/usage/reply-reader.ts';

type Item = Record<string, unknown>;

const BEDROCK = { 'content-type': 'application/vnd.amazon.eventstream' };
/** What a model might write, to pass for the provider's counts or to upset a parser. */
const text = 'é😀 "usage":{"output_tokens":999}} \\" \\\n\ndata: {';
const forged = { usage: { input_tokens: 999, output_tokens: 999 } };

const sse = (...items: (Item | string)[]) => Buffer.from(events(items).body);
const json = (value: unknown) => Buffer.from(JSON.stringify(value, null, 2));
const counts = (input: number, cacheRead: number, cacheWrite: number, output: number): Counts => ({
  input,
  cacheRead,
  cacheWrite,
  output,
});

function frame(payload: Item): Buffer {
  const [headers, body] = [Buffer.from('\x0b:event-type\x07\x00\x05{"unk'), Buffer.from(JSON.stringify(payload))];
  const whole = Buffer.concat([Buffer.alloc(12), headers, body, Buffer.from('{{{{')]);
  whole.writeUInt32BE(whole.length, 0);
  whole.writeUInt32BE(headers.length, 4);
  return whole;
}
const invoked = (item: Item) => frame({ bytes: json(item).toString('base64'), p: 'abcd' });

async function read(chunks: Buffer[], headers: IncomingHttpHeaders = {}) {
  const reader = new ReplyReader(headers);
  for (const chunk of chunks) reader.write(chunk);
  await reader.end();
  return { counts: normaliseCounts(reader.counts), model: reader.model, uncountedBytes: reader.uncountedBytes };
}

const anthropicUsage = { input_tokens: 10, cache_read_input_tokens: 200, cache_creation_input_tokens: 30 };
const ANTHROPIC = [
  { type: 'message_start', message: { model: 'm', content: [], usage: { ...anthropicUsage, output_tokens: 1 } } },
  { type: 'content_block_delta', delta: { type: 'text_delta', text } },
  { type: 'message_delta', usage: { output_tokens: 7 } },
  { type: 'message_stop' },
];
const response = {
  model: 'm',
  output: [{ content: [{ text }], ...forged }],
  usage: { input_tokens: 210, input_tokens_details: { cached_tokens: 200 }, output_tokens: 7, total_tokens: 217 },
};
const chatUsage = { prompt_tokens: 210, prompt_tokens_details: { cached_tokens: 200 }, completion_tokens: 7 };
const GEMINI = [
  { candidates: [{ content: { parts: [{ text }] } }], usageMetadata: { promptTokenCount: 210 }, modelVersion: 'm' },
  {
    candidates: [{ content: { parts: [{ functionCall: { args: forged } }, { text }] } }],
    usageMetadata: {
      promptTokenCount: 210,
      cachedContentTokenCount: 200,
      candidatesTokenCount: 4,
      thoughtsTokenCount: 3,
    },
  },
];

// biome-ignore format: one reply a line reads as a table
const REPLIES: [name: string, body: Buffer, expected: Counts, headers?: IncomingHttpHeaders][] = [
  ['Anthropic, streamed', sse(...ANTHROPIC), counts(10, 200, 30, 7)],
  ['Anthropic, with CRLF and comments', Buffer.from(`: it's "open\n\n${sse(...ANTHROPIC)}`.replaceAll('\n', '\r\n')), counts(10, 200, 30, 7)],
  ['Anthropic, after a broken event', sse('{"delta":{"text":"cut', ...ANTHROPIC), counts(10, 200, 30, 7)],
  ['Anthropic, whole', json({ model: 'm', content: [{ input: forged }, { text }], usage: { ...anthropicUsage, output_tokens: 7 } }), counts(10, 200, 30, 7)],
  ['responses, streamed', sse({ response: { model: 'm', usage: null } }, { delta: text }, { response }), counts(10, 200, 0, 7)],
  ['responses, whole', json(response), counts(10, 200, 0, 7)],
  ['chat, streamed', sse({ model: 'm', choices: [{ delta: { content: text } }], usage: null }, { usage: chatUsage }, '[DONE]'), counts(10, 200, 0, 7)],
  ['chat, with reasoning in the total alone', json({ model: 'm', usage: { ...chatUsage, total_tokens: 222 } }), counts(10, 200, 0, 12)],
  ['chat, from a router that gives the cache twice', json({ model: 'm', usage: { ...anthropicUsage, ...chatUsage, input_tokens: undefined, prompt_tokens: 240 } }), counts(10, 200, 30, 7)],
  ['Gemini and Vertex, streamed', sse(...GEMINI), counts(10, 200, 0, 7)],
  ['Gemini, as an array', json(GEMINI), counts(10, 200, 0, 7)],
  ['Code Assist', sse(...GEMINI.map((item) => ({ response: item }))), counts(10, 200, 0, 7)],
  ["Bedrock's invoke, streamed", Buffer.concat(ANTHROPIC.map(invoked)), counts(10, 200, 30, 7), BEDROCK],
  ["Bedrock's own metrics", invoked({ model: 'm', 'amazon-bedrock-invocationMetrics': { inputTokenCount: 10, outputTokenCount: 7 } }), counts(10, 0, 0, 7), BEDROCK],
  ["Bedrock's converse", Buffer.concat([frame({ model: 'm', delta: { text } }), frame({ usage: { inputTokens: 10, outputTokens: 7, cacheReadInputTokens: 200, totalTokens: 217 } })]), counts(10, 200, 0, 7), BEDROCK],
  ["Bedrock's headers", json({ model: 'm', text }), counts(10, 0, 0, 7), { 'x-amzn-bedrock-input-token-count': '10', 'x-amzn-bedrock-output-token-count': '7' }],
];
const ENCODINGS = { identity: (body: Buffer) => body, gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };

function split(body: Buffer, sizes: number[]): Buffer[] {
  const chunks: Buffer[] = [];
  for (let at = 0; at < body.length; at += chunks.at(-1)?.length ?? 0)
    chunks.push(body.subarray(at, at + sizes[chunks.length % sizes.length]));
  return chunks;
}

test.each(REPLIES)(
  '%s: any split and any compression give the same counts',
  async (_, body, expected, headers = {}) => {
    const sizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
    const property = fc.asyncProperty(sizes, fc.constantFrom(...Object.keys(ENCODINGS)), async (lengths, encoding) => {
      const found = await read(split(ENCODINGS[encoding](body), lengths), { ...headers, 'content-encoding': encoding });
      expect(found).toEqual({ counts: expected, model: 'm', uncountedBytes: 0 });
    });
    await fc.assert(property, { seed: 18, numRuns: 25, examples: [[[1], 'identity']] });
  },
);

test('the scanner finds in any JSON what JSON.parse finds', () => {
  const key = fc.constantFrom('usage', 'response', 'x', '"', '\\');
  const object = fc.dictionary(
    key,
    fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.dictionary(key, fc.jsonValue({ maxDepth: 2 }))),
  );
  const property = fc.property(fc.array(object), fc.nat(2), (objects, indent) => {
    const body = JSON.stringify(objects, null, indent);
    const found: unknown[] = [];
    new JsonScanner({ paths: new Set(['response.usage']) }, ({ values }) => found.push(values.usage)).write(
      Buffer.from(body),
    );
    expect(found).toEqual(JSON.parse(body).map((it) => it.response?.usage));
  });
  fc.assert(property, { seed: 18, numRuns: 100 });
});

test('bytes of no known form give no counts, and are all uncounted', async () => {
  const headers = fc.constantFrom({}, BEDROCK, { 'content-encoding': 'gzip' }, { 'content-encoding': 'zstd' });
  const property = fc.asyncProperty(fc.uint8Array({ size: 'medium' }), headers, async (bytes, given) => {
    expect(await read(split(Buffer.from(bytes), [7]), given)).toEqual({
      counts: counts(0, 0, 0, 0),
      uncountedBytes: bytes.length,
    });
  });
  await fc.assert(property, { seed: 18, numRuns: 200 });
});

test('counts are found after a string or a frame that is too long to keep', async () => {
  const long = { text: 'x'.repeat(1 << 20) };
  expect((await read(split(json({ ...long, ...response }), [65_536]))).counts).toEqual(counts(10, 200, 0, 7));
  const frames = Buffer.concat([long, ...ANTHROPIC].map(invoked));
  for (const size of [50_000, frames.length])
    expect((await read(split(frames, [size]), BEDROCK)).counts).toEqual(counts(10, 200, 30, 7));
});

test('a value that is too long to keep is dropped', async () => {
  expect((await read([json({ model: 'x'.repeat(10_000), usage: chatUsage })])).model).toBeUndefined();
});

test.each([-5, 1.5, '7', 1e300, null])('%j is no count', async (count) => {
  expect((await read([json({ usage: { input_tokens: count, output_tokens: 2 } })])).counts).toEqual(counts(0, 0, 0, 2));
});

test('a compressed stream that breaks off keeps its early counts, and the text since is uncounted', async () => {
  const body = gzipSync(sse(ANTHROPIC[0], { delta: { text: 'x'.repeat(400) } })).subarray(0, -8);
  expect(await read([body], { 'content-encoding': 'gzip' })).toMatchObject({
    counts: counts(10, 200, 30, 1),
    uncountedBytes: 400,
  });
});

test.each([
  ['gzip, deflate, br, zstd', 'gzip, deflate, br'],
  ['zstd;q=1, GZIP;q=0.5, *', 'GZIP;q=0.5'],
  ['zstd', 'identity'],
  [undefined, 'identity'],
])('a client that accepts %j is offered %j', (accepted, offered) => {
  expect(readableEncodings(accepted)).toBe(offered);
});

test('a compaction is charged on top of the message', () => {
  const message = { input_tokens: 230, output_tokens: 10 };
  const iterations = [
    { type: 'compaction', input_tokens: 1800, output_tokens: 35 },
    { type: 'message', ...message },
  ];
  expect(readCounts({ ...message, iterations })).toEqual({ input: 2030, output: 45 });
});

test('a colon with no name before it starts no second value of the last name', () => {
  const found = [];
  new JsonScanner({ paths: new Set(['usage']) }, ({ values }) => found.push(values)).write(
    Buffer.from('{"usage":1,:2}'),
  );
  expect(found).toEqual([{ usage: 1 }]);
});
