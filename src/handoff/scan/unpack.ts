// Opens what is compressed, so that the secret scan sees it. What it cannot open does not pass.
import { isUtf8 } from 'node:buffer';
import { constants, deflateRawSync, gunzipSync, inflateSync, type ZlibOptions } from 'node:zlib';
import { errorCode } from '../../shared/errors.ts';
import { Refusal } from '../format/refusal.ts';
import { binaryHunks, insertedBy } from './binary-patch.ts';

/** For all of one letter. It has room for the pixels of two large screenshots. */
const MAX_UNPACKED_BYTES = 64 << 20;
const MAX_STREAMS = 2000;
const MAX_DEPTH = 4;
/** Compressed data does not shrink again. A stretch of this size that does not is taken for such. */
const STRETCH_BYTES = 1024;

const GZIP = Buffer.from('1f8b08', 'hex');
const PNG = Buffer.from('89504e470d0a1a0a', 'hex');
/** Small streams of these would pass the test of stretches. They are looked for everywhere, as inside a tar file. */
const SIGNATURES = Object.entries({
  gzip: '1f8b0800 1f8b0808',
  zip: '504b0304',
  zstd: '28b52ffd',
  xz: 'fd377a585a00',
  bzip2: '314159265359',
  '7z': '377abcaf271c',
  RAR: '526172211a07',
  LZ4: '04224d18',
  PNG: '89504e470d0a1a0a',
  PDF: '255044462d312e 255044462d322e',
  'a git pack': '5041434b00000002',
}).flatMap(([format, all]) => all.split(' ').map((hex) => ({ format, bytes: Buffer.from(hex, 'hex') })));

/** Names an attachment for a refusal or, given a place in a patch, the file there. */
export type Where = (index?: number) => string;
type Unpacked = [content: Buffer, from: Where];

/** One for each letter, since it keeps count of the work. */
export class Unpacker {
  private bytesLeft = MAX_UNPACKED_BYTES;
  private streamsLeft = MAX_STREAMS;

  /** All that `content` holds in compressed form, at any depth. */
  *contentsOf(content: Buffer, what: Where, depth = 0): Generator<Unpacked> {
    if (depth > MAX_DEPTH) throw notScannable(what, 'it is packed too many times over');
    if (startsWith(content, PNG)) return yield* this.ofPng(content, what);
    if (startsWith(content, GZIP)) return yield* this.andWithin(this.open(gunzipSync, content, what), what, depth);
    const isZlib = content[0] === 0x78 && [0x01, 0x9c, 0xda].includes(content[1] ?? 0) && !isUtf8(content);
    if (isZlib) return yield* this.andWithin(this.open(inflateSync, content, what), what, depth);
    if (content.includes(0) || !isUtf8(content)) refuseIfCompressed(content, what);
    for (const { isDelta, deflated, index } of binaryHunks(content.toString('latin1'))) {
      const where = depth === 0 ? () => what(index) : what;
      const inflated = this.open(inflateSync, deflated, where);
      yield* this.andWithin(isDelta ? insertedBy(inflated) : inflated, where, depth);
    }
  }

  private *andWithin(content: Buffer, what: Where, depth: number): Generator<Unpacked> {
    yield [content, what];
    yield* this.contentsOf(content, what, depth + 1);
  }

  private *ofPng(png: Buffer, what: Where): Generator<Unpacked> {
    const pixels: Buffer[] = [];
    const plain: Buffer[] = [];
    let at = PNG.length;
    for (let type = ''; type !== 'IEND' && at + 12 <= png.length; at += png.readUInt32BE(at) + 12) {
      type = png.toString('latin1', at + 4, at + 8);
      const data = png.subarray(at + 8, at + 8 + png.readUInt32BE(at));
      const stream = streamIn(type, data);
      if (stream) yield [this.open(inflateSync, stream, what), what];
      else if (type === 'IDAT') pixels.push(data);
      // A palette is as dense as compressed data, and too short to hide much.
      else if (type !== 'PLTE' || data.length > 768) plain.push(data);
    }
    yield [this.open(inflateSync, Buffer.concat(pixels), what), what];
    refuseIfCompressed(Buffer.concat([...plain, png.subarray(at)]), what);
  }

  /** A stream that is cut short gives what it has. Bytes after its end may be another stream, so they are refused. */
  private open(inflate: typeof inflateSync, packed: Buffer, what: Where): Buffer {
    const tooMuch = (): Refusal => notScannable(what, 'the letter unpacks to more than sandy reads');
    if (this.streamsLeft-- <= 0 || this.bytesLeft <= 0) throw tooMuch();
    const options: ZlibOptions = { maxOutputLength: this.bytesLeft, finishFlush: constants.Z_SYNC_FLUSH, info: true };
    let result: { buffer: Buffer; engine: { bytesWritten: number } };
    try {
      result = inflate(packed, options) as unknown as typeof result;
    } catch (error) {
      throw errorCode(error) === 'ERR_BUFFER_TOO_LARGE'
        ? tooMuch()
        : notScannable(what, 'its compressed data is damaged');
    }
    if (packed.subarray(result.engine.bytesWritten).some(Boolean))
      throw notScannable(what, 'something else follows its compressed data');
    this.bytesLeft -= result.buffer.length;
    return result.buffer;
  }
}

/** The zlib stream in one of a PNG's chunks of text or colour, after its keyword and flags. */
function streamIn(type: string, data: Buffer): Buffer | undefined {
  const flags = data.indexOf(0) + 1;
  if (type === 'zTXt' || type === 'iCCP') return data.subarray(flags + 1);
  if (type !== 'iTXt' || data[flags] !== 1) return undefined;
  return data.subarray(data.indexOf(0, data.indexOf(0, flags + 2) + 1) + 1);
}

function refuseIfCompressed(content: Buffer, what: Where): void {
  const known = SIGNATURES.find(({ bytes }) => content.includes(bytes));
  if (known) throw notScannable(what, `it holds compressed data (${known.format})`);
  for (let at = 0; at + STRETCH_BYTES <= content.length; at += STRETCH_BYTES) {
    const stretch = content.subarray(at, at + STRETCH_BYTES);
    // Text has too few distinct bytes, which is much quicker to see.
    if (new Set(stretch).size > 200 && deflateRawSync(stretch).length >= STRETCH_BYTES)
      throw notScannable(what, 'it holds compressed or encrypted data');
  }
}

function startsWith(content: Buffer, start: Buffer): boolean {
  return content.subarray(0, start.length).equals(start);
}

function notScannable(what: Where, why: string): Refusal {
  return new Refusal(
    'not_scannable',
    `The secret scan cannot read ${what()}: ${why}. Send it unpacked, as gzip or as a PNG. --except PATH leaves it out of a patch.`,
  );
}
