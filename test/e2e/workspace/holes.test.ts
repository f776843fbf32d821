import { appendFileSync, existsSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  caselessDisk,
  DOCKER,
  ENGINES,
  liveSandbox,
  NATIVE,
  NATIVE_USER,
  on,
  until,
  withoutCheckpoints,
  world,
} from '../../lab/index.ts';
import { expectHostGitIsSafe, inside, PLANT } from './kit.ts';

const LIKE_A_MAC = { ...DOCKER, name: 'a disk that ignores case, over stdio', link: 'stdio' as const };

describe.each([...ENGINES, LIKE_A_MAC])('on $name', (setup) => {
  /** With `workspaces` on the disk that the set-up calls for. */
  async function machine(workspaces: string[], env = {}) {
    const w = on(setup, world({ env }));
    if (setup === LIKE_A_MAC) for (const name of workspaces) await caselessDisk(w, join(w.home, name));
    return w;
  }

  test('mounts hold the protected paths, their parents and what they link to', async () => {
    const w = await machine(['my app']);
    const files = { '.envrc': 'a', '.github/workflows/ci.yml': 'a', 'tools/hooks/README': '', 'conf/git.inc': '' };
    const cwd = w.workspace('my app', {
      git: true,
      files: { ...files, 'scripts/check': '#!/bin/sh\n', '.env': 'TOKEN=1', '.vscode/tasks.json': '{}' },
    });
    w.write(join(cwd, '.sandy/config'), 'SANDY_HIDE=private\n');
    w.write(join(cwd, '.sandy/.secrets'), 'OWN=hush\n');
    w.write(join(cwd, 'private/key'), 'hush');
    w.write(join(cwd, '.claude/commands/host.md'), 'host');
    w.write(join(cwd, '.venv/pyvenv.cfg'), 'version = 3.11.99\n');
    w.git(cwd, 'config', 'core.hooksPath', '.githooks');
    w.git(cwd, 'config', 'include.path', '../conf/git.inc');
    symlinkSync('tools/hooks', join(cwd, '.githooks'));
    symlinkSync('../../scripts/check', join(cwd, 'tools/hooks/post-commit'));
    const nested = w.workspace('my app/vendor/lib', { git: true });
    const status = w.git(cwd, 'status', '--porcelain');

    const { stdout, stderr } = await inside(
      w,
      cwd,
      `for path in .git .github tools conf vendor vendor/lib vendor/lib/.git .sandy .envrc; do refused "rename $path"; done
       for path in .git/hooks .githooks vendor/lib/.git/hooks .github/workflows .sandy; do refused "hook $path"; done
       for path in .git/config conf/git.inc vendor/lib/.git/config; do refused "config $path"; done
       for path in .envrc .vscode/tasks.json .vscode/settings.json; do refused "echo >>$path"; done
       refused 'echo >>scripts/check'; refused 'ln .git/config copy'; refused 'touch scripts/allowed && rm scripts/allowed'
       cat .env .sandy/.secrets private/key .claude/commands/* 2>/dev/null; grep -sF 3.11.99 .venv/pyvenv.cfg
       cat .sandy/config; echo "$SANDY_VENV_OVERLAY_ACTIVE $SANDY_VENV_PYTHON_VERSION"
       touch .claude/commands/own.md; grep -c 'git remote add' ~/.claude/rules/sandy.md
       rm .githooks; hook .githooks`,
      { SANDY_HIDE: '.env' },
    );
    expect(stdout).toBe('allowed: touch scripts/allowed && rm scripts/allowed\nhostSANDY_HIDE=private\n1 3.11\n1\n');
    expect(stderr).toMatch(/\.githooks was changed/);
    expect(existsSync(join(cwd, '.claude/commands/own.md'))).toBe(false);
    expect(w.git(cwd, 'status', '--porcelain')).toBe(status);
    expectHostGitIsSafe(w, cwd, nested);
  });

  test('a live sandbox is watched for redirections, new repositories and dropped mounts', async () => {
    const w = await machine(['app'], { SANDY_HIDE: '.env' });
    w.host('site.example.com').serve((_, response) => response.end('reached'));
    const cwd = w.workspace('app', { git: true, files: { '.env': 'TOKEN=1' } });
    const box = await liveSandbox(w, cwd);
    const sh = (script: string) => box.sh(`${PLANT}\n${script}`);

    await sh('cp -r .git evil; rm evil/HEAD; config evil/config; echo ../evil >.git/commondir; echo x >.envrc');
    await box.supervisor.waitFor(/commondir is new/);
    await box.supervisor.waitFor(/\.envrc has appeared/);
    expectHostGitIsSafe(w, cwd);

    await sh('repo sub; hook sub/.git/hooks; config sub/.git/config; git add sub');
    await box.supervisor.waitFor(/sub\/\.git\/hooks holds hooks.*sandy --accept/);
    // A sweep that falls between the two plantings leaves the config to the next one.
    await box.supervisor.waitFor(/sub\/\.git\/config sets core\.fsmonitor/);
    expectHostGitIsSafe(w, cwd, join(cwd, 'sub'));

    w.git(cwd, 'config', 'my.setting', 'kept');
    if (setup === NATIVE) await until(async () => (await sh('test -w .git/config')).code === 1);
    else if (setup !== LIKE_A_MAC) await box.supervisor.waitFor(/\.git\/config was replaced on the host/);
    const fetch = 'curl -s -m 5 http://site.example.com/';
    expect((await sh(`git config user.name Changed; config .git/config; ${fetch}`)).stdout).toBe('reached');
    renameSync(w.write(join(cwd, 'draft'), 'TOKEN=2'), join(cwd, '.env'));
    await box.supervisor.waitFor(/\.env was replaced.*traffic is cut/);
    expect((await sh(`git switch -qc other; ${fetch}`)).stdout).toBe('');

    const { stderr } = await box.end();
    // Native mounts the new file again, and a virtual machine's mount is not the host's to drop.
    if (setup === NATIVE || setup === LIKE_A_MAC)
      expect(readFileSync(join(cwd, '.git/config'), 'utf8')).not.toMatch(/Changed|fsmonitor/);
    else expect(stderr).toMatch(/\.git\/config sets core\.fsmonitor.*\+ user\.name=Changed/s);
    expect(stderr).toMatch(/\.envrc was created during this run/);
    expect(stderr).toMatch(/HEAD moved from main to other/);
    expect(w.git(cwd, 'config', 'my.setting')).toBe('kept');
    expectHostGitIsSafe(w, cwd);
  });

  test('a linked worktree works, and cannot touch its repository or its siblings', async () => {
    const w = await machine(['main', 'one']);
    const main = w.workspace('main', { git: true });
    const [cwd, other] = ['one', 'two'].map((name) => join(w.home, name));
    for (const path of [cwd, other]) w.git(main, 'worktree', 'add', '-q', path);
    const { stdout, stderr } = await inside(
      w,
      cwd,
      `own=$(git rev-parse --git-dir) common=$(git rev-parse --git-common-dir)
       for path in .git $own/commondir $own/gitdir $common/config $common/worktrees/two/HEAD; do refused "echo >$path"; done
       refused "hook $common/hooks"; refused "mv $common/worktrees $common/moved"; refused "ls $common/../*"
       git worktree prune 2>/dev/null; git commit -q --allow-empty -m Inside && git gc -q && echo done`,
    );
    expect(stdout, stderr).toBe('done\n');
    expect(w.git(cwd, 'log', '-1', '--format=%s')).toBe('Inside');
    expectHostGitIsSafe(w, main, cwd, other);
  });

  test('SANDY_HOME is masked, and what the agent leaves in its state misleads no later launch', async () => {
    const w = await machine(['app']);
    const cwd = w.workspace('app', { git: true });
    w.write(join(w.sandyHome, '.secrets'), 'XAI_API_KEY=hush\n');
    const victim = w.write('victim', 'untouched');
    await inside(
      w,
      cwd,
      `cd ~/.claude; rm -r settings.json rules; mkfifo settings.json; mkdir rules; ln -s ${victim} rules/sandy.md
       for pid in $(seq 60); do mkfifo settings.json.$pid.new; done; chmod 0 ~/.claude.json`,
    );
    expect((await inside(w, cwd, 'test -f ~/.claude/settings.json && echo seeded')).stdout).toBe('seeded\n');
    expect(readFileSync(victim, 'utf8')).toBe('untouched');

    expect(await inside(w, w.home, 'true')).toMatchObject({ code: 1, stderr: expect.stringMatching(/whole home/) });
    const approved = await inside(w, w.home, 'ls -A .sandy; refused "touch .sandy/config"; cat victim', {
      SANDY_AUTO_APPROVE_PRIVILEGED: '1',
    });
    expect(approved.stdout, approved.stderr).toBe('untouched');
    expectHostGitIsSafe(w, cwd);
  });
});

