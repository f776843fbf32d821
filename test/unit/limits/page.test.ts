// docs/limits.md and the tests that cross its limits must stay in step.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CROSSED_BY } from './rows.ts';

const ROOT = join(import.meta.dirname, '../../..');
const PAGE = readFileSync(join(ROOT, 'docs/limits.md'), 'utf8');

const [OPENING, ...AREAS] = PAGE.split(/^## /m)
  .slice(1)
  .map((section) => ({
    heading: section.slice(0, section.indexOf('\n')),
    rows: (section.match(/^\|.*/gm) ?? []).slice(2).map((line) => line.split(/ *\| */).slice(1, -1)),
  }));

function exists(entry: string): boolean {
  const [, file, title] = /^(\S+): (.+)$/.exec(entry) ?? [];
  const path = join(ROOT, `test/${file}.test.ts`);
  if (!existsSync(path)) return false;
  // A title is the first argument of `test` or `it`, or of what `.each` and the like return.
  const titles = readFileSync(path, 'utf8').matchAll(/(?:\btest|\bit|\))\(\s*(['"])(.+?)\1,/g);
  return [...titles].some((match) => match[2] === title);
}

test('each row has an entry, and each entry a row', () => {
  const rows = AREAS.flatMap(({ heading, rows }) => rows.map(([what]) => `${heading}: ${what}`));
  const entries = Object.entries(CROSSED_BY).flatMap(([heading, area]) =>
    Object.keys(area).map((what) => `${heading}: ${what}`),
  );
  expect(rows.sort()).toEqual(entries.sort());
});

test('each entry names tests that exist', () => {
  const entries = Object.values(CROSSED_BY).flatMap((area) => Object.entries(area));
  expect(entries.filter(([, tests]) => tests.length === 0)).toEqual([]);
  expect(entries.flatMap(([, tests]) => tests).filter((entry) => !exists(entry))).toEqual([]);
});

test('the opening table repeats rows of the others, word for word', () => {
  expect(OPENING.rows.length).toBeGreaterThan(0);
  for (const row of OPENING.rows) expect(AREAS.flatMap(({ rows }) => rows)).toContainEqual(row);
});

test('each line fits a screen', () => {
  expect(PAGE.split('\n').filter((line) => line.length > 120)).toEqual([]);
});
