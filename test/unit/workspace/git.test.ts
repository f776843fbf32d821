import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { foldersGiven } from '../../../src/agents/arguments.ts';
import { aliasWords, parseCommandLine, withoutTracking } from '../../../src/guest/git/command-line.ts';
import { resolveUrl } from '../../../src/guest/git/submodules.ts';
import { createContext } from '../../../src/host/context.ts';
import { formatEntry, Log } from '../../../src/host/log.ts';
import { overlayChanges } from '../../../src/protection/overlays.ts';
import { savedPlaces } from '../../../src/protection/pending.ts';
import { holdsText, parseHolds } from '../../../src/shared/git/holds.ts';
import { exactPattern } from '../../../src/shared/git/repository.ts';
import { isWithin } from '../../../src/shared/paths.ts';
import { appliesInside } from '../../../src/workspace/git/settings.ts';
import { parseMount } from '../../../src/workspace/mounts.ts';
import { placeWorkspace } from '../../../src/workspace/placement.ts';
import { world } from '../../lab/index.ts';

const FROZEN = join(import.meta.dirname, '../../fixtures/workspace/pending/v1');
const joined = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 6 }).map((chosen) => chosen.join(''));

test("a path's pattern makes git ignore that path and no other", () => {
  const w = world();
  const cwd = w.workspace('app', { git: true });
  const name = joined('a', 'b', '*', '?', '[', ']', '\\', ' ', '!', '#', 'é');
  fc.assert(
    fc.property(name, name, (one, other) => {
      w.write(join(cwd, '.git/info/exclude'), `${exactPattern(one)}\n`);
      const input = [...new Set([one, other, `sub/${one}`])].map((path) => `./${path}\0`).join('');
      const { stdout } = spawnSync('git', ['check-ignore', '-z', '--stdin'], { cwd, input, env: w.env });
      expect(String(stdout)).toBe(`./${one}\0`);
    }),
    { seed: 15, numRuns: 150 },
  );
});

test('a record of holds, whatever the agent writes in it, names only paths of the work tree', () => {
  let kept = 0;
  fc.assert(
    fc.property(joined('a', '/', '/', '..', '.', '.git', '.GIT', '\0'), fc.jsonValue(), (path, junk) => {
      const holds = parseHolds(JSON.stringify({ held: { [path]: '' }, removed: [path, junk], covered: junk }));
      for (const name of [...holds.held.keys(), ...holds.removed]) {
        kept++;
        expect(join('/tree', name)).toBe(`/tree/${name}`);
        expect(isWithin('/tree/.git', join('/tree', name).toLowerCase())).toBe(false);
      }
      if (holds.held.size > 0) expect(parseHolds(holdsText(holds))).toEqual(holds);
    }),
    { seed: 15, numRuns: 500 },
  );
  expect(kept).toBeGreaterThan(50);
});

test('the stored holds, places and overlay base of format 1 open', () => {
  expect(parseHolds(readFileSync(join(FROZEN, 'sandy-holds.json'), 'utf8'))).toMatchObject({
    held: new Map([
      ['.nvmrc', '100644 209e3ef4b6247ce746048d5711befda46206d235'],
      ['.envrc', ''],
    ]),
    removed: ['.nvmrc'],
  });
  expect(savedPlaces(FROZEN, '/home/me/app')).toMatchObject({
    workTrees: ['/home/me/app', '/home/me/lib'],
    overlays: [{ path: '/home/me/app/.claude/commands' }],
  });
  const w = world();
  cpSync(FROZEN, w.home, { recursive: true });
  const store = w.workspace('workspace-commands', { files: { 'same.md': 'ship\n', 'own.md': 'own\n' } });
  const changes = overlayChanges({ path: w.workspace('host'), store, hidden: [] });
  expect(changes.map(({ stored }) => stored)).toEqual([join(store, 'own.md')]);
});

