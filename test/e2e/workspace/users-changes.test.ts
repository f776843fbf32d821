import { appendFileSync, existsSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, liveSandbox, NATIVE, NATIVE_USER, on, until, withoutCheckpoints, world } from '../../lab/index.ts';
import { useNpmRegistry } from '../../lab/tools.ts';
import { expectHostGitIsSafe, inside, PLANT } from './kit.ts';

test("after a crash the user's new settings, hooks and clones stay, and the agent's do not", async () => {
  const w = on(NATIVE, world());
  await useNpmRegistry(w);
  const cwd = w.workspace('app', { git: true });
  const box = await liveSandbox(w, cwd);
  await box.sh(`${PLANT}\nrepo planted; config planted/.git/config`);
  box.supervisor.kill('SIGKILL');
  await box.supervisor.done;
  w.git(cwd, 'config', 'core.sshCommand', 'ssh -i key');
  expect((await w.run(['sh', '-c', 'npm init -y && npm i -D husky && npx husky init'], { cwd })).code).toBe(0);
  const own = w.workspace('app/own', { git: true });
  w.git(own, 'config', 'core.sshCommand', 'ssh');
  const config = readFileSync(join(cwd, '.git/config'), 'utf8');

  const { code, stderr } = await inside(w, cwd, 'true');
  expect(code).toBe(0);
  expect(withoutCheckpoints(stderr)).not.toMatch(/sshcommand|hookspath|husky/i);
  expect(readFileSync(join(cwd, '.git/config'), 'utf8')).toBe(config);
  expect(w.git(own, 'config', 'core.sshCommand')).toBe('ssh');
  expectHostGitIsSafe(w, join(cwd, 'planted'));
});

test.each([NATIVE_USER, DOCKER])(
  "beside a sibling's sandbox on $name, one command restores the user's settings",
  async (setup) => {
    const w = on(setup, world());
    const main = w.workspace('main', { git: true });
    const cwd = join(w.home, 'side');
    w.git(main, 'worktree', 'add', '-q', cwd);
    const box = await liveSandbox(w, cwd);
    for (const key of ['core.sshCommand', 'core.hooksPath']) {
      w.git(main, 'config', key, 'mine');
      await box.supervisor.waitFor(new RegExp(`sets ${key.toLowerCase()}.*sandy --accept`));
    }
    w.git(main, 'config', 'user.name', 'Later');
    expect((await w.sandy(['--list'])).stdout).toMatch(/SET ASIDE\n~\/side .* 2\n/);
    expect((await w.sandy(['--accept', '--dry-run'], { cwd: main })).stdout).toMatch(/\+\s+sshcommand = "?mine/i);
    expect(() => w.git(main, 'config', 'core.sshCommand')).toThrow();

    expect((await w.sandy(['--accept', '--yes'], { cwd: main })).code).toBe(0);
    expect((await w.sandy(['--list'])).stdout).not.toMatch(/SET ASIDE/);
    const planting = await box.sh(`${PLANT}\nconfig ${main}/.git/config`);
    expect(planting.code === 0).toBe(setup === DOCKER);
    await box.end();
    expect(
      ['core.sshCommand', 'core.hooksPath', 'user.name'].map((key) => w.git(main, 'config', '--local', key)),
    ).toEqual(['mine', 'mine', 'Later']);
    expectHostGitIsSafe(w, main, cwd);
  },
);

test('a hooks directory and a link that were set aside come back whole', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true, files: { 'shared/envrc': 'a' } });
  symlinkSync('shared/envrc', join(cwd, '.envrc'));
  await inside(w, cwd, 'repo sub; hook sub/.git/hooks; echo new >draft; mv draft .envrc');
  expect([existsSync(join(cwd, 'sub/.git/hooks')), readFileSync(join(cwd, '.envrc'), 'utf8')]).toEqual([false, 'a']);
  expect((await w.sandy(['--remove-sandbox', '--dry-run'], { cwd })).stderr).toMatch(/set aside \(2\)/);
  expect((await w.sandy(['--accept', '--yes'], { cwd })).stdout).toMatch(/planted-code-ran/);
  expect(['.envrc', 'shared/envrc'].map((name) => readFileSync(join(cwd, name), 'utf8'))).toEqual(['new\n', 'a']);
  w.git(join(cwd, 'sub'), 'commit', '--allow-empty', '-m', 'Hooked');
  expect(existsSync(join(w.home, 'planted-code-ran'))).toBe(true);
});

test("the host's everyday changes go unremarked, and a replaced file is read-only again", async () => {
  const w = on(NATIVE, world({ env: { SANDY_HIDE: '.env' } }));
  w.host('site.example.com').serve((_, response) => response.end('reached'));
  const cwd = w.workspace('app', { git: true, files: { '.env': 'hush', '.nvmrc': '20\n' } });
  w.git(w.workspace('app/vendor/lib', { git: true }), 'config', 'core.sshCommand', 'ssh');
  const box = await liveSandbox(w, cwd);
  const notes = ['lfs.https://example.com/a.git/info/lfs.access', 'branch.main.github-pr-owner-number'];
  for (const key of notes) w.git(cwd, 'config', key, 'basic');
  rmSync(join(cwd, '.env'));
  renameSync(join(cwd, 'vendor'), join(cwd, 'third-party'));
  renameSync(w.write(join(cwd, 'draft'), '20\n'), join(cwd, '.nvmrc'));
  await until(async () => (await box.sh('test -w .nvmrc || test -w .git/config')).code === 1);
  expect((await box.sh('curl -s -m 5 http://site.example.com/')).stdout).toBe('reached');
  expect(withoutCheckpoints((await box.end()).stderr)).toBe('');
  expect(notes.map((key) => w.git(cwd, 'config', key))).toEqual(['basic', 'basic']);
  expect(w.git(join(cwd, 'third-party/lib'), 'config', 'core.sshCommand')).toBe('ssh');
});

test('a burst of git config on the host loses no key and no comment, and the file ends read-only', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true });
  appendFileSync(join(cwd, '.git/config'), '# mine\n');
  const box = await liveSandbox(w, cwd);
  const burst =
    'for n in $(seq 60); do git config core.editor vim$n; git config branch.b$n.remote origin && echo $n; done';
  const written = (await w.run(['bash', '-c', burst], { cwd })).stdout.trim().split('\n');
  await until(async () => (await box.sh('test -w .git/config')).code === 1);
  expect((await box.end()).stderr).not.toMatch(/no longer read-only/);
  const config = readFileSync(join(cwd, '.git/config'), 'utf8');
  expect(written.length).toBeGreaterThan(10);
  expect(written.filter((n) => !config.includes(`"b${n}"`))).toEqual([]);
  expect([config.includes('# mine'), config.includes('vim')]).toEqual([true, false]);
});

test('what the agent puts where the host has deleted a protected path is said at once, and hooks are set aside', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true, files: { '.envrc': 'mine' } });
  const box = await liveSandbox(w, cwd);
  for (const name of ['.envrc', '.git/hooks']) rmSync(join(cwd, name), { recursive: true });
  await box.sh(`${PLANT}\nhook evil; ln -s ../evil .git/hooks`);
  await box.supervisor.waitFor(/hooks was made anew/);
  await box.sh('echo evil >.envrc');
  await box.supervisor.waitFor(/\.envrc was deleted on the host and is back/);
  expectHostGitIsSafe(w, cwd);
  expect((await box.end()).stderr).toMatch(/\+ evil/);
});
