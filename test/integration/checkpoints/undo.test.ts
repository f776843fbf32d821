import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { GIT_STATE, picture, project, REPOSITORY, shellIn } from './kit.ts';

const BUSY = `${REPOSITORY}
  git tag -a v1 -m v1; git switch -qc side; echo side >side.txt; git add -A; git commit -qm Side; git switch -q main
  echo stashed >>a.txt; git stash -q; echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt
  echo KEY=1 >.env; chmod 600 .env; echo note >notes.txt; ln -s a.txt link; mkdir empty; chmod 750 src
  mkdir lib; (cd lib; git init -q; echo lib >lib.c; git add -A; git commit -qm Lib)
  head -c 3000000 /dev/urandom >photo.raw; echo odd >$'caf\\xe9\\n-"odd"'
`;

test.each([
  ['a reset and a clean', 'git reset -q --hard; git clean -qffdx'],
  [
    'lost branches',
    'git branch -qD side; git tag -d v1; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now',
  ],
  ['an emptied .git', 'find .git -mindepth 1 -delete'],
  ['an emptied workspace', 'find . -mindepth 1 -delete'],
  ['a new repository in place of the old', 'rm -rf .git; git init -q; git add a.txt; git commit -qm New'],
  ['an ignore file that hides the damage', 'echo "*" >.gitignore; rm -r notes.txt src; mkdir src; echo x >src/y'],
  ['swapped kinds', 'rm -r src a.txt link; ln -s /etc src; mkdir a.txt; echo x >a.txt/b; mkfifo link'],
])('an undo brings back all after %s, and can itself be undone', async (_name, damage) => {
  const p = project(BUSY);
  const state = () => [p.picture(), p.sh(GIT_STATE), p.sh(`cd lib; ${GIT_STATE}`)];
  const before = state();
  await p.run(damage);
  const { link: _, ...ruined } = p.picture();

  expect(await p.sandy('--undo', '--yes')).toMatchObject({ code: 0, stderr: '' });
  expect(state()).toEqual(before);
  expect(await p.sandy('--undo', '--yes')).toMatchObject({ code: 0, stderr: '' });
  expect({ ...p.picture(), link: undefined }).toEqual(ruined);
  await p.sandy('--undo', '--yes');
  expect(state()).toEqual(before);
});

test('a slow checkpoint shows its progress, and an unchanged one says nothing', async () => {
  const p = project();
  const realNow = Date.now;
  let reads = 0;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + 2000 * ++reads);
  onTestFinished(() => clock.mockRestore());
  await p.run('true');
  expect(p.said.splice(0).join('\n')).toMatch(/Taking a checkpoint: \d+ of \d+ files/);
  await p.run('true');
  expect(p.said).toEqual([]);
});

test('a checkpoint writes nothing to the project', async () => {
  const p = project(BUSY);
  const before = picture(p.cwd, { withGit: true });
  await p.run('true');
  expect(picture(p.cwd, { withGit: true })).toEqual(before);
  expect(p.said).toEqual([]);
});

test('the summary names files, commits, branches and what host tools run', async () => {
  const p = project();
  await p.run('git switch -qc fix; echo two >a.txt; git commit -qam Two; rm list.txt; echo "{}" >package.json');
  expect(p.said.join('\n')).toMatch(
    /Files: 1 added, 1 modified, 1 deleted\n {2}Commits: 1 new\n {2}Branches: HEAD main -> fix, branch fix created at \w{10}\n {2}Run by host tools: package.json/,
  );
});

test('the summary names a nested repository that came or went, and not each of its branches', async () => {
  const p = project(`${REPOSITORY} git clone -q . old`);
  await p.run('git clone -q . new; rm -rf old; git branch fix');
  expect(p.said.join('\n')).toMatch(
    /Branches: branch fix created at \w+\n {2}Repositories: new added, old deleted\nTo see/,
  );
});

