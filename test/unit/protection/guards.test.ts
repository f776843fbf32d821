import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { removeMountPoints } from '../../../src/engines/mount-points.ts';
import { prepareMounts } from '../../../src/engines/mount-sources.ts';
import { arrangeMounts } from '../../../src/plan/mount-order.ts';
import type { Plan } from '../../../src/plan/types.ts';
import { isHarmless } from '../../../src/protection/git/harmless.ts';
import { hideMatcher } from '../../../src/protection/hide.ts';
import { storedBaseline } from '../../../src/protection/watch/baseline.ts';
import type { Mount } from '../../../src/shared/mounts.ts';
import { parseGitConfig, withoutSettings } from '../../../src/workspace/git/config.ts';
import { claimedWorkTree, commonFolderOf, gitFolderOf } from '../../../src/workspace/git/folders.ts';
import { world } from '../../lab/index.ts';

test('a git config is read whole just when git accepts it, and means to git what it means here', () => {
  const pieces = [
    '[core]',
    '[a "B\\"c"]',
    '[a.B]',
    'key',
    'k = ',
    '=',
    'x y',
    '"',
    '\\',
    '\\\n',
    '\n',
    '\n',
    '\r\n',
    '\r',
    ' ',
    '#',
    ';',
  ];
  let compared = 0;
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 12 }), (chosen) => {
      const input = `[s]\nv=${chosen.join('')}`;
      const { settings, whole } = parseGitConfig(input);
      const git = spawnSync('git', ['config', '--file', '-', '--list', '-z'], { input, encoding: 'utf8', cwd: '/' });
      expect(whole).toBe(git.status === 0);
      if (!whole) return;
      compared++;
      const rest = parseGitConfig(withoutSettings(input, ([key]) => key !== 's.v'));
      expect(rest).toEqual({ settings: settings.filter(([key]) => key !== 's.v'), whole });
      expect(
        git.stdout
          .split('\0')
          .slice(0, -1)
          .map((entry) => entry.split('\n')[0]),
      ).toEqual(settings.map(([key]) => key));
    }),
    { seed: 4, numRuns: 300 },
  );
  expect(compared).toBeGreaterThan(100);
  expect(parseGitConfig('[Core] fsMonitor = " a" b # c').settings).toEqual([['core.fsmonitor', ' a b']]);
});

test.each([
  ['remote.origin.url', 'https://example.com/a.git', true],
  ['remote.origin.url', 'ext::sh -c id', false],
  ['remote.origin.uploadpack', 'id', false],
  ['submodule.a.update', '!id', false],
  ['alias.st', 'status', true],
  ['alias.st', '!id', false],
  ['include.path', 'x', false],
  ['new.unknown', 'x', false],
])('%s=%s is harmless: %s', (key, value, harmless) => {
  expect(isHarmless([key, value])).toBe(harmless);
});

test.each([
  ['.env', 'a/b/.env', true],
  ['.env', '.env.example', false],
  ['*.pem', 'a/key.pem', true],
  ['keys/*', 'keys/a', true],
  ['keys/*', 'a/keys/a', false],
  ['./a/**/k?y/', 'a/b/c/key', true],
  [`${'*a'.repeat(40)}b`, 'a'.repeat(200), false],
])('%s hides %s: %s', (glob, path, hidden) => {
  expect(hideMatcher([glob])(path)).toBe(hidden);
});

test('a mount point never leads through a link, and leaves no stub', () => {
  const w = world();
  const plan = { home: w.sandyHome, runDir: join(w.sandyHome, 'run/app') } as Plan;
  const [state, cwd, victim] = [join(w.sandyHome, 'sandboxes/app/claude'), w.workspace('app'), w.workspace('victim')];
  const within = (source: string): Mount[] =>
    arrangeMounts([
      { kind: 'bind', source, target: '/box', readOnly: false },
      { kind: 'file', target: '/box/hooks/deep/file', content: 'x' },
    ]);
  mkdirSync(state, { recursive: true });
  symlinkSync(victim, join(state, 'hooks'));
  prepareMounts(plan, within(state));
  expect(lstatSync(join(state, 'hooks')).isDirectory()).toBe(true);

  prepareMounts(plan, within(cwd));
  expect(existsSync(join(cwd, 'hooks/deep/file'))).toBe(true);
  removeMountPoints(plan);
  expect(readdirSync(cwd)).toEqual([]);

  symlinkSync(victim, join(cwd, 'hooks'));
  expect(() => prepareMounts(plan, within(cwd))).toThrow(/not the plain file or folder/);
  expect(readdirSync(victim)).toEqual([]);
});

test('a stored baseline of format 1 still opens', () => {
  const baseline = storedBaseline(join(import.meta.dirname, '../../fixtures/workspace'));
  expect(baseline).toMatchObject({ head: 'main', mounted: { '/home/alice/app/.git': { identity: '1:2:3' } } });
});

test('an overlong pointer leads nowhere, and a config that spells out gigabytes is not read whole', () => {
  const w = world();
  for (const filler of ['\n', 'a/']) {
    const text = `${filler.repeat(400_000)}x`;
    const cwd = w.workspace('app', { files: { '.git': `gitdir: ${text}`, commondir: text, gitdir: text } });
    expect([gitFolderOf(cwd), commonFolderOf(cwd), claimedWorkTree(cwd)]).toEqual([undefined, undefined, undefined]);
  }
  expect(gitFolderOf(w.workspace('app', { files: { '.git': 'gitdir: a/x\r\n' } }))?.text).toBe('a/x');
  const chained = w.workspace('chained', { files: { '.git': 'gitdir: 0' } });
  for (let link = 0; link < 30; link++) symlinkSync(`${link + 1}${'/a'.repeat(400)}`, join(chained, String(link)));
  expect(gitFolderOf(chained)).toBeUndefined();
  const swollen = parseGitConfig(`[remote "${'a'.repeat(400_000)}"]\n${'b\n'.repeat(200_000)}`);
  expect([swollen.whole, swollen.settings.length]).toEqual([false, 10]);
  expect(parseGitConfig('[branch "feature/a-long-name"]\nremote=origin\n'.repeat(20_000)).whole).toBe(true);
});
