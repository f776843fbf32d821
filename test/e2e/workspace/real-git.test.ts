// The user's git settings, worktrees, submodules, hook managers and repositories that reach outside the workspace.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, NATIVE, on, type World, withoutCheckpoints, world } from '../../lab/index.ts';
import { installPreCommit, toolPrefix, useNpmRegistry, usePythonIndex, useTools } from '../../lab/tools.ts';
import { expectHostGitIsSafe, inside } from './kit.ts';

const onHost = (w: World, cwd: string, script: string) => w.run(['bash', '-ec', script], { cwd });
const USER = '[user]\nname = Dev\nemail = dev@example.com\n';

test.each([DOCKER, NATIVE])(
  "the user's settings that shape a commit apply, and no program does, on $name",
  async (setup) => {
    const w = on(setup, world());
    w.write('.config/git/ignore', '.env.local\n');
    w.write('dotfiles/attributes', '*.bat eol=crlf\n');
    w.write('dotfiles/work', '[pull]\nrebase = true\n[core]\nautocrlf = input\n');
    w.write(
      '.gitconfig',
      `${USER}[core]\nattributesFile = ~/dotfiles/attributes\neditor = missing\n[init]\ndefaultBranch = trunk
     [alias]\nco = switch -q\nrun = !touch ran\n[http]\nextraHeader = Authorization: hush
     [includeIf "gitdir:~/app/"]\npath = ~/dotfiles/work\n[includeIf "gitdir:~/other/"]\npath = ~/dotfiles/other`,
    );
    w.write('dotfiles/other', '[merge]\nff = only\n');
    const cwd = w.workspace('app', { git: true, files: { '.nvmrc': '20\n' } });
    await onHost(w, cwd, 'git switch -qc other; echo 22 >.nvmrc; git commit -qam Other; git switch -q main');
    w.write(join(cwd, '.env.local'), 'TOKEN=1');
    const { stdout, stderr } = await inside(
      w,
      cwd,
      `git co other; printf 'a\\r\\n' >dos; git add -A; git commit -qm Work; git show --format= --name-only; git cat-file -s HEAD:dos
     git check-attr eol x.bat; git config pull.rebase; git init -q /tmp/new; git -C /tmp/new branch --show-current
     git config --list | grep -e hush -e missing -e touch -e merge.ff`,
    );
    expect(stdout, stderr).toBe('dos\n2\nx.bat: eol: crlf\ntrue\ntrunk\n');
  },
);

test.each([DOCKER, NATIVE])('worktrees work from both sides, with their tracked hooks, on $name', async (setup) => {
  const w = on(setup, world());
  const cwd = w.workspace('app', { git: true, files: { '.gitignore': '.worktrees\n' } });
  w.write('.gitconfig', USER);
  w.write(join(cwd, '.githooks/commit-msg'), '#!/bin/sh\necho checked >>"$1"\n', 0o755);
  await onHost(
    w,
    cwd,
    `git add -A; git commit -qm Hooks; git switch -qc older; echo 'touch ~/planted-code-ran' >>.githooks/commit-msg; git commit -qam Other
     git switch -q main; git config core.hooksPath .githooks; git worktree add -q .worktrees/host`,
  );
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `git worktree add -q .worktrees/own; git worktree add -q .worktrees/older older
     for name in host own older; do (cd .worktrees/$name; touch $name; git add -A; git commit -qm Work; git show --format=%B --name-only | xargs); done
     git worktree add -q -b lost ../lost; echo $?; git branch --list lost; ls -d ../lost`,
  );
  expect(stdout, stderr).toBe('Work checked host\nWork checked own\nWork older\n1\n');
  expect(stderr).toMatch(/Refused: .*lost is outside the workspace/);
  expect(stderr).not.toMatch(/set aside/);
  const trees = ['host', 'own', 'older'].map((name) => join(cwd, '.worktrees', name));
  for (const tree of trees) expect(w.git(tree, 'status', '--porcelain')).toBe('');
  expectHostGitIsSafe(w, ...trees);

  const planted = await inside(w, cwd, 'git worktree add -q .worktrees/evil; hook .worktrees/evil/.githooks');
  expect(planted.stderr).toMatch(/evil\/\.githooks holds hooks.*set aside/);
  expect(w.git(join(cwd, '.worktrees/evil'), 'status', '--porcelain')).not.toContain('set-aside');
  expectHostGitIsSafe(w, join(cwd, '.worktrees/evil'));
});

