// Parsers with one fault each, to show that the fuzzer finds its kind. The index of an input chooses the parser.
import fc from 'fast-check';
import type { Parser } from './inputs.ts';

const kept: Buffer[] = [];
const toy = (check: Parser['check']): Parser => ({
  maxBytes: 100,
  tokens: ['a'],
  samples: fc.constant({ bytes: 'a' }),
  check,
});

export const parsers: Record<string, Parser> = {
  throws: toy(({ expected }) => (expected as { missing: { field: boolean } }).missing.field),
  loops: toy(() => /^(a+)+$/.test(`${'a'.repeat(60)}b`)),
  waits: toy(() => new Promise(() => undefined)),
  swells: toy(() => {
    for (;;) kept.push(Buffer.alloc(16 << 20, 1));
  }),
  leaks: toy(() => kept.push(Buffer.alloc(100 << 20)) > 0),
  balloons: toy(() => Buffer.alloc(200 << 20, 1).length > 0),
};
