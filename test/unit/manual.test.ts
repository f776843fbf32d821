// What the manual points at must exist.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { allFlags } from '../../src/cli/flags.ts';
import { ERROR_CODES } from '../../src/shared/errors.ts';

const ROOT = join(import.meta.dirname, '../..');
const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const DOCS = readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));
const PAGES = ['README.md', 'CONTRIBUTING.md', ...DOCS];
/** Of a table as it is displayed: with its columns aligned, and without markup or link targets. */
const TABLE_WIDTH = 120;

/** Each table as rows of cells, without the rule below its head. */
function tablesOf(page: string): string[][][] {
  const cellsOf = (row: string) =>
    row
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => cell.trim());
  return (read(page).match(/(^\|.*\n)+/gm) ?? []).map((table) => table.trim().split('\n').toSpliced(1, 1).map(cellsOf));
}

test.each(PAGES)('each link in %s leads to a page and a heading', (page) => {
  const anchorsOf = (path: string) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\(([^):#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page, and the manual has every flag', () => {
  expect(DOCS.filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
  const words = new Set(
    PAGES.map(read)
      .join('\n')
      .match(/--[\w-]+/g),
  );
  expect(allFlags().filter(({ name }) => !words.has(name))).toEqual([]);
});

test('each guarantee names a test that exists', () => {
  const tables = tablesOf('docs/security.md');
  expect(tables.length).toBeGreaterThan(0);
  for (const [, cell] of tables.flatMap((rows) => rows.slice(1))) {
    const [, title, file] = /^\[(.+)\]\(\.\.\/(test\/.+\.test\.ts)\)$/.exec(cell) ?? [];
    expect(file !== undefined && read(file).includes(title), cell).toBe(true);
  }
});

test.each(PAGES)('each table in %s fits the screen', (page) => {
  const shown = (cell: string) => cell.replace(/\[([^\]]*)\](\([^)]*\)|\[[\w-]+\])/g, '$1').replace(/`|\*\*|\\/g, '');
  const widthOf = (rows: string[][]) =>
    rows[0].reduce(
      (sum, _, column) => sum + Math.max(...rows.map((row) => shown(row[column]).length)) + ' | '.length,
      1,
    );
  const tooWide = tablesOf(page).filter((rows) => widthOf(rows) > TABLE_WIDTH);
  expect(tooWide.map((rows) => `${widthOf(rows)} columns: ${rows[0].join(' | ')}`)).toEqual([]);
});

test('the manual has every error code and every type of event', () => {
  const events = [...read('src/supervisor/event-types.ts').matchAll(/type: '([\w-]+)'/g)].map(([, type]) => type);
  expect(events).toContain('ended');
  expect([...ERROR_CODES, ...events].filter((name) => !read('docs/library.md').includes(`\`${name}\``))).toEqual([]);
});
