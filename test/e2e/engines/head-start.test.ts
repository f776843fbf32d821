// A launch starts the sandbox from the last run's plan while it makes the new one.
import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { IN_RUN, IN_SANDBOX, lockDir, runDir, sandboxDir } from '../../../src/store/layout.ts';
import { DOCKER, leftovers, NATIVE, on, type Setup, world } from '../../lab/index.ts';

const EARLY = "from the last run's plan";

/** A workspace that has had one launch. */
async function launchedOnce(setup: Setup) {
  const w = on(setup, world({ env: { SANDY_VERBOSE: '1', SANDY_HIDE: '.env' } }));
  const cwd = w.workspace('app', { git: true, files: { '.envrc': 'mine\n' } });
  const sh = (script: string, env = {}) => w.sandy(['--exec', 'sh', '-c', script], { cwd, env });
  const first = await sh('cat /etc/sandy-session.json', { SANDY_VERBOSE: '0' });
  expect(first.code).toBe(0);
  const { id } = identifySandbox(cwd);

  /** Runs some code in sandy's own process as it begins its scan, once the early guest has connected. */
  const duringScan = (code: string) => {
    const preload = `
      const fs = require('node:fs');
      const list = fs.readdirSync;
      const isConnected = () => list('/proc').some((pid) => {
        try { return fs.readFileSync('/proc/' + pid + '/comm', 'utf8') === 'sandy-guest\\n' && fs.readFileSync('/proc/' + pid + '/mountinfo', 'utf8').includes(${JSON.stringify(cwd)}); } catch { return false; }
      });
      fs.readdirSync = (path, ...rest) => {
        if (path === ${JSON.stringify(cwd)} && fs.existsSync(${JSON.stringify(join(runDir(w.sandyHome, id), IN_RUN.starting))})) {
          fs.readdirSync = list;
          for (const end = Date.now() + 30000; !isConnected() && Date.now() < end; ) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
          ${code};
        }
        return list(path, ...rest);
      };`;
    return { NODE_OPTIONS: `--require ${w.write(join(w.root, 'preload.cjs'), preload)}` };
  };
  return { w, cwd, id, sh, first, duringScan };
}

describe.each([NATIVE, DOCKER])('on $name', (setup) => {
  test('an unchanged workspace keeps the early sandbox, with a session marker of its own', async () => {
    const { w, sh, first } = await launchedOnce(setup);
    const second = await sh('cat /etc/sandy-session.json; echo x >.envrc');

    expect(second.stderr).toContain(EARLY);
    expect(second.stderr).not.toContain('Starting');
    expect(second.stderr).toContain('Read-only file system');
    const { session_nonce: nonce } = JSON.parse(second.stdout);
    expect(second.stderr).toContain(`with the session nonce ${nonce}`);
    expect(first.stdout).not.toContain(nonce);
    expect(await leftovers(w)).toEqual([]);
  });

  test('a file that needs a new guard ends the early sandbox before anything runs in it', async () => {
    const { w, cwd, sh } = await launchedOnce(setup);
    w.write(join(cwd, '.env'), 'KEY=secret\n');

    const changed = await sh('cat .env; echo once >>runs');
    expect(changed).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('the plan has changed') });
    expect([readFileSync(join(cwd, 'runs'), 'utf8'), await leftovers(w)]).toEqual(['once\n', []]);

    const next = await sh('cat .env');
    expect(next).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining(EARLY) });
    expect(next.stderr).not.toContain('Starting');
  });

  test('a guarded file that is replaced after the early start is guarded all the same', async () => {
    const { w, cwd, sh, duringScan } = await launchedOnce(setup);
    const [draft, guarded] = [w.write('draft', 'newer\n'), join(cwd, '.envrc')];

    const env = duringScan(`fs.renameSync(${JSON.stringify(draft)}, ${JSON.stringify(guarded)})`);
    const result = await sh('cat .envrc; echo planted >.envrc; touch ran', env);
    expect(result).toMatchObject({
      code: 0,
      stdout: 'newer\n',
      stderr: expect.stringContaining('.envrc was replaced'),
    });
    expect([readFileSync(guarded, 'utf8'), existsSync(join(cwd, 'ran'))]).toEqual(['newer\n', true]);
  });

  test('a launch that is killed while it plans leaves nothing, and the next takes no file for planted', async () => {
    const { w, cwd, sh, duringScan } = await launchedOnce(setup);
    expect((await sh('touch ran', duringScan("process.kill(process.pid, 'SIGKILL')"))).code).not.toBe(0);
    const hook = w.write(join(cwd, '.git/hooks/pre-push'), '#!/bin/sh\n', 0o755);

    const next = await sh('true');
    expect(next).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Warning') });
    expect([existsSync(hook), existsSync(join(cwd, 'ran')), await leftovers(w)]).toEqual([true, false, []]);
  });
});

test('after a kill while it plans, the sandbox can be removed with its container', async () => {
  const { w, cwd, id, sh, duringScan } = await launchedOnce(DOCKER);
  await sh('true', duringScan("process.kill(process.pid, 'SIGKILL')"));
  expect(await leftovers(w)).toContain(`sandy-${id}`);

  expect(await w.sandy(['--remove-sandbox', '--yes'], { cwd })).toMatchObject({ code: 0 });
  expect((await w.run(['docker', 'ps', '--all', '--quiet', '--filter', `name=sandy-${id}`])).stdout).toBe('');
});

