// A letter's front matter, and the parcel and attachments that travel with it.
import assert from 'node:assert/strict';
import { deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import {
  MAX_ATTACHED_BYTES,
  MAX_PARCEL_BYTES,
  packParcel,
  unpackParcel,
} from '../../../src/handoff/format/attachments.ts';
import { ACTIONS, formatLetter, MAX_FRONT_MATTER_BYTES, parseLetter } from '../../../src/handoff/format/letter.ts';
import { MAX_LETTER_BYTES } from '../../../src/handoff/format/names.ts';
import { filesIn } from '../../../src/handoff/format/patch.ts';
import { Refusal } from '../../../src/handoff/format/refusal.ts';
import { checkParcel } from '../../../src/handoff/scan/check.ts';
import { joined, type Parser, textOf } from '../inputs.ts';
import { assertBounded, assertExpected, attempt, REFUSED } from '../oracles.ts';

const NAME = { kind: 'handoff', topic: 'topic' } as const;
export const FILE = 'handoff_topic.md';

const words = textOf(['a', '/dev/b', ' ', '#', ':', '"', "'", '\\', '\n', '---\n', 'null', '~', 'é', '\u2028']);
const orNull = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { freq: 2 });
export const letters = fc
  .record({
    to: words,
    inReplyTo: fc.oneof(fc.constant(null), fc.constant(null), fc.uuid({ version: 4 })),
    action: orNull(fc.constantFrom(...ACTIONS)),
    expiresAt: orNull(fc.constantFrom('2099-02-28T12:00:00Z', '2096-02-29T23:59:59.5+01:00', '2001-01-01T00:00Z')),
    body: words,
  })
  .map((fields) => ({ ...NAME, ...fields }));
const byHand = fc
  .tuple(fc.constantFrom("'it''s' # who", '"a\\u0041"', 'b # who', '~'), fc.constantFrom('\n', '\r\n', ' \n'))
  .map(([to, end]) => ({
    bytes: ['\ufeff---', '# note', 'sandy_handoff: 1', '', `to: ${to}`, '---', 'text'].join(end),
  }));

function png(text: Buffer): Buffer {
  const chunk = (type: string, data: Buffer): Buffer => {
    const length = Buffer.alloc(4);
    length.writeUInt32BE(data.length);
    return joined([length, type, data, 'crc!']);
  };
  const packed = deflateSync(text);
  const texts = [chunk('zTXt', joined(['k\0\0', packed])), chunk('iTXt', joined(['k\0\x01\0en\0\0', packed]))];
  return joined([Buffer.from('89504e470d0a1a0a', 'hex'), ...texts, chunk('IDAT', packed), chunk('IEND', joined([]))]);
}

function binaryPatch(content: Buffer, kind: string): string {
  const digits = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
  const packed = deflateSync(content);
  let rows = '';
  for (let at = 0; at < packed.length; at += 4) {
    const group = Buffer.concat([packed.subarray(at)], 4).readUInt32BE();
    const row = [4, 3, 2, 1, 0].map((place) => digits[Math.floor(group / 85 ** place) % 85]);
    rows += `${'ABCD'[Math.min(4, packed.length - at) - 1]}${row.join('')}\n`;
  }
  return `diff --git a/f b/f\nGIT binary patch\n${kind} ${content.length}\n${rows}\n`;
}

const contents = fc
  .tuple(
    words,
    fc.array(
      fc.constantFrom(
        gzipSync,
        deflateSync,
        png,
        ...['literal', 'delta'].map((kind) => (it) => Buffer.from(binaryPatch(it, kind))),
      ),
      { maxLength: 2 },
    ),
  )
  .map(([text, wrappers]) => wrappers.reduce((content, wrap) => wrap(content), Buffer.from(text)));
export const parcels = fc.tuple(letters, fc.array(contents, { maxLength: 2 })).map(([letter, files]) => ({
  letter: Buffer.from(formatLetter(letter)),
  attachments: files.map((content, index) => ({ name: `file-${index}`, kind: 'file' as const, content })),
}));
const PLAIN = Buffer.from('---\nsandy_handoff: 1\nto: b\n---\n');

const letter = (maxBytes: number): Parser => ({
  maxBytes,
  tokens: [...':#\'"\\ \t\n', '---', '---\n', '\r\n', "''", 'to: ', 'hop: 1\n', 'null', 'T24:00', '-13-', '-00'],
  samples: fc.oneof(
    letters.map((expected) => ({ bytes: formatLetter(expected), expected })),
    byHand,
  ),
  async check(input) {
    const text = input.bytes.toString();
    const parsed = await attempt(Refusal, () => parseLetter(text, NAME));
    assertExpected(input, parsed);
    await attempt(Refusal, () => checkParcel(FILE, { letter: input.bytes, attachments: [] }, ['a real secret']));
    if (parsed === REFUSED) return false;
    assertBounded(input, parsed, 1);
    const head = text.slice(0, text.length - parsed.body.length);
    assert.ok(parsed.body === '' || head.endsWith('\n'), 'the body starts within a line');
    // The host writes the front matter anew, and escapes can make that longer than the cap.
    if (formatLetter({ ...parsed, body: '' }).length <= MAX_FRONT_MATTER_BYTES)
      assert.deepEqual(parseLetter(formatLetter(parsed), NAME), parsed);
    return true;
  },
});

export const parsers: Record<string, Parser> = {
  'front matter': letter(MAX_FRONT_MATTER_BYTES + 8),
  letter: letter(MAX_LETTER_BYTES + MAX_FRONT_MATTER_BYTES),
  parcel: {
    maxBytes: MAX_PARCEL_BYTES,
    tokens: [...'{}[],:"=', 'AAAA', 'patch', '{"name":"a","kind":"file","content":""},'],
    samples: parcels.map((expected) => ({ bytes: packParcel(expected), expected })),
    async check(input) {
      const parcel = await attempt(Refusal, () => unpackParcel(input.bytes.toString()));
      assertExpected(input, parcel);
      assertBounded(input, parcel, 1);
      return parcel !== REFUSED && (await attempt(Refusal, () => checkParcel(FILE, parcel, []))) !== REFUSED;
    },
  },
  attachment: {
    maxBytes: MAX_ATTACHED_BYTES,
    tokens: [
      'diff --git ',
      ' b/',
      'GIT binary patch\n',
      'literal 1\n',
      'delta 1',
      'A00000\n',
      '> ',
      'BEGIN PRIVATE KEY',
      'sk-',
      'MII',
      'A',
      'IDAT',
      '\0\0\0\0tEXtcrc!',
    ],
    samples: contents.map((bytes) => ({ bytes })),
    async check({ bytes: content }) {
      filesIn(content.toString());
      const attachments = [{ name: 'changes.patch', kind: 'patch' as const, content }];
      return (await attempt(Refusal, () => checkParcel(FILE, { letter: PLAIN, attachments }, []))) !== REFUSED;
    },
  },
};
