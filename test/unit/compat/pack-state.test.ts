import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  truncateSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { migratePackState } from '../../../src/compat/pack-state.ts';
import { createContext } from '../../../src/host/context.ts';
import { formatEntry, Log } from '../../../src/host/log.ts';
import type { Plan } from '../../../src/plan/types.ts';
import { world } from '../../lab/index.ts';

function oldSandbox() {
  const w = world();
  const [path, sandboxDir] = [w.workspace('app'), w.workspace('sandbox')];
  w.write('sandbox/gstack/deep/notes', 'from before');
  const plan = { sandboxDir, workspace: { path }, image: { skillPacks: [{ name: 'gstack' }] } } as Plan;
  const said: string[] = [];
  const context = createContext({ HOME: w.home }, new Log((entry) => said.push(formatEntry(entry))));
  return { w, path, old: join(sandboxDir, 'gstack'), said, migrate: () => migratePackState(context, plan) };
}

test("a pack's state is copied with links as links, and with no special file or set-id bit", () => {
  const { w, path, old, migrate } = oldSandbox();
  const outside = w.workspace('outside', { files: { secret: 'private' } });
  symlinkSync(outside, join(old, 'link'));
  execFileSync('mkfifo', [join(old, 'fifo')]);
  chmodSync(w.write(join(old, 'program'), ''), 0o4755);
  chmodSync(join(old, 'deep'), 0o700);
  migrate();

  const copy = join(path, '.gstack');
  expect(readdirSync(copy).sort()).toEqual(['deep', 'link', 'program']);
  expect(readFileSync(join(copy, 'deep/notes'), 'utf8')).toBe('from before');
  expect(readlinkSync(join(copy, 'link'))).toBe(outside);
  expect(['program', 'deep'].map((name) => statSync(join(copy, name)).mode & 0o7777)).toEqual([0o755, 0o700]);
  expect([old, `${old}.migrated`].map(existsSync)).toEqual([false, true]);
});

test('state that is too large stays where it is, and the launch goes on', () => {
  const { w, path, old, said, migrate } = oldSandbox();
  truncateSync(w.write(join(old, 'huge'), ''), (256 << 20) + 1);
  migrate();

  expect(said.join()).toMatch(/huge is larger than sandy will read.*cp -R/s);
  expect(readdirSync(path)).toEqual([]);
  expect(readdirSync(old).sort()).toEqual(['deep', 'huge']);
});
