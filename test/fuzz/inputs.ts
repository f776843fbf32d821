// Makes inputs from a parser's valid samples: as they are, mutated, spliced, or pumped up to the parser's cap.
import { createHash } from 'node:crypto';
import fc from 'fast-check';

export interface Sample {
  bytes: Buffer | string;
  /** What the parser must make of it. */
  expected?: unknown;
}

export interface Input {
  bytes: Buffer;
  /** Absent once the sample has been changed. */
  expected?: unknown;
  /** Copies of the bytes, cut at places that the seed chooses. */
  chunks(maxCount?: number): Buffer[];
  /** A number from the seed, for a check's own choices. */
  choice: number;
  /** For one that was pumped a little: the same, pumped up to the parser's cap. */
  enlarged?(): Input;
}

export interface Parser {
  /** The documented cap on its input. */
  maxBytes: number;
  samples: fc.Arbitrary<Sample>;
  /** Pieces of its syntax, for mutations to insert. */
  tokens: (string | Buffer)[];
  /** Whether the parser took the input. Throws if it breaks one of its promises. */
  check(input: Input): boolean | Promise<boolean>;
}

/** `size` is how much a pump adds. */
type Edit = (bytes: Buffer, size: number) => Buffer;

const MAX_CHUNKS = 100_000;
const COMMON_TOKENS = [
  ...['\0', '\n', '\r', '\t', ' ', '"', '\\', 'a', '0', '-1', '1e999', '\u2028', '\ufeff', '😀', '__proto__'],
  ...['ff', 'c3', '7fffffff', 'ffffffff', '00000000'].map((hex) => Buffer.from(hex, 'hex')),
];

/** The same seed and index always give the same input. */
export function inputsFor(parser: Parser, lowerCap = parser.maxBytes): (seed: number, index: number) => Input {
  const maxBytes = Math.min(parser.maxBytes, lowerCap);
  const token = fc.oneof(
    { weight: 3, arbitrary: fc.constantFrom(...parser.tokens) },
    { weight: 1, arbitrary: fc.constantFrom(...COMMON_TOKENS) },
  );
  const tokens = fc.array(token, { minLength: 1, maxLength: 3 }).map(joined);
  const mutation = mutations(parser.samples, tokens);
  const pumped = (sizes: number[]) =>
    fc.record({
      mutations: fc.array(mutation, { maxLength: 1 }),
      pumps: fc.array(pumping(tokens), { minLength: 1, maxLength: 2 }),
      size: fc.constantFrom(...sizes),
    });
  const mutated = (minLength: number, maxLength: number) =>
    fc.array(mutation, { minLength, maxLength }).map((mutations) => ({ mutations, pumps: [], size: 0 }));
  // It leaves room for the sample, so that the end of its syntax is not cut off.
  const nearCap = maxBytes * 0.95;
  const recipe = fc.record({
    sample: parser.samples,
    edits: fc.oneof(
      { weight: 40, arbitrary: mutated(0, 0) },
      { weight: 70, arbitrary: mutated(1, 1) },
      { weight: 50, arbitrary: mutated(2, 8) },
      { weight: 39, arbitrary: pumped([100, 1000, 4000, 16_000].map((size) => Math.min(size, maxBytes))) },
      { weight: 1, arbitrary: pumped([maxBytes / 16, maxBytes / 4, nearCap, maxBytes]) },
    ),
    sizes: fc.array(fc.constantFrom(1, 1, 2, 3, 5, 13, 100, 1500, 65_536), { minLength: 1, maxLength: 4 }),
    choice: fc.nat(),
  });
  return (seed, index) => {
    const own = createHash('sha256').update(`${seed} ${index}`).digest().readInt32BE();
    const [{ sample, edits, sizes, choice }] = fc.sample(recipe, { seed: own, numRuns: 1, unbiased: true });
    const { mutations, pumps } = edits;
    const isIntact = mutations.length + pumps.length === 0;
    const ofSize = (size: number): Input => {
      const edited = [...mutations, ...pumps].reduce(
        (it, edit) => edit(it, size / pumps.length),
        Buffer.from(sample.bytes),
      );
      const bytes = isIntact ? edited : edited.subarray(0, maxBytes);
      const chunks = (maxCount = MAX_CHUNKS): Buffer[] => cut(bytes, sizes, maxCount);
      return { bytes, expected: isIntact ? sample.expected : undefined, chunks, choice };
    };
    const canGrow = pumps.length > 0 && edits.size < nearCap;
    return { ...ofSize(edits.size), enlarged: canGrow ? () => ofSize(nearCap) : undefined };
  };
}

export function joined(parts: (string | Uint8Array)[]): Buffer {
  return Buffer.concat(parts.map((part) => Buffer.from(part)));
}

