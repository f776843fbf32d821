// What a newcomer is likely to type. Each answer must hold the way on.
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { liveSandbox, NATIVE, NATIVE_USER, on, SANDY, world } from '../../lab/index.ts';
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
  ['--validate-config', '[sandy] ERROR: --validate-config requires a path'],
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

test("--help after a command is that command's", async () => {
  const w = world();
  expect(await w.sandy(['--handoffs', '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Usage: sandy --handoffs .*--approve ID/s),
  });
  const { stdout } = await w.run([...PEER, 'handoff', 'wait', '--help']);
  expect([stdout.includes('handoff wait --correlation-id'), stdout.includes('handoff watch')]).toEqual([true, false]);
});

test('--dry-run runs nothing and writes nothing', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const model = await w.model(() => ({ text: 'Ran' }));
  for (const args of [['-p', 'go'], ['--exec', 'touch', 'ran'], ['--start', 'go'], ['--build-only', '--rebuild'], []]) {
    expect(await w.sandy(['--dry-run', ...args], { cwd })).toMatchObject({
      code: 0,
      stdout: '',
      stderr: expect.stringContaining('Dry run: would'),
    });
  }
  expect([model.requests, readdirSync(cwd), readdirSync(w.sandyHome)]).toEqual([[], [], ['agents']]);
});

test('--remove-sandbox spares a hidden folder that is no sandbox', async () => {
  const w = world();
  const remove = async (name: string) => {
    const file = w.write(join(w.sandyHome, 'sandboxes', name, 'file'), '');
    return [(await w.sandy(['--remove-sandbox', '--sandbox', name, '--yes'])).code, existsSync(file)];
  };
  expect([await remove('.hidden'), await remove('.dotfiles-f8b90a55')]).toEqual([
    [1, true],
    [0, false],
  ]);
});

test('a SANDY_HOME on a read-only disk is named', async () => {
  const w = on(NATIVE, world());
  const script = 'mount --bind -o ro "$SANDY_HOME" "$SANDY_HOME" && "$@" --start; "$@" --exec true';
  const { code, stderr } = await w.run(['unshare', '--mount', 'sh', '-c', script, 'sh', ...SANDY], {
    cwd: w.workspace('app'),
  });
  expect([code, stderr.match(/SANDY_HOME \(.*\) is not writable/g)?.length]).toEqual([1, 2]);
});

test('a config that its user may not read stops the launch', async () => {
  const w = on(NATIVE_USER, world());
  const cwd = w.workspace('app', { files: { '.sandy/config': 'SANDY_EGRESS_STRICT=1\n' } });
  for (const closed of ['.sandy/config', '.sandy']) {
    chmodSync(join(cwd, closed), 0);
    expect(await w.sandy(['--exec', 'true'], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${cwd}/.sandy/config is not readable`),
    });
    chmodSync(join(cwd, closed), 0o755);
  }
});

test('the command that is offered after a run with --workspace acts on that workspace', async () => {
  const w = on(NATIVE, world());
  const [shop, api] = [w.workspace('shop'), w.workspace('api')];
  const sandy = (...args: string[]) => w.sandy(args, { cwd: shop });
  const follow = (text: string, flag: string) =>
    sandy(...(new RegExp(`sandy ((?:--(?:task|workspace) \\S+ )*${flag})`).exec(text)?.[1].split(' ') ?? []), '--yes');
  const present = () => [readdirSync(shop), readdirSync(api)];
  expect((await sandy('--exec', 'touch', 'mine')).stderr).toContain('To take it back: sandy --undo');

  const undone = await follow((await sandy('--workspace', api, '--exec', 'touch', 'theirs')).stderr, '--undo');
  expect(present()).toEqual([['mine'], []]);
  await follow(undone.stdout, '--undo');
  expect(present()).toEqual([['mine'], ['theirs']]);
  const { stderr } = await sandy('--workspace', api, '--task', 'fix', '--exec', 'rm', 'theirs');
  const applied = await follow(stderr, '--apply');
  expect(present()).toEqual([['mine'], []]);
  await follow(applied.stdout, '--undo');
  expect(present()).toEqual([['mine'], ['theirs']]);
});

test('in a subdirectory, a command for the live sandbox names the workspace above and makes no sandbox', async () => {
  const w = on(NATIVE, world());
  const shop = w.workspace('shop', { files: { 'src/a.txt': '' } });
  const live = await liveSandbox(w, shop);
  const sandy = (typed: string) => w.sandy(typed.split(' '), { cwd: join(shop, 'src') });
  const statuses = {
    '--stop': 4,
    '--attach': 4,
    '--egress': 1,
    '--token-budget 9': 1,
    '--allow example.com --save': 1,
  };
  for (const [typed, code] of Object.entries(statuses))
    expect(await sandy(typed)).toMatchObject({ code, stderr: expect.stringContaining(`add --workspace ${shop}.`) });
  expect(readdirSync(join(w.sandyHome, 'sandboxes')).filter((name) => name.startsWith('src-'))).toEqual([]);
  expect((await sandy(`--allow example.com --workspace ${shop}`)).code).toBe(0);
  expect((await sandy('--allow example.com --save --workspace .')).code).toBe(0);
  await live.end();
});

test('--stop and --attach say so when the sandbox runs in the foreground', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('shop');
  const live = await liveSandbox(w, cwd);
  for (const command of ['--stop', '--attach'])
    expect(await w.sandy([command], { cwd })).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('in the foreground'),
    });
  await live.end();
  expect(await w.sandy(['--attach'], { cwd })).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('sandy --start'),
  });
});
