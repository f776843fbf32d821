// A short run of `npm run fuzz`, and proof that it can fail.
import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fuzz, TARGETS } from '../fuzz/run.ts';

test.each(TARGETS)('mutated inputs find no fault in %s, and reach each of its parsers', async (target) => {
  const count = target === 'ssh' ? 160 : 600;
  const { fault, parsers } = await fuzz(`test/fuzz/targets/${target}.ts`, { seed: 1, count, maxBytes: 20_000 });
  expect(fault).toBeUndefined();
  expect(Object.keys(parsers).filter((name) => parsers[name].parsed === 0)).toEqual([]);
});

test.each([
  [0, 'throws', 'crash'],
  [1, 'loops', 'hang'],
  [2, 'waits', 'hang'],
  [3, 'swells', 'memory'],
  [4, 'leaks', 'memory'],
  [5, 'balloons', 'memory'],
])('input %i is blamed on the parser that %s, as a %s', async (first, parser, kind) => {
  const hangMs = kind === 'hang' ? 200 : 30_000;
  const { fault } = await fuzz('test/fuzz/faulty.ts', { seed: 1, first, count: 1, hangMs, memoryMiB: 384 });
  expect(fault).toMatchObject({ index: first, parser, kind });
  rmSync(fault.savedAt);
});
