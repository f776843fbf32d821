import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { differenceEntries } from '../e2e/parity/differences.ts';

test("the manual's list of differences is the parity suite's", () => {
  const page = readFileSync(new URL('../../docs/parity.md', import.meta.url), 'utf8');
  const [, list = ''] = /^## Intended differences\n\n(.*?)\n\n/ms.exec(page) ?? [];
  expect(list.replaceAll('\n  ', ' ').split('\n')).toEqual(differenceEntries());
});
