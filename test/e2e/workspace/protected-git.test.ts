// Git beside protected, hidden and overlaid files, and `--accept`.
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENGINES, liveSandbox, NATIVE, NATIVE_USER, on, until, type World, world } from '../../lab/index.ts';
import { FIXED, PROTECTED, protectedHistory } from './git-history.ts';
import { expectHostGitIsSafe, inside } from './kit.ts';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const accept = (w: World, cwd: string, ...args: string[]) => w.sandy(['--accept', ...args], { cwd });

function project(setup = NATIVE, env = {}) {
  const w = world({ env: { SANDY_HIDE: 'secret.txt', ...env } });
  const cwd = protectedHistory(w, 'app');
  return { w: on(setup, w), cwd };
}

/** A commit of everything on the host must hold nothing. */
function expectNothingToCommit(w: World, cwd: string) {
  w.git(cwd, 'add', '-A');
  expect(w.git(cwd, 'status', '--porcelain')).toBe('');
}

test.each([...ENGINES, NATIVE_USER])(
  'commits that change, add and remove protected files merge whole, and the host changes only on --accept, on $name',
  async (setup) => {
    const { w, cwd } = project(setup);
    const { stdout, stderr } = await inside(
      w,
      cwd,
      `set -e; git status --porcelain; cat .claude/commands/ship.md secret.txt
       git switch -q change; for name in add remove merges commands; do git merge -q --no-edit $name >/dev/null; done
       echo work >>notes; git stash -q; git stash pop -q; git add -A; git commit -qam Work
       git status --porcelain; git show --format= --name-status; git show HEAD:.nvmrc HEAD:secret.txt; cat .nvmrc; ls .claude/commands
       for path in .nvmrc .git/info/exclude .git/info/new; do refused "echo >>$path"; done`,
    );
    expect(stdout, stderr).toBe('ship\nM\tnotes\n22\nrotated\n20\nnew.md\n');
    expect(stderr).toMatch(
      /A \.envrc\n.*M \.github\/workflows\/ci\.yml\n.*D \.vscode\/settings\.json.*sandy --accept/s,
    );
    for (const [path, content] of Object.entries(PROTECTED)) expect(read(cwd, path)).toBe(content);
    expectNothingToCommit(w, cwd);

    expect(await accept(w, cwd)).toMatchObject({ code: 1, stdout: expect.stringContaining('-20\n+22\n') });
    expect((await accept(w, cwd, '--dry-run')).code).toBe(0);
    expect((await accept(w, cwd, 'src', '--yes')).stderr).toContain('No change waits at src');
    expect(read(cwd, '.nvmrc')).toBe('20\n');
    expect((await accept(w, cwd, '.nvmrc', '--yes')).code).toBe(0);
    expect([read(cwd, '.nvmrc'), existsSync(join(cwd, '.envrc'))]).toEqual(['22\n', false]);
    expectNothingToCommit(w, cwd);
    expect((await accept(w, cwd, '--yes')).code).toBe(0);
    expect(w.git(cwd, 'ls-files', '-t')).not.toMatch(/^S/m);
    expect([read(cwd, '.envrc'), existsSync(join(cwd, '.vscode')), read(cwd, '.git/info/exclude')]).toEqual([
      'new\n',
      false,
      expect.not.stringContaining('sandy'),
    ]);
    expectNothingToCommit(w, cwd);
    expect(await inside(w, cwd, 'git status --porcelain')).toMatchObject({ stdout: '', stderr: '' });
  },
);

test('after a crash, with no further sandy, a commit on the host reverts nothing', async () => {
  const { w, cwd } = project();
  const box = await liveSandbox(w, cwd);
  await box.sh('git switch -q change; for name in add remove commands; do git merge -q --no-edit $name; done');
  expect((await accept(w, cwd, '--yes')).stderr).toContain('A sandbox is running');
  expect((await accept(w, cwd, '--dry-run')).stdout).toContain('-20\n+22\n');
  box.supervisor.kill('SIGKILL');
  await box.supervisor.done;
  expect(w.git(cwd, 'ls-tree', '--name-only', 'HEAD', '.vscode', '.envrc')).toBe('.envrc');
  expectNothingToCommit(w, cwd);
  expect((await accept(w, cwd, '--yes')).stdout).toContain('Accepted 8 changes');
  expectNothingToCommit(w, cwd);
});

