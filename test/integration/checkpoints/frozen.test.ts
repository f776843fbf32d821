// A workspace and its SANDY_HOME of format 1, as they lay in /home/me. The task `fix` was applied once and has worked on.
// Then a run in the workspace did `git clean -fdx` and deleted the branch `side`.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { world } from '../../lab/index.ts';
import { shellIn } from './kit.ts';

const FROZEN_AT = '/home/me/app';

/** A sandbox's id comes from its workspace's path, so the sample's names and records are given the new one. */
function thaw() {
  const w = world();
  const cwd = w.workspace('app');
  const sample = join(import.meta.dirname, '../../fixtures/checkpoints/v1.tar.gz');
  execFileSync('tar', ['-xpzf', sample, '--no-same-owner', '-C', w.home]);
  const swaps = [undefined, 'fix'].map((task) => [FROZEN_AT, cwd].map((path) => identifySandbox(path, task).id));
  const moved = (text: string) =>
    swaps.reduce((it, [from, to]) => it.replaceAll(from, to), text).replaceAll(FROZEN_AT, cwd);
  for (const name of readdirSync(w.sandyHome, { recursive: true, encoding: 'utf8' }).sort().reverse()) {
    const path = join(w.sandyHome, name);
    if (name.endsWith('.json')) writeFileSync(path, moved(readFileSync(path, 'utf8')));
    renameSync(path, join(dirname(path), moved(basename(path))));
  }
  return { sh: shellIn(w, cwd, 'user'), sandy: (...args: string[]) => w.sandy(args, { cwd }) };
}

test('a stored run can be undone', async () => {
  const { sh, sandy } = thaw();
  expect(await sandy('--undo', '--yes')).toMatchObject({ code: 0 });
  expect(sh('cat .env notes.txt; readlink link; wc -c <large.bin; git log --format=%s side').split('\n')).toEqual([
    'KEY=1',
    'draft',
    'a.txt',
    '2000000',
    'First',
  ]);
});

test('a stored task brings what it has not brought before', async () => {
  const { sh, sandy } = thaw();
  expect(await sandy('--task', 'fix', '--apply', '--yes')).toMatchObject({ code: 0 });
  expect(sh('git log --format="%an: %s"; git status -s').split('\n')).toEqual([
    'agent: Waiting',
    'agent: Applied',
    'user: First',
    '?? new.txt',
  ]);
});
