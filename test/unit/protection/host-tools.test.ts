import { mkdirSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mayRunProgram } from '../../../src/protection/git/harmless.ts';
import { HOST_TOOLS } from '../../../src/protection/host-tools.ts';
import { scanTree } from '../../../src/protection/scan.ts';
import { itemsAside, restorations } from '../../../src/protection/set-aside.ts';
import { ToolFileFinder } from '../../../src/protection/tool-files.ts';
import { foldName, ignoresCase, otherSpellings } from '../../../src/workspace/spellings.ts';
import { world } from '../../lab/index.ts';

const PATTERNS = HOST_TOOLS.flatMap(({ readOnly = [], reported = [] }) => [...readOnly, ...reported]);

test('every name in the table is found at any depth, and an ordinary project has none', () => {
  const w = world();
  const paths = PATTERNS.map(
    (pattern, index) => `${'deep/'.repeat(index % 4)}${index}/${pattern.replaceAll('*', 'x')}`,
  );
  const ordinary = [
    'src/main.ts',
    'docs/agents.md',
    '.claude/worktrees/a',
    '.github/CODEOWNERS',
    'mise/README.md',
    '.config/a',
  ];
  const cwd = w.workspace('app', { files: Object.fromEntries(ordinary.map((name) => [name, ''])) });
  for (const path of paths) {
    if (path.endsWith('/')) mkdirSync(join(cwd, path), { recursive: true });
    else w.write(join(cwd, path), '');
  }
  const found = scanTree(cwd, { home: w.sandyHome, hide: [] })
    .toolEntries.flatMap((entry) => ToolFileFinder.forDisk(false).pathsAt(entry))
    .map(({ path }) => relative(cwd, path));
  expect(found).toEqual(expect.arrayContaining(paths.map((path) => path.replace(/\/$/, ''))));
  expect(found.filter((path) => !/\d/.test(dirname(path)))).toEqual([]);
  for (const { docs } of HOST_TOOLS) expect(new URL(docs).protocol).toBe('https:');
});

test('a disk that ignores case is matched in every spelling, and no other is', () => {
  const respelt = (name: string) =>
    fc.tuple(
      ...[...name].map((it) =>
        fc.constantFrom(it, it.toUpperCase(), { s: '\u017f', k: '\u212a' }[it] ?? it, `${it}\u200c`),
      ),
    );
  const names = PATTERNS.map((pattern) => (pattern.split('/')[0] ?? '').replaceAll('*', 'x'));
  fc.assert(
    fc.property(fc.constantFrom(...names).chain(respelt), (letters) =>
      ToolFileFinder.forDisk(true).begins(letters.join('')),
    ),
    { seed: 16, numRuns: 500 },
  );
  expect(ToolFileFinder.forDisk(false).begins('.ENVRC')).toBe(false);
  expect(['Schlu\u0308ssel', 'SCHL\u00dcSSEL', 'schl\u00fc\u00dfel'].map(foldName)).toEqual(
    Array(3).fill('schl\u00fcssel'),
  );
});

test('two files whose names differ in case do not pass for one', () => {
  const cwd = world().workspace('app', { files: { '.envrc': '', '.ENVRC': '' } });
  expect([otherSpellings(cwd, '.envrc'), ignoresCase(cwd)]).toEqual([[], false]);
});

test.each([
  ['lfs.https://example.com/a.git/info/lfs.access', 'basic', false],
  ['branch.x.github-pr-owner-number', 'me#app#1', false],
  ['remote.origin.glab-resolved', 'base', false],
  ['gc.pruneexpire', 'never', false],
  ['gc.recentobjectshook', 'id', true],
  ['lfs.customtransfer.a.path', 'id', true],
  ['lfs.url', 'https://example.com', true],
  ['remote.origin.vcs', 'ext', true],
  ['remote.a.b\r.url', 'ext::id', true],
  ['branch.x.remote', 'ext::id', true],
  ['branch.x.mergeoptions', '-s evil', true],
])('%j=%s can run or redirect something: %s', (key, value, potent) => {
  expect(mayRunProgram([key, value])).toBe(potent);
});

test('what format 1 set aside is restored, on top of what the config has gained since', () => {
  const [item] = itemsAside(join(import.meta.dirname, '../../fixtures/workspace/set-aside/v1'));
  const path = world().write('config', '[core]\nbare = false\n');
  const restored = () => String(restorations([{ ...item, path }])[0]?.wanted?.bytes);
  expect(restored()).toBe('# mine\n[core]\nbare = false\nsshCommand = ssh\n');
  world().write(path, '[user]\nname = Later\n');
  expect(restored()).toMatch(/^\[user\]\nname = Later\n.*sshcommand = "ssh"\n$/s);
});