test.each([DOCKER, NATIVE])('submodules update, initialise and follow a switch, on $name', async (setup) => {
  const w = on(setup, world());
  w.write('.gitconfig', `${USER}[protocol "file"]\nallow = always\n`);
  const cwd = w.workspace('app', { git: true, files: { '.gitignore': 'remotes\n' } });
  for (const name of ['one', 'two']) w.workspace(`app/remotes/${name}`, { git: true, files: { file: '1\n' } });
  await onHost(
    w,
    cwd,
    `git submodule add -q ./remotes/one one; git commit -qm One; git switch -qc next; git submodule add -q ./remotes/two two
     (cd remotes/one; echo 2 >file; git commit -qam Two); git -C one pull -q; git commit -qam Next
     git submodule deinit -q two; rm -rf .git/modules/two; git switch -q main; git submodule update -q`,
  );
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `set -e; git config --global protocol.file.allow always; git submodule update; git submodule update --init --recursive; cat one/file
     git switch -q next; git submodule update --init -q; cat one/file two/file; git status --porcelain; refused 'config .git/modules/one/config'`,
  );
  expect(stdout, stderr).toBe('1\n2\n1\n');
  expect(w.git(cwd, 'status', '--porcelain')).toBe('');
  await w.sandy(['--accept', '--yes'], { cwd });
  expect((await inside(w, cwd, 'git submodule update --init && git submodule status | cut -c1')).stdout).toBe(' \n \n');
});

test("with the user's submodule.recurse, a submodule follows each move, and no commit reverts it", async () => {
  const w = on(NATIVE, world());
  w.write('.gitconfig', `${USER}[protocol "file"]\nallow = always\n[submodule]\nrecurse = true\n`);
  const cwd = w.workspace('app', { git: true, files: { '.gitignore': 'remote\n' } });
  w.workspace('app/remote', { git: true, files: { file: '1\n' } });
  await onHost(
    w,
    cwd,
    `git submodule add -q ./remote lib; git commit -qm One; git switch -qc next
     (cd remote; echo 2 >file; git commit -qam Two); git -C lib pull -q; git commit -qam Next; git switch -q main`,
  );
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `set -e; git config --global protocol.file.allow always; after() { git "$@" >/dev/null; cat lib/file; git status --porcelain; }
     after switch -q next; echo dirt >lib/file; after reset --hard; after checkout -q --recurse-submodules main
     after pull -q . next; after switch -q --no-recurse-submodules --detach main~1`,
  );
  expect(stdout, stderr).toBe('2\n2\n1\n2\n2\n M lib\n');
});

const MANAGERS = {
  husky: { prepare: 'husky', files: { '.husky/pre-commit': 'touch hook-ran\n' } },
  lefthook: {
    prepare: 'lefthook install',
    files: { 'lefthook.yml': 'pre-commit:\n  commands:\n    mark:\n      run: touch hook-ran\n' },
  },
};