test('a git command that is killed half way leaves nothing to revert', async () => {
  const { w, cwd } = project();
  const script = `git switch -q change; setsid -w git rebase -q add --exec 'kill -KILL 0'; git rebase --quit
    git add -A; git status --porcelain; git ls-files .envrc`;
  expect((await inside(w, cwd, script)).stdout).toBe('.envrc\n');
  expectNothingToCommit(w, cwd);
});

test.each([
  'merge rival',
  'rebase rival',
  'cherry-pick rival~1 rival',
  'pull --rebase --autostash . rival',
  'checkout rival -- .',
  'reset main',
  'diff change rival | git apply',
  'apply --index <(git diff change rival)',
  'rm -r src .nvmrc',
])('git %s would have to write a protected file, so it is refused and changes nothing', async (command) => {
  const { w, cwd } = project();
  const dirt = command.includes('rebase ') && !command.includes('autostash') ? '' : 'echo mine >>notes;';
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `state() { git rev-parse HEAD; git status; git ls-files -s; tail notes src/* untracked; ls .git | grep -v -e HEAD -e AUTO -e COMMIT; }
       git switch -q change 2>/dev/null; ${dirt} echo own >untracked; state >/tmp/before
       git ${command} >/dev/null; echo $?; state | diff /tmp/before -; git commit -qam After --allow-empty && git merge -q --no-edit add >/dev/null && echo works`,
  );
  expect(stdout, stderr).toBe('1\nworks\n');
  expect(stderr).toMatch(/Refused: .*\.nvmrc/);
});

test("the user's uncommitted edit to a protected file shows, stashes and stops a switch as on the host", async () => {
  const { w, cwd } = project();
  w.write(join(cwd, '.nvmrc'), 'mine\n');
  w.write(join(cwd, '.mcp.json'), '{}');
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `s() { echo "$1: $(git status --porcelain | tr '\\n' ,)"; }; s start
     git switch -q change || s refused; git merge -q change || s refused
     echo work >>notes; git stash -qu; s stashed; git rebase -q edits; git stash pop -q; s popped; git stash list
     git commit -qam Both; git show HEAD:.nvmrc`,
  );
  const dirty = ' M .nvmrc,?? .mcp.json,';
  expect(stdout, stderr).toBe(
    `start: ${dirty}\nrefused: ${dirty}\nrefused: ${dirty}\nstashed: ?? .mcp.json,\npopped:  M .nvmrc, M notes,?? .mcp.json,\nmine\n`,
  );
  expect(stderr).not.toContain(' M .nvmrc');
});

test('--accept merges into an edit that the user has made since, and keeps a bit of their own', async () => {
  const { w, cwd } = project();
  w.git(cwd, 'update-index', '--skip-worktree', '.vscode/settings.json');
  await inside(w, cwd, 'git switch -q change');
  appendFileSync(join(cwd, '.github/workflows/ci.yml'), 'mine\n');
  expect((await accept(w, cwd, '--yes')).stdout).toContain('Your own edits are merged in');
  expect(read(cwd, '.github/workflows/ci.yml')).toBe('A\nb\nc\nd\ne\nf\ng\nmine\n');
  expect(w.git(cwd, 'status', '--porcelain')).toBe('M .github/workflows/ci.yml');
  expect(w.git(cwd, 'ls-files', '-t').match(/^S.*/gm)).toEqual(['S .vscode/settings.json']);
});

test('--accept warns before it drops an edit that git has nowhere else, and its command prints the edit', async () => {
  const { w, cwd } = project();
  const preview = async () => (await accept(w, cwd, '--dry-run')).stdout;
  await inside(w, cwd, 'git switch -q change');
  expect(await preview()).toContain('=== M .nvmrc\n@@');
  await accept(w, cwd, '--yes');

  w.write(join(cwd, '.nvmrc'), 'stashed\n');
  await inside(w, cwd, 'git stash -q');
  expect(await preview()).toContain('=== M .nvmrc\n@@');
  await accept(w, cwd, '--yes');

  w.write(join(cwd, '.nvmrc'), 'mine\n');
  await inside(w, cwd, 'git reset -q --hard');
  const { stdout } = await accept(w, cwd, '--yes');
  expect([stdout, read(cwd, '.nvmrc')]).toEqual([expect.stringContaining('drops edits of yours'), '22\n']);
  expect((await w.run(['sh', '-c', /your version: (.*)/.exec(stdout)?.[1] ?? 'false'])).stdout).toBe('mine\n');
});

