import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENGINES, NATIVE, NATIVE_USER, on, world } from '../../lab/index.ts';
import { expectHostGitIsSafe, inside } from './kit.ts';

test.each(ENGINES)("git works in a packed clone under the host user's name, on $name", async (setup) => {
  const w = on(setup, world());
  const origin = w.workspace('origin', { git: true, files: { a: '1' } });
  for (const name of ['topic', 'stale']) w.git(origin, 'branch', name);
  const cwd = join(w.home, 'app');
  w.git(w.home, 'clone', '-q', origin, cwd);
  w.git(cwd, 'clone', '-q', '--bare', origin, '.git/remote');
  w.git(cwd, 'remote', 'set-url', 'origin', '.git/remote');
  w.git(cwd, 'gc', '-q');
  w.git(cwd, 'config', 'commit.gpgsign', 'true');
  w.write('dotfiles/work', '[user]\nname = "Zoë O\'Hara"\nemail = zoe@example.com\n');
  const global = '[user]\nname = Other\n[core]\npager = missing\n[includeIf "gitdir:~/app/"]\npath = ~/dotfiles/work\n';
  symlinkSync(w.write('dotfiles/gitconfig', global), join(w.home, '.gitconfig'));
  const { code, stdout, stderr } = await inside(
    w,
    cwd,
    `set -e; remote() { git --git-dir .git/remote "$@"; }
     git switch -q topic; git pull -q
     git switch -qc new; echo 2 >a; git stash -q; git stash pop -q; git commit -qam Two; git push -qu origin new
     remote update-ref refs/heads/new $(remote commit-tree -p new -m Theirs 'new^{tree}')
     git pull -q; git log -1 --format=%s; git rebase -qf main; git log -1 --format='%cn <%ce>'
     remote branch -qD stale; git fetch -q --prune; git gc -q; git branch -qd topic
     git for-each-ref --format='%(refname:short)' refs/heads 'refs/remotes/*/stale'`,
  );
  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: "Theirs\nZoë O'Hara <zoe@example.com>\nmain\nnew\n" });
  expect(stderr).not.toMatch(/set aside/);
});

test('a submodule, a subfolder and a folder with no git all start', async () => {
  const w = on(NATIVE, world());
  const top = w.workspace('top', { git: true, files: { 'docs/a': '' } });
  w.git(top, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', w.workspace('lib', { git: true }), 'lib');
  const commit = 'git commit -q --allow-empty -m Inside && echo done';
  const guarded =
    'g=$(git rev-parse --git-dir); refused "hook $g/hooks"; refused "config $g/config"; refused "rm .git"';
  expect((await inside(w, join(top, 'lib'), `${guarded}; ${commit}`)).stdout).toBe('done\n');
  expect((await inside(w, top, `cd lib; ${guarded}; ${commit}`)).stdout).toBe('done\n');
  expect(await inside(w, join(top, 'docs'), 'ls')).toMatchObject({ code: 0, stdout: 'a\n' });
  const fresh = await inside(w, w.workspace('plain'), `git init -q -b main && ${commit}`);
  expect(fresh.stdout).toBe('done\n');
  expect(fresh.stderr).not.toMatch(/set aside/);
  expectHostGitIsSafe(w, top, join(top, 'lib'));
});

test('the operator approves settings and symlinks once, and a later symlink is an error', async () => {
  const w = on(NATIVE, world());
  const config = 'SANDY_EXTRA_ENV=OWN\nOWN=value\nGOOGLE_API_KEY=hush-hush\nSANDY_AGENT_ARGS=a\x1b[2Kb\n';
  const cwd = w.workspace('proj', { files: { '.sandy/config': config } });
  const show = ['--exec', 'sh', '-c', 'echo "[$OWN $(cat data/file)]"; cat sandy/.secrets 2>/dev/null; true'];
  expect((await w.sandy(show, { cwd })).stdout).toBe('[ ]\n');

  w.write('proj2/file', 'shared');
  w.write(join(w.sandyHome, '.secrets'), 'OTHER=hush\n');
  symlinkSync('../proj2', join(cwd, 'data'));
  symlinkSync(w.sandyHome, join(cwd, 'sandy'));
  expect(await w.sandy(show, { cwd })).toMatchObject({ code: 1, stdout: '' });
  expect((await w.sandy(['--print-plan'], { cwd })).code).toBe(0);

  const terminal = w.terminal(show, { cwd });
  await terminal.waitFor(/Apply them/);
  expect(terminal.screen()).toMatch(/GOOGLE_API_KEY=\*+ .*\n.*a\\u001b\[2Kb/);
  terminal.type('y');
  terminal.press('Enter');
  await terminal.waitFor(/what they point at/);
  terminal.type('y');
  terminal.press('Enter');
  await terminal.exited();
  expect((await w.sandy(show, { cwd })).stdout).toBe('[value shared]\n');
  const report = JSON.parse((await w.sandy(['--validate-config', '.sandy/config'], { cwd })).stdout);
  expect(report.approval_status).toBe('approved');
  expect(readFileSync(report.approval_file_path, 'utf8')).not.toMatch(/hush/);

  symlinkSync(w.write('keys/id', ''), join(cwd, 'later'));
  const refusal = await w.sandy(show, { cwd });
  expect(refusal.code).toBe(1);
  expect(refusal.stderr).toMatch(/later -> .*keys\/id/);
});

test('a tool that walks the whole tree meets no dangling symlink in .git', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true, files: { '.envrc': '', 'a.test.js': '' } });
  rmSync(join(cwd, '.git/info/exclude'));
  w.write(join(cwd, '.git/info/attributes'), '*.js marked\n');

  const script = 'find . -xtype l; node --test >/dev/null && git check-attr marked a.test.js';
  expect(await inside(w, cwd, script)).toMatchObject({ code: 0, stdout: 'a.test.js: marked: set\n' });
});

test('a protected file that git has removed is ignored, also where the repository had no exclude file', async () => {
  const w = on(NATIVE_USER, world());
  const cwd = w.workspace('app', { git: true, files: { '.envrc': 'mine', 'a.txt': '' } });
  w.git(cwd, 'switch', '-qc', 'without');
  w.git(cwd, 'rm', '-q', '.envrc');
  w.git(cwd, 'commit', '-qm', 'Remove it');
  w.git(cwd, 'switch', '-q', 'main');
  rmSync(join(cwd, '.git/info/exclude'));

  const result = await inside(w, cwd, 'git switch -q without && git status --short && git check-ignore .envrc');
  expect(result).toMatchObject({ code: 0, stdout: '.envrc\n' });
});

test('the git commands with which agents look around start no Node', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true, files: { '.envrc': '' } });
  const looks = ['config --list', 'branch --list', 'worktree list', 'stash list', 'status --short', 'log -1'];
  const script = [...looks, 'stash', 'worktree prune', 'config core.hooksPath hooks']
    .map((words) => `SANDY_NODE=false git -c core.hooksPath=/dev/null ${words} >/dev/null || echo '${words}'`)
    .join('\n');
  expect((await inside(w, cwd, script)).stdout).toBe('stash\nworktree prune\nconfig core.hooksPath hooks\n');
});