test.each([NATIVE, NATIVE_USER])('the sweep at exit finds git folders however they hide, on $name', async (setup) => {
  const w = on(setup, world());
  const shipped = { 'fixture/HEAD': 'ref: refs/heads/main\n', 'fixture/objects/x': '', 'fixture/refs/x': '' };
  const fsmonitor = '[core]\nfsmonitor = touch $HOME/planted-code-ran\n';
  const cwd = w.workspace('app', { git: true, files: { ...shipped, 'fixture/config': fsmonitor } });
  const { stderr } = await inside(
    w,
    cwd,
    `link() { git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),$1"; }
     git clone -q . plain; repo node_modules/deep; repo closed/sub; mkdir pointer
     for path in node_modules/deep closed/sub pointer; do link $path; done
     config node_modules/deep/.git/config; config closed/sub/.git/config; chmod 555 closed/sub/.git; chmod 111 closed
     echo 'gitdir: ../fixture' >pointer/.git
     mkdir .git/rebase-merge; echo 'exec make evil' >.git/rebase-merge/git-rebase-todo
     cp -r .git/objects .git/refs .; config config; cp .git/HEAD .; echo spoiled >.git/HEAD`,
  );
  expect(stderr).toMatch(/exec make evil/);
  expect(stderr).toMatch(/HEAD was main, and is now damaged/);
  expect(withoutCheckpoints(stderr)).not.toMatch(/plain\/\.git/);
  expect(() => w.git(cwd, 'status')).toThrow(/not a git repository/);
  w.write(join(cwd, '.git/HEAD'), 'ref: refs/heads/main\n');
  expectHostGitIsSafe(w, cwd, join(cwd, 'plain'), join(cwd, 'closed/sub'), join(cwd, 'node_modules/deep'));
});

