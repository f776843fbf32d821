import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { attachmentNameFor, isAttachmentName, unpackParcel } from '../../../src/handoff/format/attachments.ts';
import { formatLetter } from '../../../src/handoff/format/letter.ts';
import { Refusal } from '../../../src/handoff/format/refusal.ts';
import { checkParcel } from '../../../src/handoff/scan/check.ts';
import { Unpacker } from '../../../src/handoff/scan/unpack.ts';
import { letter, parcelOf, refusal, town } from './town.ts';

const SECRET = 'a-credential-of-the-sender';
const SEEDED = { seed: 1, numRuns: 300 };
const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const noise = (bytes: number) => createHash('shake256', { outputLength: bytes }).update('seed').digest();
const numbers = Array.from({ length: 3000 }, (_, index) => `${index * 7919}\0`).join('');

function check(files, fields = {}) {
  const parcel = unpackParcel(parcelOf(Buffer.from(formatLetter(letter(fields))), files));
  return checkParcel('handoff_topic.md', parcel, [SECRET]);
}

function png(...chunks: [string, Buffer][]) {
  const all = [['IHDR', Buffer.alloc(13)], ...chunks, ['IDAT', deflateSync(noise(5000))], ['IEND', Buffer.alloc(0)]];
  const framed = all.map(([type, data]) => {
    const chunk = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    chunk.writeUInt32BE(data.length);
    return chunk;
  });
  return Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), ...framed]);
}