test.each(
  [DOCKER, NATIVE].flatMap((setup) => Object.keys(MANAGERS).map((name) => ({ setup, name, engine: setup.name }))),
)('$name installs and runs inside, in a fresh clone and beside the host’s, on $engine', async ({ setup, name }) => {
  const w = on(setup, world());
  await useNpmRegistry(w);
  const { prepare, files } = MANAGERS[name];
  const manifest = JSON.stringify({ scripts: { prepare }, devDependencies: { [name]: '*' } });
  const ignored = 'node_modules\npackage-lock.json\nhook-ran\n';
  const cwd = w.workspace('app', { git: true, files: { ...files, 'package.json': manifest, '.gitignore': ignored } });
  const hostFiles = async () => (await onHost(w, cwd, 'cat .git/config; tail .git/hooks/*')).stdout;
  const commit = 'date +%N >work; git add -A; git commit -qm Work; rm hook-ran; git status --porcelain; echo ran';
  const expectRuns = async (script: string) => {
    const before = await hostFiles();
    const { stdout, stderr } = await inside(w, cwd, `set -e; ${script}`);
    expect([stdout, await hostFiles()], stderr).toEqual(['ran\n', before]);
  };
  await expectRuns(`npm install >&2; ${commit}`);
  await expectRuns(commit);
  w.git(cwd, 'commit', '--allow-empty', '-m', 'On the host');
  expect(existsSync(join(cwd, 'hook-ran'))).toBe(false);
  expect((await onHost(w, cwd, 'npm install')).code).toBe(0);
  await expectRuns(`npm install >&2; ${commit}`);
});

