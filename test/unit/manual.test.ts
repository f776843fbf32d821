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
  const [table] = /^\| Guarantee[\s\S]*?\n\n/m.exec(read('docs/security.md')) ?? [''];
  const rows = table.trim().split('\n').slice(2);
  expect(rows.length).toBeGreaterThan(0);
  for (const row of rows) {
    const [, , file, title] = row.split('|').map((cell) => cell.trim());
    expect(title !== '' && read(`test/${file.replaceAll('`', '')}.test.ts`).includes(title), row).toBe(true);
  }
});

test('the manual has every error code and every type of event', () => {
  const events = [...read('src/supervisor/event-types.ts').matchAll(/type: '([\w-]+)'/g)].map(([, type]) => type);
  expect(events).toContain('ended');
  expect([...ERROR_CODES, ...events].filter((name) => !read('docs/library.md').includes(`\`${name}\``))).toEqual([]);
});