test("an alias splits into the words that git's own parser gives", () => {
  const w = world();
  let compared = 0;
  fc.assert(
    fc.property(joined('a', 'b', ' ', '"', "'", '\\'), (text) => {
      const alias = `rev-parse --sq-quote x${text}x`;
      const ask = (...args: string[]) => spawnSync('git', args, { cwd: '/', env: w.env, encoding: 'utf8' });
      const { status, stdout } = ask('-c', `alias.it=${alias}`, 'it');
      if (status !== 0) return;
      compared++;
      expect(ask(...aliasWords(alias)).stdout).toBe(stdout);
    }),
    { seed: 15, numRuns: 150 },
  );
  expect(compared).toBeGreaterThan(50);
});

test("git's own options come before the verb, and tracking is left out", () => {
  expect(
    withoutTracking(parseCommandLine(['-C', 'switch', '-c', 'a=b', '--no-pager', 'switch', '-t', 'origin/x'])),
  ).toEqual({
    options: ['-C', 'switch', '-c', 'a=b', '--no-pager'],
    verb: 'switch',
    args: ['--no-track', 'origin/x'],
  });
});

test.each([
  ['pull.rebase', 'true', true],
  ['core.autocrlf', 'input', true],
  ['alias.co', 'checkout', true],
  ['alias.x', '!sh', false],
  ['alias.x', '-c core.pager=sh log', false],
  ['merge.tool', 'meld', false],
  ['merge.mine.driver', 'sh', false],
  ['trailer.x.cmd', 'sh', false],
  ['diff.external', 'sh', false],
  ['core.sshcommand', 'sh', false],
  ['commit.gpgsign', 'true', false],
  ['http.extraheader', 'Authorization: x', false],
  ['url.https://token@example.com/.insteadof', 'x', false],
])('%s=%s applies inside: %s', (key, value, carried) => {
  expect(appliesInside([key, value])).toBe(carried);
});

test.each([
  ['https://example.com/org/app.git', '../lib.git', 'https://example.com/org/lib.git'],
  ['git@example.com:org/app', '../../other/lib', 'git@example.com:other/lib'],
  ['/srv/app/', './lib', '/srv/app/lib'],
  ['/srv/app', 'https://example.com/lib', 'https://example.com/lib'],
])('from %s, the submodule %s is %s', (origin, url, resolved) => {
  expect(resolveUrl(origin, url)).toBe(resolved);
});

test('a mount is writable only when it ends in :rw', () => {
  fc.assert(
    fc.property(joined('a', ':', 'rw', 'ro', ':rw', '/', '~'), (text) => {
      const { path, readOnly } = parseMount(text, '/base', '/home/me');
      expect([path.startsWith('/'), readOnly]).toEqual([true, !text.endsWith(':rw')]);
    }),
    { seed: 15 },
  );
  expect(parseMount('~/a:b:ro', '/base', '/home/me')).toEqual({ path: '/home/me/a:b', readOnly: true });
});

test("an agent's flag names folders up to the next option", () => {
  const args = ['--dirs', 'a,b', 'c', '-p', 'words', '--dirs=d'];
  expect(foldersGiven(args, { name: '--dirs', takesMany: true })).toEqual(['a,b', 'c', 'd']);
  expect(foldersGiven(args, { name: '--dirs', separator: ',' })).toEqual(['a', 'b', 'd']);
});

test.each([
  ['/Users/al', '/Users/al/x', '/Users/al', '/Users/al/x', ['/home/claude'], false],
  ['/root', '/srv/x', '/root', '/srv/x', ['/home/claude'], false],
  ['/home/claude', '/home/claude/x', '/home/claude', '/home/claude/x', [], false],
  ['/home/al', '/home/al', '/home/claude', '/home/al', [], false],
  ['/usr', '/usr/x', '/home/claude', '/home/claude/x', [], true],
  ['/a:b', '/a:b/x', '/home/claude', '/home/claude/x', [], true],
])(
  'with the home %s, %s has the home %s and lies at %s',
  (userHome, path, sandboxHome, sandboxPath, homeAliases, says) => {
    let said = '';
    const context = {
      ...createContext({ HOME: userHome }, new Log((entry) => (said += formatEntry(entry)))),
      userHome,
    };
    const placement = placeWorkspace(
      context,
      { sandbox: { id: 'x', workspace: path }, workspace: { path, typedPath: path, sandboxPath: path } },
      'same',
    );
    expect([placement, said !== '']).toMatchObject([{ sandboxHome, homeAliases, workspace: { sandboxPath } }, says]);
  },
);