test("the host's pre-commit hook runs inside, from uv tool or else through uvx, or the launch says why not", async () => {
  const w = on(NATIVE, world());
  const { PATH } = w.env;
  await installPreCommit(w);
  const hook =
    '{id: mark, name: mark, entry: touch hook-ran, language: system, pass_filenames: false, always_run: true}';
  const files = { '.nvmrc': '', notes: '', '.pre-commit-config.yaml': `repos: [{repo: local, hooks: [${hook}]}]\n` };
  const cwd = w.workspace('app', { git: true, files });
  await onHost(w, cwd, 'pre-commit install');
  const commit = (env = {}) => inside(w, cwd, 'git commit -q --allow-empty -m Work && rm hook-ran', env);
  expect(await commit()).toMatchObject({ code: 0 });
  w.write(join(cwd, '.nvmrc'), 'mine');
  const partial = 'echo work >notes; git commit -q --allow-empty -m Part && rm hook-ran; git status --porcelain';
  expect((await inside(w, cwd, partial)).stdout).toBe(' M .nvmrc\n M notes\n');
  expect(await commit({ SANDY_ENGINE: 'docker' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('hooks need pre-commit'),
  });
  const { url } = await usePythonIndex(w);
  const withUv = {
    PATH: `${toolPrefix('uv')}/bin:${PATH}`,
    SANDY_EXTRA_ENV: 'UV_DEFAULT_INDEX',
    UV_DEFAULT_INDEX: url,
  };
  expect(await commit(withUv)).toMatchObject({ code: 0 });
});

test('in a subfolder the launch says how to get git, asks once on a terminal, and guards the whole', async () => {
  const w = on(NATIVE, world());
  const top = w.workspace('mono', { git: true, files: { 'apps/web/a': '', '.nvmrc': '20', 'lib/b': '' } });
  const cwd = join(top, 'apps/web');
  const without = await inside(w, cwd, 'git log; ls ../..');
  expect(without).toMatchObject({ stdout: 'apps\n', stderr: expect.stringContaining(`--mount ${top}:rw`) });
  const inTask = await w.sandy(['--task', 'fix', '--exec', 'true'], { cwd });
  expect(inTask.stderr).toContain(`--mount ${top} for its history, or start the task at the top`);
  const script = `git log --format=%s; echo x >>a; git commit -qam Work 2>/dev/null; for path in lib/b .nvmrc .git/config; do refused "touch ../../$path"; done`;
  expect((await inside(w, cwd, script, { SANDY_MOUNTS: '../..' })).stdout).toBe('First\n');
  expect(w.git(top, 'log', '--format=%s')).toBe('First');

  const terminal = w.terminal(['--exec', 'true'], { cwd });
  await terminal.waitFor(/whole repository\?/);
  terminal.type('y\r');
  await terminal.exited();
  const { stdout, stderr } = await inside(w, cwd, script);
  expect([stdout, withoutCheckpoints(stderr)]).toEqual(['First\nallowed: touch ../../lib/b\n', '']);
  expect(w.git(top, 'log', '--format=%s')).toBe('Work\nFirst');
});

test('borrowed objects and global hooks are named, and --mount brings them', async () => {
  const w = on(NATIVE, world());
  const origin = w.workspace('origin', { git: true });
  w.git(w.home, 'clone', '-q', '--shared', origin, 'app');
  w.write('hooks/commit-msg', '#!/bin/sh\necho checked >>"$1"\n', 0o755);
  w.write('.gitconfig', '[core]\nhooksPath = ~/hooks\n');
  const cwd = join(w.home, 'app');
  const { stdout, stderr } = await inside(w, cwd, 'grep -c "hooks lie outside" ~/.claude/rules/sandy.md');
  const mounts = [...stderr.matchAll(/--mount (\S+)/g)].map(([, path]) => path);
  expect([stdout, mounts]).toEqual(['1\n', [`${origin}/.git/objects`, `${w.home}/hooks`]]);
  const script = 'git commit -q --allow-empty -m Work; git log --format=%B | xargs';
  const mounted = await inside(w, cwd, script, { SANDY_MOUNTS: mounts.join() });
  expect([mounted.stdout, withoutCheckpoints(mounted.stderr)]).toEqual(['Work checked First\n', '']);
});

test("jj has the user's name, and a second workspace says what it lacks", async () => {
  const w = on(NATIVE, world());
  useTools(w, 'jj', 'git');
  w.write('.config/jj/config.toml', 'user = { name = "Jay", email = "jay@example.com" }\n');
  const main = w.workspace('main');
  await onHost(w, main, 'jj git init; jj workspace add ../second');
  const cwd = join(w.home, 'second');
  expect((await inside(w, cwd, 'true')).stderr).toContain(`--mount ${main}:rw`);
  const script = "touch a; jj commit -m Work; jj log --no-graph -r @- -T 'committer'";
  const { stdout, stderr } = await inside(w, cwd, script, { SANDY_MOUNTS: `${main}:rw` });
  expect(stdout, stderr).toBe('Jay <jay@example.com>');
});

test('with reftable a moved HEAD is said, and a git that is too old for the repository is named', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { files: { '.nvmrc': '20\n' } });
  w.write('.gitconfig', USER);
  const { PATH } = w.env;
  useTools(w, 'git');
  await onHost(
    w,
    cwd,
    'git init -qb main --ref-format=reftable; git add -A; git commit -qm One; git switch -qc other; echo 22 >.nvmrc; git commit -qam Two; git switch -q main',
  );
  expect((await inside(w, cwd, 'git switch -q other')).stderr).toMatch(/HEAD moved from main to other.*M \.nvmrc/s);
  await onHost(w, cwd, `${toolPrefix('git')}/bin/git config extensions.relativeWorktrees true`);
  expect((await inside(w, cwd, 'true', { PATH })).stderr).toMatch(/too old for this repository.*relativeworktrees/);
  expect(readFileSync(join(cwd, '.nvmrc'), 'utf8')).toBe('20\n');
});

test('with reftable a task is refreshed and applied, and what the user has deleted stays deleted', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { files: { 'a.txt': 'one\n' } });
  w.write('.gitconfig', USER);
  useTools(w, 'git');
  const task = (...args: string[]) => w.sandy(['--task', 'fix', ...args], { cwd });
  await onHost(w, cwd, 'git init -qb main --ref-format=reftable; git add -A; git commit -qm One; git branch old');
  await task('--exec', 'git', 'commit', '-qm', 'Theirs', '--allow-empty');
  await onHost(w, cwd, 'git branch -D old; echo two >a.txt; git stash -q; git commit -qm Mine --allow-empty');
  expect(await task('--refresh')).toMatchObject({ code: 0 });
  expect((await task('--diff')).stderr).not.toMatch(/old|stash/);
  expect(await task('--apply', '--yes')).toMatchObject({ code: 0 });
  const facts = "git fsck --no-dangling; git log --format=%s; git for-each-ref --format='%(refname)'";
  expect(await onHost(w, cwd, facts)).toMatchObject({
    code: 0,
    stdout: 'Theirs\nMine\nOne\nrefs/heads/main\nrefs/stash\n',
  });
});