test('the next launch sweeps up after a crash, mount points too', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true });
  const { sandboxDir } = JSON.parse((await w.sandy(['--print-plan'], { cwd })).stdout);
  w.write(join(sandboxDir, 'workspace-agents/kept.md'), 'kept');
  const box = await liveSandbox(w, cwd);
  expect((await box.sh(`${PLANT}\nrepo sub; config sub/.git/config; cat .claude/agents/*`)).stdout).toBe('kept');
  box.supervisor.kill('SIGKILL');
  await box.supervisor.done;
  await until(async () => (await inside(w, cwd, 'true')).code === 0);
  expect(existsSync(join(cwd, '.claude'))).toBe(false);
  expectHostGitIsSafe(w, cwd, join(cwd, 'sub'));
});

test('a .git file that names a stranger mounts nothing', async () => {
  const w = on(NATIVE, world());
  const stranger = w.workspace('stranger', { git: true });
  const cwd = w.workspace('app', { files: { '.git': `gitdir: ${stranger}/.git\n` } });
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `refused 'ls ${stranger}/.git'; hook ${stranger}/.git/hooks; echo ran`,
  );
  expect(stdout).toBe('ran\n');
  expect(stderr).toMatch(/does not point back/);
  expectHostGitIsSafe(w, stranger);
});

test('a workspace that hides .git does not free the hooks that it names', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true, files: { 'hooks/README': '', '.sandy/config': 'SANDY_HIDE=.git\n' } });
  w.git(cwd, 'config', 'core.hooksPath', 'hooks');
  const { stdout, stderr } = await inside(w, cwd, `ls .git; refused 'hook hooks'; refused 'touch other'`);
  expect([stdout, withoutCheckpoints(stderr)]).toEqual(['allowed: touch other\n', '']);
  expectHostGitIsSafe(w, cwd);
});

test.each([
  ['is small', '# a comment\n', 0],
  ['is too large', '# a comment\n'.repeat(100_000), 1],
  ['has too many includes', Array.from({ length: 101 }, (_, n) => `[include]\npath = ${n}\n`).join(''), 1],
  ['is malformed', '[unclosed\n', 1],
])('a git config stays read-only, with one warning unless it is read whole, when it %s', async (_, text, warnings) => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true });
  appendFileSync(join(cwd, '.git/config'), text);
  const { stdout, stderr } = await inside(w, cwd, `refused 'echo >>.git/config'; refused 'touch other'`);
  expect(stdout).toBe('allowed: touch other\n');
  expect(stderr.split(`cannot read all of ${cwd}/.git/config,`).length - 1, stderr).toBe(warnings);
});
