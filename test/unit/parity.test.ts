import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { differenceRows } from '../e2e/parity/differences.ts';

test("the manual's table of differences is the parity suite's", () => {
  const page = readFileSync(new URL('../../docs/parity.md', import.meta.url), 'utf8');
  const [table = ''] = /^\| Topic[\s\S]*?\n\n/m.exec(page) ?? [];
  const rows = table.trim().split('\n').slice(2);
  const cells = rows.map((row) =>
    row
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
  expect(cells).toEqual(differenceRows());
});