test("a kill after the run's record and before any command puts none of the user's later edits down to the run", async () => {
  const { w, cwd, sh } = await launchedOnce(NATIVE);
  const preload = `
    const fs = require('node:fs');
    const rename = fs.renameSync;
    fs.renameSync = (from, to) => String(to).endsWith('/${IN_RUN.baseline}') ? process.kill(process.pid, 'SIGKILL') : rename(from, to);`;
  const killed = await sh('true', { NODE_OPTIONS: `--require ${w.write(join(w.root, 'preload.cjs'), preload)}` });
  expect(killed).toMatchObject({ code: 137, stderr: expect.stringContaining('Took a checkpoint') });
  w.git(cwd, 'config', 'core.sshCommand', 'ssh -i key');
  w.write(join(cwd, 'notes'), 'mine');

  expect(await sh('true', { SANDY_VERBOSE: '0' })).toMatchObject({ code: 0, stderr: '' });
  expect([w.git(cwd, 'config', 'core.sshCommand'), await leftovers(w)]).toEqual(['ssh -i key', []]);
});

test("a file of the user's where the last run mounted a directory is left alone", async () => {
  const { w, cwd, sh } = await launchedOnce(NATIVE);
  rmSync(join(cwd, '.git/info'), { recursive: true });
  const file = w.write(join(cwd, '.git/info'), 'mine');

  expect(await sh('true')).toMatchObject({ code: 0, stderr: expect.stringMatching(/No head start: .*\.git\/info/) });
  expect(readFileSync(file, 'utf8')).toBe('mine');
});

test('a launch that the new plan refuses runs nothing and leaves nothing', async () => {
  const { w, cwd, sh } = await launchedOnce(NATIVE);
  symlinkSync(w.write('private/key', 'secret'), join(cwd, 'key'));

  const refused = await sh('touch ran');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/last run's plan.*are not approved/s) });
  expect([existsSync(join(cwd, 'ran')), await leftovers(w)]).toEqual([false, []]);

  rmSync(join(cwd, 'key'));
  expect(await sh('touch ran')).toMatchObject({ code: 0 });
});

test('while a question is open, nothing runs and the sandbox is not locked', async () => {
  const { w, cwd, id } = await launchedOnce(NATIVE);
  symlinkSync(w.write('shared/notes', 'hello'), join(cwd, 'notes'));

  const terminal = w.terminal(['--exec', 'cat', 'notes'], { cwd });
  await terminal.waitFor(/last run's plan.*what they point at/s);
  expect([existsSync(lockDir(w.sandyHome, id)), await leftovers(w)]).toEqual([false, []]);
  await terminal.type('y');
  await terminal.press('Enter');
  await terminal.waitFor(/hello/);
});

test('other settings, a missing mount source and a damaged record each mean a start in the usual order', async () => {
  const { w, cwd, id, sh } = await launchedOnce(NATIVE);
  const record = join(sandboxDir(w.sandyHome, id), IN_SANDBOX.lastStart);
  const usual = { code: 0, stderr: expect.not.stringContaining(EARLY) };

  w.write(record, readFileSync(record, 'utf8').replace('\\"readOnly\\":true', '\\"readOnly\\":false'));
  expect(await sh('true')).toMatchObject(usual);
  rmSync(join(cwd, '.envrc'));
  expect(await sh('true')).toMatchObject(usual);
  expect(existsSync(join(cwd, '.envrc'))).toBe(false);
  expect((await sh('true')).stderr).toContain(EARLY);
  expect(await sh('true', { SANDY_MEM: '1g' })).toMatchObject(usual);
});

test('on Docker a launch exits once every process inside is gone, and the next waits for the removal', async () => {
  const { w, cwd, id, sh } = await launchedOnce(DOCKER);
  const writer =
    'setsid sh -c \'trap "" TERM HUP; while :; do echo x >>beat; done\' >/dev/null 2>&1 & until [ -s beat ]; do :; done';
  expect(await sh(writer)).toMatchObject({ code: 0 });
  const written = readFileSync(join(cwd, 'beat')).length;

  // A name that is still taken would show as a second start.
  expect(await sh('true')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Starting') });
  expect(readFileSync(join(cwd, 'beat')).length).toBe(written);
  expect([existsSync(runDir(w.sandyHome, id)), await leftovers(w)]).toEqual([false, []]);
});

test("after an upgrade the image's Node gets a code cache, which it accepts", async () => {
  const { w, sh } = await launchedOnce(DOCKER);
  rmSync(join(w.sandyHome, 'cache/docker.json'));
  const check = `
    const name = fs.readdirSync('/opt/sandy').find((it) => it.endsWith(process.env.SANDY_CODE_CACHE + '.cache'));
    const source = fs.readFileSync('/opt/sandy/guest.bundle.js', 'latin1');
    const { cachedDataRejected } = new vm.Script(source, { cachedData: fs.readFileSync('/opt/sandy/' + name) });
    console.log(name.includes(process.version + '-' + fs.statSync(process.execPath).size), cachedDataRejected)`;
  expect(await sh(`node -e "${check}"`)).toMatchObject({ code: 0, stdout: 'true false\n' });
});
