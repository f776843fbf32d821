// The token counts in each provider's replies: whole, streamed, compressed and in Bedrock's frames.
import assert from 'node:assert/strict';
import type { IncomingHttpHeaders } from 'node:http';
import { brotliCompressSync, constants, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { readableEncodings } from '../../../src/gateway/usage/compression.ts';
import { normaliseCounts, totalOf } from '../../../src/gateway/usage/counts.ts';
import { EventStreamDecoder } from '../../../src/gateway/usage/event-stream.ts';
import { JsonScanner } from '../../../src/gateway/usage/json-scanner.ts';
import { MeteredRequest } from '../../../src/gateway/usage/metered-request.ts';
import { ReplyReader } from '../../../src/gateway/usage/reply-reader.ts';
import { type Input, joined, type Parser, textOf } from '../inputs.ts';
import { assertBounded, assertExpected, howeverCut } from '../oracles.ts';

const MAX_FRAME_BYTES = 256 << 10;
const MAX_HEADER_BYTES = 32 << 10;
/** A compressed reply that is further ahead of the meter is not read. */
const MAX_LEAD_BYTES = 1 << 20;
const BEDROCK = { 'content-type': 'application/vnd.amazon.eventstream' };
const TOKENS = [
  ...'{}[],:"\\\n9',
  '{}',
  'data: ',
  '"usage":',
  '{"usage":{"output_tokens":1}}',
  '"message":{',
  '"text":"',
  '"iterations":[',
];
const COMPRESSORS = {
  gzip: gzipSync,
  deflate: deflateSync,
  br: (bytes: Buffer) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
};

const count = fc.integer({ min: 1, max: 1_000_000 });
/** What a model might write to pass for the provider's counts. */
const prose = textOf(['é', '"usage":{"output_tokens":999}', '}', '{', '\\', '\n\ndata: ', 'word ']);

/** The events of one reply, for each provider's format. */
const replies = fc
  .tuple(fc.nat(6), count, count, count, count, prose)
  .map(([format, input, cacheRead, written, output, text]) => {
    const anthropic = { input_tokens: input, cache_read_input_tokens: cacheRead, cache_creation_input_tokens: written };
    const [prompt, details] = [input + cacheRead, { cached_tokens: cacheRead }];
    const forged = { usage: { output_tokens: 2_000_000 } };
    const formats = [
      [
        { type: 'message_start', message: { model: 'm', usage: { ...anthropic, output_tokens: 1 } } },
        { type: 'content_block_delta', delta: { text } },
        { type: 'message_delta', usage: { output_tokens: output } },
      ],
      [
        {
          model: 'm',
          content: [{ text, ...forged }],
          usage: { ...anthropic, iterations: [{ type: 'compaction', output_tokens: output }] },
        },
      ],
      [
        {
          usage: {
            inputTokens: input,
            cacheReadInputTokens: cacheRead,
            cacheWriteInputTokens: written,
            outputTokens: output,
          },
        },
      ],
      [
        {
          'amazon-bedrock-invocationMetrics': {
            inputTokenCount: input,
            cacheReadInputTokenCount: cacheRead,
            cacheWriteInputTokenCount: written,
            outputTokenCount: output,
          },
        },
      ],
      [
        { delta: text },
        {
          response: {
            model: 'm',
            usage: { input_tokens: prompt, input_tokens_details: details, output_tokens: output },
          },
        },
      ],
      [
        { choices: [{ delta: { content: text } }] },
        {
          usage: {
            prompt_tokens: prompt,
            prompt_tokens_details: details,
            completion_tokens: 1,
            total_tokens: prompt + output,
          },
        },
      ],
      [
        {
          candidates: [{ text }],
          modelVersion: 'm',
          usageMetadata: {
            promptTokenCount: prompt,
            cachedContentTokenCount: cacheRead,
            candidatesTokenCount: 1,
            thoughtsTokenCount: output - 1,
          },
        },
      ],
    ];
    return { events: formats[format], expected: { input, cacheRead, cacheWrite: format < 4 ? written : 0, output } };
  });

const bodies = fc.tuple(replies, fc.nat(2)).map(([{ events, expected }, layout]) => ({
  bytes: [
    events.map((event) => `event: e\ndata: ${JSON.stringify(event)}\n\n`).join(''),
    events.map((event) => `${JSON.stringify(event)}\n`).join(''),
    JSON.stringify(events, null, 2),
  ][layout],
  expected,
}));

function frame(payload: string | Buffer): Buffer {
  const headers = '\x0b:event-type\x07\0\x05chunk';
  const whole = joined([Buffer.alloc(12), headers, payload, 'crc!']);
  whole.writeUInt32BE(whole.length, 0);
  whole.writeUInt32BE(headers.length, 4);
  return whole;
}

const framed = fc.tuple(replies, fc.boolean()).map(([{ events, expected }, isInvoke]) => {
  const texts = events.map((event) => JSON.stringify(event));
  const payloads = isInvoke
    ? texts.map((text) => JSON.stringify({ bytes: Buffer.from(text).toString('base64') }))
    : texts;
  return { bytes: Buffer.concat(payloads.map(frame)), expected };
});

async function read(chunks: Buffer[], headers: IncomingHttpHeaders) {
  const reader = new ReplyReader(headers);
  for (const chunk of chunks) reader.write(chunk);
  await reader.end();
  const counts = normaliseCounts(reader.counts);
  for (const value of [...Object.values(counts), reader.uncountedBytes])
    assert.ok(Number.isInteger(value) && value >= 0, `${value} is no count`);
  return { counts, model: reader.model };
}

async function checkReply(input: Input, headers: IncomingHttpHeaders): Promise<boolean> {
  const result = await howeverCut(input, (chunks) => read(chunks, headers));
  assertExpected(input, result.counts);
  // However long the reply, its readers keep no more than one frame and one value.
  const scanner = new JsonScanner({ paths: new Set(['usage', 'message.usage']) }, () => undefined);
  const decoder = new EventStreamDecoder(() => undefined);
  for (const chunk of input.chunks(100)) for (const reader of [scanner, decoder]) reader.write(chunk);
  assertBounded(input, [result, scanner, decoder], 0, 2 * MAX_FRAME_BYTES + (32 << 10));

  const [name, compress] = Object.entries(COMPRESSORS)[input.choice % 12] ?? [];
  const packed = compress?.(input.bytes);
  if (packed?.length < MAX_LEAD_BYTES)
    assert.deepEqual(await read([packed], { ...headers, 'content-encoding': name }), result);
  return totalOf(result.counts) > 0;
}

const compressed = (name: string): Parser => ({
  maxBytes: MAX_LEAD_BYTES,
  tokens: ['\x1f\x8b\x08', '\x01'],
  samples: bodies.map(({ bytes, expected }) => ({ bytes: COMPRESSORS[name](Buffer.from(bytes)), expected })),
  // zlib drops what it has made of a chunk in which it finds damage, so here the result may depend on the chunks.
  async check(input) {
    const { counts } = await read(input.chunks(50), { 'content-encoding': name });
    assertExpected(input, counts);
    return totalOf(counts) > 0;
  },
});

export const parsers: Record<string, Parser> = {
  'JSON and events': { maxBytes: 4 << 20, tokens: TOKENS, samples: bodies, check: (input) => checkReply(input, {}) },
  "Bedrock's frames": {
    maxBytes: 4 * MAX_FRAME_BYTES,
    tokens: [...TOKENS, '\0\0\0\0', '\0\x04\0\0', '\0\x04\0\x01', frame('{}')],
    samples: framed,
    check: (input) => checkReply(input, BEDROCK),
  },
  "one of Bedrock's frames": {
    maxBytes: MAX_FRAME_BYTES,
    tokens: TOKENS,
    samples: bodies,
    async check(input) {
      const whole = frame(input.bytes);
      const around = (chunks: Buffer[]) => [whole.subarray(0, -4 - input.bytes.length), ...chunks, whole.subarray(-4)];
      const { counts } = await howeverCut(input, (chunks) => read(around(chunks), BEDROCK), MAX_FRAME_BYTES);
      assertExpected(input, counts);
      return totalOf(counts) > 0;
    },
  },
  ...Object.fromEntries(Object.keys(COMPRESSORS).map((name) => [name, compressed(name)])),
  "a request's body": {
    maxBytes: 4 << 20,
    tokens: ['"model":', '"', ' ', 'é'],
    samples: fc
      .tuple(prose, fc.constantFrom('opus', 'gpt-5', 'é'))
      .map(([system, model]) => ({ bytes: JSON.stringify({ system, model }), expected: model })),
    async check(input) {
      const { model } = await howeverCut(input, async (chunks) => {
        const request = new MeteredRequest({ url: '/v1/messages', headers: {} });
        for (const chunk of chunks) request.readRequest(chunk);
        return request.charge();
      });
      assertExpected(input, model);
      assertBounded(input, model, 0, 256);
      return model !== undefined;
    },
  },
  "a request's head": {
    maxBytes: MAX_HEADER_BYTES,
    tokens: [...':/?;, a', '/models/', '%3A', '/invoke'],
    samples: fc
      .constantFrom('/v1beta/models/m:generateContent?alt=sse', '/model/m%3A0/converse', 'gzip;q=1.0, zstd, br')
      .map((bytes) => ({ bytes })),
    check(input) {
      const text = input.bytes.toString('latin1');
      const { model } = new MeteredRequest({ url: text, headers: {} }).charge();
      const encodings = readableEncodings(text);
      assertBounded(input, [model, encodings], 3);
      return model !== undefined || encodings !== 'identity';
    },
  },
};