/** What the real git makes of a binary file's change. */
function binaryPatch(before, after) {
  const cwd = mkdtempSync(join(tmpdir(), 'sandy-binary-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [name, content] of Object.entries({ before, after })) writeFileSync(join(cwd, name), content);
  return execFileSync('sh', ['-c', 'git diff --no-index --binary before after || true'], { cwd, encoding: 'utf8' });
}

it('publishes attachments with the letter, and names them in the manifest with their hashes', async () => {
  const { launch } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'])];
  const files = {
    'build.log': Buffer.from('caf\xe9\r\n\0', 'latin1'),
    'manifest.json': Buffer.from('{}'),
    empty: Buffer.alloc(0),
  };
  const { id, attachments } = await a.send({ files, body: 'same' });
  const listed = Object.entries(files).map(([name, content]) => ({
    name,
    kind: 'file',
    bytes: content.length,
    sha256: sha256(content),
  }));
  expect(attachments).toEqual(listed);
  expect(b.mailbox.manifest(id)?.attachments).toEqual(
    listed.map((one) => ({ ...one, file: `attachments/${one.name}` })),
  );
  for (const [name, content] of Object.entries(files))
    expect(readFileSync(join(b.folder, 'inbox', id, 'attachments', name))).toEqual(content);

  await expect(a.send({ files, body: 'same' })).rejects.toEqual(refusal('duplicate'));
  await a.send({ files: { ...files, empty: 'no more' }, body: 'same' });
  rmSync(join(b.folder, 'inbox', id), { recursive: true });
  await b.stop();
  launch('b', ['a']);
  expect(readdirSync(join(b.folder, 'inbox', id, 'attachments'))).toHaveLength(3);
});

it('stores a letter with no attachment as the first release did', async () => {
  const { launch } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'])];
  const { id } = await a.send();
  const frozen = join(import.meta.dirname, '../../fixtures/handoff/v1');
  const sample = readdirSync(frozen, { recursive: true }).find((path) => path.endsWith('/manifest.json'));
  expect(Object.keys(b.mailbox.manifest(id))).toEqual(
    Object.keys(JSON.parse(readFileSync(join(frozen, sample), 'utf8'))),
  );
  expect(readdirSync(join(b.folder, 'inbox', id))).toEqual(['handoff_topic.md', 'manifest.json']);
});

it.each([
  ['too many', Object.fromEntries(Array.from({ length: 17 }, (_, index) => [`f${index}`, ''])), 'too_large'],
  ['too much together', { a: Buffer.alloc(4 << 20), b: Buffer.alloc((4 << 20) + 1) }, 'too_large'],
  ['a path for a name', { '../../x': 'x' }, 'bad_attachment'],
  ['names that differ only in case', { Log: 'x', log: 'y' }, 'bad_attachment'],
  ['a secret', { log: SECRET }, 'secret_content'],
])('refuses %s, stores nothing, and takes the next letter', async (_name, files, reason) => {
  const { launch, all } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'], { secrets: [SECRET] })];
  await expect(a.send({ files })).rejects.toEqual(refusal(reason));
  expect([all(), b.inbox(), a.notes().join()]).toEqual([[], [], expect.not.stringContaining(SECRET)]);
  expect(await a.send({ files: { log: 'fine' } })).toMatchObject({ stored_at: expect.any(String) });
});

const HIDING_PLACES = {
  'UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  gzip: (text) => gzipSync(text),
  'gzip in gzip': (text) => gzipSync(gzipSync(text)),
  "gzip's second member": (text) => Buffer.concat([gzipSync('first'), gzipSync(text)]),
  zlib: (text) => deflateSync(text),
  "a PNG's text": (text) => png(['zTXt', Buffer.concat([Buffer.from('Comment\0\0'), deflateSync(text)])]),
  "a PNG's international text": (text) =>
    png(['iTXt', Buffer.concat([Buffer.from('XML\0\x01\0en\0x\0'), deflateSync(text)])]),
  'a new binary file in a patch': (text) => binaryPatch('', `\0${text}`),
  'a removed one': (text) => binaryPatch(`\0${text}`, ''),
  'a delta, across two inserts': (text) => binaryPatch(numbers, numbers + noise(58).toString('hex') + text),
  'gzip in a patch': (text) => binaryPatch('', gzipSync(text)),
  'a patch that a patch adds': (text) => binaryPatch('', binaryPatch('', `\0${text}`)),
  'a patch with CRLF': (text) => binaryPatch('', `\0${text}`).replaceAll('\n', '\r\n'),
};

it.each(Object.entries(HIDING_PLACES))('finds a secret in %s, and passes the same with none', (_name, hide) => {
  expect(() => check({ file: hide(`the key is ${SECRET}`) })).toThrow(refusal('secret_content'));
  expect(check({ file: hide('nothing to see') }).attachments).toHaveLength(1);
});

it('finds one in a binary patch that is pasted into the letter', () => {
  expect(() => check({}, { body: binaryPatch('', `\0${SECRET}`) })).toThrow(refusal('secret_content'));
  expect(check({}, { body: 'It printed\nGIT binary patch\nliteral 12\nand so on' }).body).toContain('so on');
});

it.each(
  Object.entries({
    'a zip file': () => Buffer.from('504b03041400000008', 'hex'),
    'gzip inside other data': () => Buffer.concat([Buffer.alloc(512), gzipSync(SECRET)]),
    'a format with no signature': () => brotliCompressSync(numbers),
    'what follows a PNG': () => Buffer.concat([png(), gzipSync(SECRET)]),
    'what follows a zlib stream': () => Buffer.concat([deflateSync('x'), deflateSync(SECRET)]),
    'an encrypted file in a patch': () => binaryPatch('', Buffer.concat([Buffer.alloc(1), noise(4000)])),
    'a bomb': () => gzipSync(Buffer.alloc(65 << 20), { level: 1 }),
  }),
)('refuses %s, which it cannot read', (_name, make) => {
  expect(() => check({ file: make() })).toThrow(refusal('not_scannable'));
});

it('passes binary data that is not compressed', () => {
  const files = {
    every: Buffer.from(Array.from({ length: 4096 }, (_, index) => index % 256)),
    latin: Buffer.from('\xe9t\xe9', 'latin1'),
  };
  expect(check(files).attachments).toHaveLength(2);
});

it('answers any damage to packed data with its contents or a refusal', () => {
  const samples = [
    png(['iTXt', Buffer.from('a\0\x01')]),
    gzipSync(numbers),
    Buffer.from(binaryPatch(numbers, `${numbers}more`)),
  ];
  const edits = fc.array(fc.tuple(fc.nat(400), fc.nat(255)), { maxLength: 4 });
  const property = fc.property(fc.constantFrom(...samples), edits, fc.nat(6000), (sample, changes, length) => {
    const damaged = Buffer.from(sample.subarray(0, length));
    for (const [at, value] of changes) damaged[at] = value;
    try {
      expect([...new Unpacker().contentsOf(damaged, () => 'it')].every(([inner]) => Buffer.isBuffer(inner))).toBe(true);
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
  });
  fc.assert(property, SEEDED);
});

it('makes a usable name of any file name', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary', minLength: 1, maxLength: 200 }), (name) =>
      isAttachmentName(attachmentNameFor(name)),
    ),
    SEEDED,
  );
});