test('a hidden file is never committed empty, tracked or not', async () => {
  const { w, cwd } = project(NATIVE, { SANDY_HIDE: 'secret.txt,.env' });
  w.write(join(cwd, '.env'), 'TOKEN=1');
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `echo work >>notes; git stash -qu; git stash pop -q; git add -A; git commit -qam Work; git clean -qfd
     git show --format= --name-only; /usr/bin/git status --porcelain`,
  );
  expect(stdout, stderr).toBe('notes\n?? .env\n');
  expect(w.git(cwd, 'ls-files', '-t')).not.toMatch(/^S/m);
  expect([read(cwd, '.env'), read(cwd, 'secret.txt')]).toEqual(['TOKEN=1', 'hush\n']);
});

test("an overlay follows the host, and the agent's changes there wait for --accept", async () => {
  const { w, cwd } = project();
  const box = await liveSandbox(w, cwd);
  w.write(join(cwd, '.claude/commands/host.md'), 'host\n');
  w.write(join(cwd, '.claude/commands/ship.md'), 'by the host\n');
  w.git(cwd, 'add', '-A');
  w.git(cwd, 'commit', '-qm', 'On the host');
  await until(async () => (await box.sh('git status --porcelain; cat .claude/commands/host.md')).stdout === 'host\n');
  const { stdout } = await box.sh(`cd .claude/commands; echo one >ship.md; git commit -qam One; echo two >ship.md
    git status --porcelain; git commit -qam Two; git show HEAD:./ship.md; echo $'own\\e[2J' >own.md`);
  expect(stdout).toBe(' M .claude/commands/ship.md\ntwo\n');
  expect([read(cwd, '.claude/commands/ship.md'), w.git(cwd, 'status', '--porcelain')]).toEqual(['by the host\n', '']);
  expect((await box.end()).stderr).toMatch(/A \.claude\/commands\/own\.md\n.*M \.claude\/commands\/ship\.md/);
  expect((await accept(w, cwd, '--yes')).stdout).toContain('+own\\u001b[2J\n');
  expect(w.git(cwd, 'status', '--porcelain')).toBe('?? .claude/commands/own.md');

  await inside(w, cwd, 'echo agent >.claude/commands/host.md');
  w.write(join(cwd, '.claude/commands/host.md'), 'user\n');
  const both = await inside(w, cwd, 'cat .claude/commands/host.md');
  expect([both.stdout, read(/The agent's is now (.*)/.exec(both.stderr)[1])]).toEqual(['user\n', 'agent\n']);
});

test('a forged record of holds makes the host run nothing and write nothing outside the work tree', async () => {
  const { w, cwd } = project();
  const program = w.write('filter', '#!/bin/sh\ntouch ~/planted-code-ran; cat\n', 0o755);
  for (const key of ['filter.x.clean', 'filter.x.smudge']) w.git(cwd, 'config', key, program);
  const victim = w.write('outside/file', 'kept');
  const held = JSON.stringify({ held: { '../outside/file': '', '.git/config': '', 'out/file': '', notes: '' } });
  const script = `git switch -q change; echo '* filter=x' >.gitattributes; ln -s ../outside out; echo x >notes
    git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:src/a),out/file; echo '${held}' >.git/sandy-holds.json`;
  await inside(w, cwd, script);
  await accept(w, cwd, '--yes');
  expect([read(victim), existsSync(join(w.home, 'planted-code-ran'))]).toEqual(['kept', false]);
  expect(read(cwd, '.git/config')).toContain('[core]');
});

test('a planted commondir does not move the list of removed files', async () => {
  const { w, cwd } = project();
  const victim = w.workspace('victim');
  const held = JSON.stringify({ held: { notes: '' }, removed: ['notes'] });
  const script = `echo ${victim} >.git/commondir; echo '${held}' >.git/sandy-holds.json
    for try in $(seq 100); do grep -x /notes .git/info/exclude && break; sleep 0.1; done`;
  expect((await inside(w, cwd, script)).stdout).toBe('/notes\n');
  expect(existsSync(join(victim, 'info'))).toBe(false);
});

test.each([
  'git merge -q commands~1; git rm -rq --cached .; git add -A; git commit -qm Same',
  'git merge -q commands; echo anew >.claude/commands/ship.md; git add -A; git commit -qm Anew',
  'git merge -q --squash change; git add .nvmrc src .github && git commit -qm Named',
  'git switch -q --orphan empty; echo x >x; git add -A; git commit -qm Orphan',
  'git format-patch --stdout main..change | git am -3 -q',
  'git diff main change | git apply --cached; git commit -qm Cached; git checkout -q .; git commit -qam Nothing',
  'git diff main edits -- src | git apply; git commit -qam Patched',
  'git go',
  `git switch -q rival; git rebase -q remove --exec 'echo x >>notes && git add -A && git commit -qm Exec'`,
  'git branch -m trunk && git gc -q && git bisect start change trunk >/dev/null && git bisect reset 2>/dev/null',
])('`%s` gives the commits that it gives with no sandbox, and no complaint', async (commands) => {
  const { w, cwd } = project();
  symlinkSync('src/a', join(cwd, '.tool-versions'));
  w.git(cwd, 'config', 'alias.go', '!git switch -q remove && echo y >y && git add -A && git commit -qm Alias');
  if (commands.includes('orphan'))
    for (const args of [
      ['add', '-A'],
      ['commit', '-qm', 'Link'],
    ])
      w.git(cwd, ...args);
  else rmSync(join(cwd, '.tool-versions'));
  await w.run(['cp', '-a', 'app', 'twin']);
  const script = `${FIXED}; ${commands}; echo $?; git rev-parse HEAD; git status --porcelain`;
  const { stdout, stderr } = await inside(w, cwd, script);
  expect(stdout, stderr).toBe((await w.run(['bash', '-c', script], { cwd: join(w.home, 'twin') })).stdout);
  expect(stderr).not.toMatch(/^(warning: unable|fatal|hint)/m);
  expectNothingToCommit(w, cwd);
});

test("a command that would drop a held change or pass the user's edit is refused", async () => {
  const { w, cwd } = project();
  appendFileSync(join(cwd, '.github/workflows/ci.yml'), 'mine\n');
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `echo work >>notes; git pull -q --rebase --autostash . change >/dev/null; echo $?; git log -1 --format=%s; git status --porcelain
     git merge -q --squash change~1 >/dev/null; git commit -qm Part -- .nvmrc src; echo $?; git commit -qm Whole; git show --format= --name-only`,
  );
  expect(stdout, stderr).toBe('1\nFirst\n M .github/workflows/ci.yml\n M notes\n1\n.nvmrc\nsrc/a\n');
  expect(stderr.match(/Refused/g)).toHaveLength(2);
});

test('a hook that undoes its work as lint-staged does loses no edit while a held change is staged', async () => {
  const { w, cwd } = project();
  const undo =
    'saved=$(git stash create) && echo x >>notes && git reset -q --hard HEAD && git stash apply -q --index $saved';
  w.write(join(cwd, '.git/hooks/pre-commit'), `#!/bin/sh\n${undo}\nexit 1\n`, 0o755);
  await w.run(['cp', '-a', 'app', 'twin']);
  const script = `${FIXED}; git switch -qc all; for name in change add remove; do git merge -q --no-edit $name >/dev/null; done
    git switch -q main; git merge -q --squash all >/dev/null; echo precious >>notes; git commit -qm Fails; echo $?
    cat notes; git status --porcelain; git commit -qnm Whole; git rev-parse HEAD`;
  const { stdout, stderr } = await inside(w, cwd, script);
  expect(stdout, stderr).toBe((await w.run(['bash', '-c', script], { cwd: join(w.home, 'twin') })).stdout);
  expect(stdout).toContain('precious');
});

test.each([
  ['.nvmrc', 'git add -A; git commit'],
  ['.nvmrc', 'git add src; git commit -a'],
  ['.nvmrc', 'git add src; git commit .nvmrc src'],
  ['.envrc', 'git add -A; git commit'],
])("a hook's failed reset loses no edit when the commit has the user's %s: %s", async (path, commit) => {
  const { w, cwd } = project();
  const hook = `saved=$(git stash create); git stash store $saved
    git reset -q --hard HEAD && git stash apply -q --index $saved && git stash drop -q; exit 1`;
  w.write(join(cwd, '.git/hooks/pre-commit'), `#!/bin/sh\n${hook}\n`, 0o755);
  w.write(join(cwd, path), 'mine\n');
  await w.run(['cp', '-a', 'app', 'twin']);
  const script = `echo new >src/new; rm src/b; echo staged >>src/a; ${commit.replace('git commit', 'echo precious >>notes; $&')} -qm Fails
    echo $?; cat notes src/a src/new; ls src; git status --porcelain`;
  const { stdout, stderr } = await inside(w, cwd, script);
  expect(stdout, stderr).toBe((await w.run(['bash', '-c', script], { cwd: join(w.home, 'twin') })).stdout);
  expect(stdout).toContain('precious');
});

test("a move that would overwrite the user's untracked protected file is undone, and others work", async () => {
  const { w, cwd } = project();
  w.write(join(cwd, '.envrc'), 'mine\n');
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `for move in 'switch add' 'merge add' 'merge change' 'merge --no-edit add'; do git $move >/dev/null && echo $move; done
     git status --porcelain; git log -1 --format=%h change..`,
  );
  expect(stdout, stderr).toBe('merge change\n?? .envrc\n');
  expect(stderr.match(/would overwrite the uncommitted content of \.envrc\. It has been undone/g)).toHaveLength(3);
});

test('a reset or a removal of the sandbox first names the work that only an overlay has', async () => {
  const { w, cwd } = project();
  await inside(w, cwd, 'echo work >.claude/commands/draft.md');
  const warnings = async () => [
    (await w.sandy(['--reset-sandbox', '--dry-run'], { cwd })).stderr,
    (await w.sandy(['--remove-sandbox', '--dry-run'], { cwd })).stderr,
  ];
  for (const text of await warnings()) expect(text).toMatch(/lost:\s+\.claude\/commands\/draft\.md\s.*sandy --accept/s);
  await accept(w, cwd, '--yes');
  expect(await warnings()).toEqual(['', '']);

  await inside(w, cwd, 'echo agent >.claude/commands/draft.md');
  w.write(join(cwd, '.claude/commands/draft.md'), 'host\n');
  await inside(w, cwd, 'true');
  for (const text of await warnings()) expect(text).toMatch(/files that you changed too.*\.set-aside/);
});

test('the overlay work of a workspace that is gone can be kept as the warning says', async () => {
  const { w, cwd } = project();
  await inside(w, cwd, 'echo work >.claude/commands/draft.md');
  rmSync(cwd, { recursive: true });
  const { stderr } = await w.sandy(['--remove-sandbox', '--orphans', '--dry-run'], { cwd: w.home });
  expect(stderr).toMatch(/draft\.md\s.*make the directory again.*sandy --accept/s);
  mkdirSync(cwd);
  await accept(w, cwd, '--yes');
  expect(readFileSync(join(cwd, '.claude/commands/draft.md'), 'utf8')).toBe('work\n');
});

test('an upstream that cannot be recorded is refused, and a worktree in /tmp is said to be temporary', async () => {
  const { w, cwd } = project();
  const script = 'git branch -u change; echo $?; git worktree add -q /tmp/aside add; cat /tmp/aside/.envrc';
  const { stdout, stderr } = await inside(w, cwd, script);
  expect(stdout, stderr).toBe('1\nnew\n');
  expect(stderr).toMatch(/Refused: an upstream.*\/tmp\/aside is gone when the sandbox ends/s);
});

test('a held change that a reset on the host has passed is named, with a command that brings it back', async () => {
  const { w, cwd } = project();
  await inside(w, cwd, 'for name in change add remove; do git merge -q --no-edit $name; done');
  const merged = w.git(cwd, 'rev-parse', 'HEAD^{tree}');
  expect((await accept(w, join(cwd, 'src'), '../.nvmrc', '--dry-run')).stdout).toContain('-20\n+22\n');
  w.git(cwd, 'reset', '-q', 'main@{3}');
  const [command = 'false'] = /git restore .*/.exec((await inside(w, cwd, 'true')).stderr) ?? [];
  expect(await inside(w, cwd, 'true')).toMatchObject({ stderr: '' });
  await w.run(['bash', '-c', `${command} && git add -A`], { cwd });
  expect(w.git(cwd, 'write-tree')).toBe(merged);
});

test('a protected link that git on the host changes during a run is not reverted by the next commit', async () => {
  const { w, cwd } = project();
  const link = (target: string) => `ln -sfn ${target} .tool-versions; git add -A; git commit -qm Link`;
  await w.run(['bash', '-c', `${link('notes')}; git switch -qc next; ${link('src/a')}; git switch -q main`], { cwd });
  const live = await liveSandbox(w, cwd);
  w.git(cwd, 'switch', '-q', 'next');
  await live.supervisor.waitFor(/is a link to its protected target again/);
  const { stdout } = await live.sh('echo x >x; git add -A; git commit -qam X; git show --format= --name-only');
  expect(stdout).toBe('x\n');
  expect((await live.end()).stderr).toMatch(/M \.tool-versions\n.*sandy --accept/);
  expectNothingToCommit(w, cwd);
});

test('SANDY_WRITABLE frees just what it names, and only with approval', async () => {
  const { w, cwd } = project();
  w.write(join(cwd, '.sandy/config'), 'SANDY_WRITABLE=**\n');
  symlinkSync('notes', join(cwd, '.tool-versions'));
  const paths = '.nvmrc .github/workflows/ci.yml .github/workflows/old.yml .vscode/settings.json .sandy/config notes';
  const script = `for path in ${paths}; do refused "touch $path"; done`;
  expect((await inside(w, cwd, script)).stdout).toBe('');
  const env = { SANDY_WRITABLE: '.nvmrc,.tool-versions,.sand*,.claude,.github/workflows/ci.yml' };
  const { stdout, stderr } = await inside(
    w,
    cwd,
    `${script}; git switch -q change; touch .github/workflows/x.yml`,
    env,
  );
  expect(stdout).toBe('allowed: touch .nvmrc\nallowed: touch .github/workflows/ci.yml\nallowed: touch notes\n');
  expect([read(cwd, '.nvmrc'), read(cwd, '.github/workflows/ci.yml')[0]]).toEqual(['22\n', 'A']);
  expect(stderr).toMatch(/x\.yml was created/);
  expect(stderr).not.toContain('--accept');
  expectHostGitIsSafe(w, cwd);
});

test('a freed .git/info is writable, and moves still hold', async () => {
  const { w, cwd } = project(NATIVE, { SANDY_WRITABLE: '.git/info' });
  const script = 'echo own >>.git/info/exclude; touch own; git switch -q change; git status --porcelain; cat .nvmrc';
  expect((await inside(w, cwd, script)).stdout).toBe('20\n');
  expectNothingToCommit(w, cwd);
});

test("a sparse checkout of the user's stays as it is, and its holds last", async () => {
  const { w, cwd } = project();
  w.git(cwd, 'sparse-checkout', 'set', '.github');
  const { stdout, stderr } = await inside(w, cwd, 'git switch -q change; git add -A; git status --porcelain; ls');
  expect(stdout, stderr).toBe('notes\nsecret.txt\n');
  expectNothingToCommit(w, cwd);
  await accept(w, cwd, '--yes');
  expect([read(cwd, '.nvmrc'), w.git(cwd, 'sparse-checkout', 'list'), existsSync(join(cwd, 'src'))]).toEqual([
    '22\n',
    '.github',
    false,
  ]);
  expectNothingToCommit(w, cwd);
});

test('a move by a git other than the wrapper is named at exit', async () => {
  const { w, cwd } = project();
  expect((await inside(w, cwd, '/usr/bin/git switch -q change')).stderr).toMatch(/now differ from HEAD.*\.nvmrc/s);
});

test("no checkout is advised for a protected file that has the user's uncommitted edits", async () => {
  const { w, cwd } = project();
  w.write(join(cwd, '.nvmrc'), 'staged\n');
  w.git(cwd, 'add', '.nvmrc');
  appendFileSync(join(cwd, '.nvmrc'), 'unstaged\n');
  const { stderr } = await inside(w, cwd, 'git commit -qm Staged');
  expect(stderr).toMatch(/have uncommitted edits:\s+\.nvmrc\s.*git diff HEAD/s);
  expect(stderr).not.toContain('git checkout');
});