/** Text made of these pieces. */
export function textOf(pieces: string[], maxLength = 6): fc.Arbitrary<string> {
  return fc.array(fc.constantFrom(...pieces), { maxLength }).map((chosen) => chosen.join(''));
}

function replaced(bytes: Buffer, place: number, length: number, by: Buffer): Buffer {
  const at = place % (bytes.length + 1);
  return Buffer.concat([bytes.subarray(0, at), by, bytes.subarray(at + length)]);
}

function mutations(samples: fc.Arbitrary<Sample>, tokens: fc.Arbitrary<Buffer>): fc.Arbitrary<Edit> {
  const place = fc.nat();
  const changeByte =
    (at: number, change: (byte: number) => number): Edit =>
    (bytes) => {
      const copy = Buffer.from(bytes);
      if (copy.length > 0) copy[at % copy.length] = change(copy[at % copy.length]);
      return copy;
    };
  return fc.oneof(
    fc.tuple(place, fc.nat(7)).map(([at, bit]) => changeByte(at, (byte) => byte ^ (1 << bit))),
    fc.tuple(place, fc.constantFrom(-2, -1, 1, 2)).map(([at, step]) => changeByte(at, (byte) => byte + step)),
    fc.tuple(place, tokens).map(
      ([at, piece]) =>
        (bytes) =>
          replaced(bytes, at, 0, piece),
    ),
    fc.tuple(place, tokens).map(
      ([at, piece]) =>
        (bytes) =>
          replaced(bytes, at, piece.length, piece),
    ),
    fc.tuple(place, fc.nat(16)).map(
      ([at, length]) =>
        (bytes) =>
          replaced(bytes, at, length, Buffer.alloc(0)),
    ),
    place.map((at) => (bytes) => bytes.subarray(0, at % (bytes.length + 1))),
    fc.tuple(place, samples, place).map(([at, other, from]) => (bytes) => {
      const tail = Buffer.from(other.bytes);
      return replaced(bytes, at, bytes.length, tail.subarray(from % (tail.length + 1)));
    }),
    fc.tuple(place, ODD_JSON).map(
      ([at, value]) =>
        (bytes) =>
          withJsonValue(bytes, at, value),
    ),
  );
}

const ODD_JSON = fc.constantFrom(
  ...['null', 'true', '-1', '0.5', '1e308', '1e999', '9007199254740993', '""', '"a"', '"\\u0000"', '"\\ud800"'],
  ...['[]', '[null]', '[[]]', '{}', '{"toString":1,"valueOf":1}', '{"length":1e9}', '{"__proto__":null}'],
);

/** Gives one member a value of another type, and leaves the JSON well formed, which changes to bytes seldom do. */
function withJsonValue(bytes: Buffer, place: number, value: string): Buffer {
  const values = /":(?=("(?:[^"\\]|\\.)*"|[\w.-]+|\[[^[\]]*\]|\{[^{}]*\}))/g;
  const members = [...bytes.toString('latin1').matchAll(values)];
  const member = members[place % members.length];
  return replaced(bytes, member ? member.index + 2 : place, member?.[1].length ?? 0, Buffer.from(value));
}

/** Repeats some tokens, a piece of the input or one of its lines, until that fills `size`. */
function pumping(tokens: fc.Arbitrary<Buffer>): fc.Arbitrary<Edit> {
  const kind = fc.constantFrom('tokens', 'tokens', 'piece', 'line', 'numbered line');
  return fc
    .tuple(kind, fc.nat(), fc.integer({ min: 1, max: 24 }), tokens)
    .map(([kind, place, length, chosen]) => (bytes, size) => {
      let at = place % (bytes.length + 1);
      let unit = kind === 'tokens' ? chosen : bytes.subarray(at, at + length);
      if (kind.endsWith('line')) {
        at = bytes.subarray(0, at).lastIndexOf('\n') + 1;
        unit = bytes.subarray(at, bytes.indexOf('\n', at) + 1 || bytes.length);
      }
      if (unit.length === 0) unit = chosen;
      const filler = Buffer.alloc(Math.floor(size / unit.length) * unit.length, unit);
      // Lines that all differ defeat a parser's habit of dropping duplicates.
      if (kind === 'numbered line' && unit.length > 5)
        for (let end = unit.length; end <= filler.length; end += unit.length)
          filler.write((end / unit.length).toString(36).padStart(4, '0').slice(-4), end - 5);
      return replaced(bytes, at, 0, filler);
    });
}

function cut(bytes: Buffer, sizes: number[], maxCount: number): Buffer[] {
  const least = Math.ceil(bytes.length / maxCount);
  const copy = Buffer.from(bytes);
  const chunks: Buffer[] = [];
  for (let at = 0; at < copy.length; at += chunks.at(-1).length)
    chunks.push(copy.subarray(at, at + Math.max(least, sizes[chunks.length % sizes.length])));
  return chunks;
}
