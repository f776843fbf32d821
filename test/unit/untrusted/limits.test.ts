import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildApproval } from '../../../src/config/build-approval.ts';
import * as untrusted from '../../../src/untrusted/index.ts';
import { world } from '../../lab/index.ts';
import { fill, MIB } from '../limits/kit.ts';

test('a search reads 100,000 entries of a directory, and a copy of a fuller one is refused', {
  timeout: 60_000,
}, () => {
  const cwd = world().workspace('app');
  const full = fill(join(cwd, '.sandy/full'), 100_001);
  const refusal = `${full} has more entries than sandy will read (100,000)`;
  expect(untrusted.entriesAt(full)).toHaveLength(100_000);
  expect(() => [...untrusted.readTree(cwd, '.sandy', MIB)]).toThrow(refusal);
  expect(() => buildApproval(cwd)).toThrow(refusal);
  rmSync(join(full, 'f0'));
  expect(untrusted.listAllEntries(cwd, '.sandy/full')).toHaveLength(100_000);
});
