// What a newcomer is likely to type. Each answer must hold the way on.
import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';
import { PEER } from '../peer/kit.ts';

test.each([
  ['codex', 'Did you mean sandy --agent codex?'],
  ['--agent claude codex', 'Did you mean sandy --agent claude,codex?'],
  ['--agnet codex', 'Did you mean sandy --agent?'],
  ['../api', 'Did you mean sandy --workspace ../api?'],
  ['-vv --doctor', 'put it first: sandy --doctor'],
  ['--yes --gc', 'put it first: sandy --gc'],
  ['--approve 6f1c', 'sandy --handoffs --approve ID'],
  ['--handoffs approve 6f1c', '[--approve ID]'],
  ['--list --json', 'use sandy --print-state'],
  ['--dry-run --exec true', 'runs for real'],
  ['--exec sudo-like apt install jq', '.sandy/Dockerfile'],
])('sandy %s', async (typed, wayOn) => {
  const w = on(NATIVE, world());
  w.workspace('api');
  expect((await w.sandy(typed.split(' '), { cwd: w.workspace('shop') })).stderr).toContain(wayOn);
});

test("a sandbox that is called by its folder's name is spared, and its whole name is given", async () => {
  const w = on(NATIVE, world());
  await w.sandy(['--exec', 'true'], { cwd: w.workspace('shop') });
  const remove = (name: string) => w.sandy(['--remove-sandbox', '--sandbox', name, '--yes']);
  const { code, stderr } = await remove('shop');
  expect([code, (await remove(/Did you mean (\S+)\?/.exec(stderr)?.[1] ?? '')).code]).toEqual([1, 0]);
});

test.each([
  ['status', 'sandy-peer handoff status?'],
  ['send --to ./api hi', '--to sandy:./api'],
])('sandy-peer %s', async (typed, wayOn) => {
  expect(await world().run([...PEER, ...typed.split(' ')])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(wayOn),
  });
});