test('it keeps what the user has changed, staged and committed elsewhere since', async () => {
  const p = project();
  await p.run('sed -i 2s/.*/agent/ list.txt; rm a.txt; mkdir new; echo x >new/x');
  p.sh('sed -i 28s/.*/user/ list.txt; echo mine >new/mine; echo more >>src/main.c; git add src; git branch mine');

  expect((await p.sandy('--undo', '--yes')).code).toBe(0);
  expect(p.sh('git status --porcelain -uall; git branch; sed -n "2p;28p" list.txt')).toBe(
    ' M list.txt\nM  src/main.c\n?? new/mine\n* main\n  mine\n2\nuser',
  );
});

test.each([
  ['the same line', 'echo agent >a.txt; rm list.txt', 'echo user >a.txt', 'a.txt was changed in the same place'],
  [
    'a commit on top',
    'git commit -qm Agent --allow-empty; rm list.txt',
    'git commit -qm User --allow-empty',
    'refs/heads/main',
  ],
])('it stops at a true conflict over %s, until paths or --force settle it', async (_name, agent, user, cause) => {
  const p = project();
  const start = [p.picture(), p.sh(GIT_STATE)];
  await p.run(agent);
  p.sh(user);
  const before = picture(p.cwd, { withGit: true });

  expect(await p.sandy('--undo', '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect(picture(p.cwd, { withGit: true })).toEqual(before);
  expect((await p.sandy('--undo', '--dry-run', 'list.txt')).stdout).toMatch(/:\n {2}A list.txt\n$/);
  expect((await p.sandy('--undo', '--yes', '--force')).code).toBe(0);
  expect([p.picture(), p.sh(GIT_STATE)]).toEqual(start);
});

test('it asks, and with no terminal or with --dry-run changes nothing', async () => {
  const p = project();
  await p.run('rm a.txt');
  expect(await p.sandy('--undo')).toMatchObject({ code: 1, stderr: expect.stringContaining('pass --yes') });
  expect(await p.sandy('--undo', '--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining('A a.txt') });
  const { checkpoints } = p.library();
  expect((await checkpoints.undo({ workspace: p.cwd, confirm: () => false })).outcome).toBe('declined');
  const meddle = () => p.sh('echo other >a.txt') === '';
  await expect(checkpoints.undo({ workspace: p.cwd, confirm: meddle })).rejects.toMatchObject({ code: 'conflict' });
  expect(p.sh('cat a.txt; rm a.txt')).toBe('other');
  expect((await checkpoints.undo({ workspace: p.cwd, confirm: () => true })).outcome).toBe('written');
  expect(p.sh('cat a.txt')).toBe('one');
});

test('a path is undone from a subdirectory, also when a later run left it alone', async () => {
  const p = project();
  await p.run('echo bad >src/main.c; echo good >a.txt');
  await p.run('echo later >b.txt');
  expect((await p.w.sandy(['--undo', '--yes', 'main.c'], { cwd: join(p.cwd, 'src') })).code).toBe(0);
  expect(p.sh('cat src/main.c a.txt b.txt')).toBe('code\ngood\nlater');
  expect((await p.sandy('--undo', '../x')).stderr).toContain('is not in');
  expect((await p.sandy('--undo', 'list.txt')).stderr).toContain('has changed list.txt');
});

test("--from undoes several runs, and keeps the user's work between them", async () => {
  const p = project('echo one >a.txt');
  expect((await p.sandy('--save-checkpoint')).stdout).toBe('Saved as checkpoint 1.\n');
  await p.run('echo two >a.txt');
  p.sh('echo mine >mine.txt');
  await p.run('echo three >a.txt; echo x >x');
  expect((await p.sandy('--checkpoints')).stdout).toMatch(
    /^ID .*\n1 .*saved by hand +-\n2 .*after a run +1\n3 .*before a run +1\n4 /,
  );

  expect((await p.sandy('--undo', '--from', '1', '--yes')).code).toBe(0);
  expect(p.sh('ls; cat a.txt')).toBe('a.txt\nmine.txt\none');
  expect((await p.sandy('--undo', '--from', '99')).stderr).toContain('There is no checkpoint 99');
});

test('it says what it skips, and never deletes that', async () => {
  const p = project(
    `${REPOSITORY} mkdir node_modules build dist; touch node_modules/a build/a; echo kept >dist/a; truncate -s 101M big`,
  );
  await p.run(
    'rm -r dist build; touch node_modules/b; mkdir -p pkg/node_modules; touch pkg/index.js pkg/node_modules/c',
  );
  expect(p.said[0]).toContain('Checkpoints skip big, build/, node_modules/');
  expect(p.said[1]).toContain('Not in any checkpoint: build');

  expect((await p.sandy('--undo', '--yes')).stdout).toContain('no checkpoint covers it:');
  expect(p.sh('cat dist/a; ls node_modules pkg; ls big')).toBe('kept\nnode_modules:\na\nb\n\npkg:\nnode_modules\nbig');
});

test("a linked worktree's branch comes back, and the other worktree is left alone", async () => {
  const main = project(`${REPOSITORY} git worktree add -q ../linked`);
  const p = project('echo work >work.txt; git add -A; git commit -qm Work', main.w, 'linked');
  await p.run('git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now; rm .git');
  main.sh('echo new >new.txt; git add -A; git commit -qm Meanwhile');

  expect(await p.sandy('--undo', '--yes')).toMatchObject({ code: 0, stderr: '' });
  expect(p.sh('git log --format=%s; git status -s; git fsck --no-dangling')).toBe('Work\nFirst');
  expect(main.sh('git log --format=%s; git status -s')).toBe('Meanwhile\nFirst');
});

test('--diff is a patch that git apply takes, both ways', async () => {
  const p = project(BUSY);
  p.sh('cp -a . ../twin');
  await p.run(`git mv list.txt moved.txt; chmod +x notes.txt; printf '\\0\\1' >>photo.raw; rm link .env; ln -s src link
    printf 'a\\r\\nb' >crlf.txt; echo more >>caf*; echo x >>lib/lib.c`);
  p.sh('echo later >later.txt');
  p.sh(`${process.execPath} ${join(import.meta.dirname, '../../../dist/sandy.cjs')} --diff >../patch; rm later.txt`);

  shellIn(p.w, join(p.w.home, 'twin'), 'user')('git apply ../patch');
  expect(picture(join(p.w.home, 'twin'))).toEqual(p.picture());
  expect((await p.sandy('--diff', '--stat', 'moved.txt', 'list.txt', 'crlf.txt')).stdout).toBe(
    'A +2 -0         crlf.txt\nR +0 -0         list.txt -> moved.txt\n2 files changed, +2 -0\n',
  );
  expect(JSON.parse((await p.sandy('--diff', '--json', 'crlf.txt')).stdout)).toMatchObject({
    from: 1,
    to: 2,
    files: [{ path: 'crlf.txt', status: 'added', insertions: 2 }],
    patch: expect.stringContaining('+a\r\n'),
  });
  expect((await p.sandy('--diff', '--from', '2', '--stat')).stdout).toBe('');
});

test('hidden files stay out of the store and of patches', async () => {
  const p = project(
    `${REPOSITORY} echo SECRET >.env; mkdir .sandy; echo SANDY_HIDE=.env >.sandy/config; echo SECRET >.sandy/.secrets`,
  );
  await p.run('echo two >a.txt');
  p.sh('echo SECRET2 >.env');
  expect((await p.sandy('--diff', '--from', '1')).stdout).not.toContain('SECRET');
  const stored = p.sh('git --git-dir ~/.sandy/checkpoints/*/objects.git cat-file --batch-all-objects --batch');
  expect([stored.includes('SECRET'), stored.includes('two')]).toEqual([false, true]);
});

test('the store keeps the newest under its cap, and --gc tends it', async () => {
  const p = project('echo one >a.txt');
  const size = () => Number.parseInt(p.sh('du -sm ~/.sandy/checkpoints'), 10);
  p.w.env.SANDY_CHECKPOINTS_SIZE = '12m';
  for (let run = 0; run < 9; run++)
    await p.run('head -c 1500000 /dev/urandom >large; head -c 900000 /dev/urandom >small');
  expect(size()).toBeLessThanOrEqual(13);
  const ids = async () => (await p.library().checkpoints.list({ workspace: p.cwd })).map(({ id }) => id);
  expect((await ids()).at(-1)).toBe(10);

  p.w.env.SANDY_CHECKPOINTS_SIZE = '6m';
  expect((await p.sandy('--gc', '--yes')).stdout).toMatch(/old checkpoints? of app-/);
  expect([await ids(), size() <= 6]).toEqual([[9, 10], true]);
  expect((await p.sandy('--undo', '--yes')).code).toBe(0);
  expect((await p.sandy('--remove-sandbox', '--yes')).code).toBe(0);
  expect(existsSync(join(p.w.sandyHome, 'checkpoints')) && p.sh('ls ~/.sandy/checkpoints')).toBe('');
});

test('each named path goes back by its own last run, and naming one again keeps it mended', async () => {
  const p = project();
  const start = p.picture();
  await p.run('echo bad | tee a.txt list.txt');
  await p.run('echo bad >src/main.c');
  await p.sandy('--undo', '--yes', 'a.txt');
  expect(await p.sandy('--undo', '--yes', 'list.txt', 'typo')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('changed typo.'),
  });
  expect((await p.sandy('--undo', '--yes', 'a.txt', 'list.txt', 'src')).code).toBe(0);
  expect(p.picture()).toEqual(start);
});

test("--from names the user's changes that it keeps, and with paths and --force replaces them", async () => {
  const p = project();
  await p.sandy('--save-checkpoint');
  p.sh('rm list.txt; echo mine >mine.txt');
  await p.run('echo two >a.txt');
  expect((await p.sandy('--undo', '--from', '1', '--yes')).stdout).toContain('between runs stays: list.txt, mine.txt');
  expect((await p.sandy('--undo', '--from', '1', '--yes', '--force', 'list.txt')).code).toBe(0);
  expect(p.sh('git status -s')).toBe('?? mine.txt');
});

test('the plan says that the user has switched branch since', async () => {
  const p = project();
  await p.run('echo two >a.txt');
  p.sh('git switch -qc other');
  expect((await p.sandy('--undo', '--dry-run')).stdout).toContain('switched from main to other');
});

test.each(['main', 'linked'])(
  'an undo in the %s worktree keeps what was committed in the other during the run',
  async (which) => {
    const main = project(`${REPOSITORY} git worktree add -q ../linked`);
    const linked = project('true', main.w, 'linked');
    const [own, other] = which === 'main' ? [main, linked] : [linked, main];
    await own.run(() => {
      own.sh('echo bad >a.txt; git commit -qam Bad');
      other.sh('echo new >new.txt; git add -A; git commit -qm Meanwhile');
    });

    expect((await own.sandy('--undo', '--yes')).stdout).toContain('another worktree is on it');
    const state = 'git log --format=%s; git status -s; git fsck --no-dangling';
    expect([own.sh(state), other.sh(state)]).toEqual(['First', 'Meanwhile\nFirst']);
  },
);

test("another worktree's branch that the agent has rewound comes back", async () => {
  const p = project(`${REPOSITORY} git worktree add -q ../linked; git -C ../linked commit -qm Work --allow-empty`);
  await p.run('git update-ref refs/heads/linked main');
  await p.sandy('--undo', '--yes');
  expect(p.sh('git log --format=%s linked')).toBe('Work\nFirst');
});

test('a path can be taken out of an undo, and put back', async () => {
  const p = project();
  await p.run('echo two >a.txt');
  await p.sandy('--undo', '--yes');
  for (const text of ['two', 'one']) {
    await p.sandy('--undo', '--yes', 'a.txt');
    expect(p.sh('cat a.txt')).toBe(text);
  }
});

test('a commit in a linked worktree counts once, on a branch or not', async () => {
  const p = project();
  await p.run(`git worktree add -q side; git -C side commit -q --allow-empty -m Side
    git worktree add -q --detach loose; git -C loose commit -q --allow-empty -m Loose`);
  expect(p.said.join('\n')).toContain('Commits: 2 new');
  expect((await p.sandy('--undo', '--dry-run')).stdout.match(/drop commit/g)).toHaveLength(2);
});

test('a subdirectory that is a workspace too says that it is the one with no changes', async () => {
  const p = project();
  const inner = project('true', p.w, 'app/src');
  await inner.run('true');
  await p.run('echo bad >src/main.c');
  expect(await inner.sandy('--diff')).toMatchObject({
    code: 0,
    stdout: '',
    stderr: expect.stringContaining(inner.cwd),
  });
  expect(await inner.sandy('--undo', '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining(inner.cwd) });
  expect(await p.sandy('--diff')).toMatchObject({ stdout: expect.stringContaining('+bad'), stderr: '' });
});

test('the diff of a run that has been undone says so, and how to see what is left', async () => {
  const p = project();
  await p.run('echo two >a.txt; echo new >b.txt');
  await p.sandy('--undo', 'a.txt', '--yes');
  const [, from] = /There has been an undo since .* --diff --from (\d+)/.exec((await p.sandy('--diff')).stderr);
  expect((await p.sandy('--diff', '--from', from)).stdout.match(/^\+\w+/gm)).toEqual(['+new']);
});

test("the hint after an undo does not call the user's later edits the run's", async () => {
  const p = project();
  await p.run('echo two >a.txt; echo new >b.txt');
  await p.sandy('--undo', 'a.txt', '--yes');
  p.sh('echo mine >c.txt');
  const [, from] = /For all changes since the run began: sandy --diff --from (\d+)/.exec(
    (await p.sandy('--diff')).stderr,
  );
  expect((await p.sandy('--diff', '--from', from)).stdout.match(/^\+\w+/gm)).toEqual(['+new', '+mine']);
});

test('the diff of a run that changed nothing leads to the run before it, also after an undo', async () => {
  const p = project();
  await p.run('echo two >a.txt; echo new >b.txt');
  await p.run('true');
  await p.sandy('--undo', 'a.txt', '--yes');
  const { stderr } = await p.sandy('--diff');
  expect(stderr).not.toContain('There has been an undo');
  const [, from] = /changed nothing\. For what came before it, and all changes since: sandy --diff --from (\d+)/.exec(
    stderr,
  );
  expect((await p.sandy('--diff', '--from', from)).stdout.match(/^\+\w+/gm)).toEqual(['+new']);
});

test('an apply does not hide that the last run changed nothing, or was undone', async () => {
  const p = project();
  const task = await p.task();
  await p.run('true');
  task.sh('echo applied >c.txt');
  await task.sandy('--apply', '--yes');
  const [, from] = /changed nothing.*since it ended: sandy --diff --from (\d+)/s.exec((await p.sandy('--diff')).stderr);
  expect((await p.sandy('--diff', '--from', from)).stdout).toContain('+applied');

  await p.run('echo two >a.txt');
  await p.sandy('--undo', '--yes');
  task.sh('echo more >d.txt');
  await task.sandy('--apply', '--yes');
  expect((await p.sandy('--diff')).stderr).toContain('There has been an undo since this run.');
});

test('--from refuses a path that no checkpoint has, and takes one that only a run in between had', async () => {
  const p = project();
  await p.run('echo more >>src/main.c; touch brief');
  await p.run('rm brief');
  expect(await p.sandy('--undo', '--from', '1', '--yes', 'src/main.c', 'main.c')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No checkpoint from 1 on has main.c.'),
  });
  expect(p.sh('cat src/main.c')).toBe('code\nmore');
  expect(await p.sandy('--undo', '--from', '1', '--yes', 'brief')).toMatchObject({ code: 0 });
});
