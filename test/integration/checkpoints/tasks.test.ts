import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { discardTask } from '../../../src/api/checkpoints/tasks.ts';
import { Overview } from '../../../src/api/overview.ts';
import { createContext } from '../../../src/host/context.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { sandboxDir } from '../../../src/store/layout.ts';
import { until } from '../../lab/index.ts';
import { GIT_STATE, picture, project, REPOSITORY } from './kit.ts';

const LOG = "git fsck --no-dangling --no-progress; git log --format='%an %s'; git status --porcelain -uall";
const OK = { code: 0, stderr: '' };

test('commits come as commits and the rest as changes, a second apply brings only what is new, and undo takes it back', async () => {
  const p = project(`${REPOSITORY} echo mine >mine.txt`);
  const task = await p.task();
  expect(task.picture()).toEqual(p.picture());
  task.sh('echo two >a.txt; git commit -qam Two; echo staged >b.txt; git add b.txt; echo loose >c.txt');
  expect((await task.sandy('--diff', '--stat')).stdout).toContain('3 files changed');

  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect([p.picture(), p.sh(GIT_STATE)]).toEqual([task.picture(), task.sh(GIT_STATE)]);
  expect((await task.sandy('--apply', '--yes')).stdout).toBe('Nothing new to apply.\n');
  p.sh('rm c.txt');
  task.sh('git commit -qm Three');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh(LOG)).toBe('agent Three\nagent Two\nuser First\n?? mine.txt');

  expect(await p.sandy('--undo', '--yes')).toMatchObject(OK);
  expect(p.sh(LOG)).toBe('agent Two\nuser First\nA  b.txt\n?? mine.txt');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh('git log -1 --format=%s')).toBe('Three');
});

test('it merges with what the user has committed, staged, edited and renamed meanwhile', async () => {
  const p = project();
  const task = await p.task();
  task.sh(`sed -i 2s/.*/agent/ list.txt; git commit -qam $'Agent\\n\\nWith a body' --date 2020-01-02T03:04:05Z
    git switch -qc topic; echo t >t; git add t; git commit -qm Topic; git switch -q main; git merge -q --no-ff -m Merge topic
    git tag v2; git mv a.txt b.txt; echo more >>src/main.c`);
  p.sh(`sed -i 10s/.*/committed/ list.txt; git commit -qam User; sed -i 18s/.*/staged/ list.txt; git add list.txt
    sed -i 26s/.*/edited/ list.txt; echo user >>a.txt; mv src/main.c src/app.c`);

  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh("git log --first-parent --format='%an %s'; git log -1 --format='%aI %b' HEAD~")).toMatch(
    /^agent Merge\nagent Agent\nuser User\nuser First\n2020-01-02T03:04:05.* With a body$/,
  );
  const words = (command: string) => p.sh(`${command} | grep '[a-z]' | xargs`);
  expect(words('git show HEAD:list.txt')).toBe('agent committed');
  expect(words('git show :list.txt')).toBe('agent committed staged');
  expect(words('cat list.txt b.txt src/*')).toBe('agent committed staged edited one user code more');
  expect(p.sh('git fsck --no-dangling --no-progress; git tag; git branch')).toBe('v2\n* main\n  topic');
});

const RENAME = 'git mv list.txt moved.txt';
const EDIT = 'sed -i 2s/.*/edited/ list.txt; git add list.txt';
const COMMIT = 'git commit -qm Work';

test.for(
  ['--apply', '--refresh'].flatMap((command) => [
    [command, 'a committed rename', 'a committed edit', `${RENAME}; ${COMMIT}`, `${EDIT}; ${COMMIT}`, ''],
    [command, 'a committed edit', 'a committed rename', `${EDIT}; ${COMMIT}`, `${RENAME}; ${COMMIT}`, ''],
    [command, 'a committed rename', 'a staged edit', `${RENAME}; ${COMMIT}`, EDIT, 'M  moved.txt'],
    [command, 'a committed edit', 'a staged rename', `${EDIT}; ${COMMIT}`, RENAME, 'R  list.txt -> moved.txt'],
    [command, 'a staged rename', 'a committed edit', RENAME, `${EDIT}; ${COMMIT}`, 'R  list.txt -> moved.txt'],
    [command, 'a staged edit', 'a committed rename', EDIT, `${RENAME}; ${COMMIT}`, 'M  moved.txt'],
  ]),
)('when %s brings %s to %s, the index keeps the edit', async ([command, , , sent, own, status]) => {
  const p = project();
  const task = await p.task();
  const [sender, receiver] = command === '--apply' ? [task, p] : [p, task];
  sender.sh(sent);
  receiver.sh(own);

  expect(await task.sandy(command, '--yes')).toMatchObject(OK);
  expect(receiver.sh('git show :moved.txt')).toContain('edited');
  expect(receiver.sh('git fsck --no-dangling --no-progress; git status --porcelain')).toBe(status);
});

/** Does `sent` on the side that `command` reads and `own` on the other, and runs it. */
async function meet(command: string, { start = '', sent, own }: { start?: string; sent: string; own: string }) {
  const p = project(`${REPOSITORY} ${start}`);
  const task = await p.task();
  const [sender, receiver] = command === '--apply' ? [task, p] : [p, task];
  sender.sh(sent);
  receiver.sh(own);
  const before = receiver.picture();
  return { receiver, before, result: await task.sandy(command, '--yes') };
}

describe.for(['--apply', '--refresh'])('%s', (command) => {
  const OTHER_EDIT = 'sed -i 20s/.*/other/ list.txt; git add list.txt';
  const STAGED_WORDS = "git fsck --no-dangling --no-progress; git grep --cached '[a-z]' -- list.txt moved.txt | xargs";

  test.for([
    ['a rename and a deletion', RENAME, 'rm list.txt', 'was renamed on one side and deleted on the other'],
    ['a deletion and a rename', 'rm list.txt', RENAME, 'was renamed on one side and deleted on the other'],
    ['two renames', RENAME, 'mv list.txt other.txt', 'was renamed differently on each side'],
  ])('sees a conflict in %s of one file', async ([, sent, own, reason]) => {
    const { receiver, before, result } = await meet(command, { sent, own });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(`list.txt ${reason}`) });
    expect(receiver.picture()).toEqual(before);
  });

  test.for([
    ['the receiver has stashed', OTHER_EDIT, 'git stash -q', 'list.txt:other'],
    ['the sender has stashed', 'git stash -q', OTHER_EDIT, 'list.txt:other'],
    [
      'one has unstaged and the other committed',
      'git reset -q',
      `${OTHER_EDIT}; ${COMMIT}`,
      'list.txt:edited list.txt:other',
    ],
  ])('gets the index right where both had an edit staged, which %s', async ([, sent, own, words]) => {
    const { receiver, result } = await meet(command, { start: EDIT, sent, own });
    expect(result).toMatchObject(OK);
    expect(receiver.sh(`${STAGED_WORDS}; git diff`)).toBe(words);
  });

  test('merges the edits of a file that both sides have given the same new name', async () => {
    const sent = `${EDIT}; git mv list.txt moved.txt`;
    const { receiver, result } = await meet(command, { sent, own: `${OTHER_EDIT}; git mv list.txt moved.txt` });
    expect(result).toMatchObject(OK);
    expect(receiver.sh(`${STAGED_WORDS}; git diff`)).toBe('moved.txt:edited moved.txt:other');
  });

  test.for([
    [
      'src/new.c was committed on one side, in a directory that the other has renamed',
      'git mv src lib',
      'echo new >src/new.c',
    ],
    ['docs is a directory on one side and a file on the other', 'mkdir docs; echo a >docs/a', 'echo file >docs'],
    ['list.txt was renamed differently on each side', RENAME, 'git mv list.txt other.txt'],
    ['list.txt was renamed on one side and deleted on the other', RENAME, 'git rm -q list.txt'],
  ])('says of colliding commits only that %s', async ([reason, ...work]) => {
    const [sent, own] = work.map((it) => `${it}; git add -A; ${COMMIT}`);
    const { result } = await meet(command, { sent, own });
    expect([
      result.code,
      result.stderr
        .split('\n')
        .slice(1, -2)
        .map((it) => it.trim()),
    ]).toEqual([1, [reason]]);
  });

  test('leaves a staged new file where it is when the other side commits a rename of its directory', async () => {
    const own = 'echo new >src/new.c; git add src';
    const { receiver, result } = await meet(command, { sent: `git mv src lib; ${COMMIT}`, own });
    expect([result.code, receiver.sh('git status --porcelain')]).toEqual([0, 'A  src/new.c']);
  });

  test('stages a rename that follows a committed one', async () => {
    const sent = `git mv list.txt first.txt; ${COMMIT}; git mv first.txt moved.txt`;
    const { receiver } = await meet(command, { sent, own: EDIT });
    expect(receiver.sh('git ls-files | xargs; git diff')).toBe('.gitignore a.txt moved.txt src/main.c');
  });

  test.for([
    ['unstaged', 'git reset -q', 'R  list.txt -> moved.txt'],
    ['committed', COMMIT, 'R  first.txt -> moved.txt'],
  ])('stages both halves of a second rename when the receiver has %s the first', async ([, own, status]) => {
    const start = 'git mv list.txt first.txt';
    const { receiver } = await meet(command, { start, sent: 'git mv first.txt moved.txt', own });
    expect(receiver.sh('git status --porcelain')).toBe(status);
  });

  test('moves a staged edit along when a file that both had staged is committed under another name', async () => {
    const { receiver } = await meet(command, {
      start: 'seq 50 90 >new.txt; git add new.txt',
      sent: `git mv new.txt moved.txt; ${COMMIT}`,
      own: 'echo more >>new.txt; git add new.txt',
    });
    expect(receiver.sh('git status --porcelain')).toBe('M  moved.txt');
  });

  test.for([
    ['a commit that edits the file', 'true', `${EDIT}; ${COMMIT}`, `git mv list.txt first.txt; ${COMMIT}`],
    ['a commit of the first rename', 'git mv list.txt first.txt', COMMIT, 'true'],
  ])('keeps a second rename staged, under one name, through %s', async ([, start, sent, first]) => {
    const { receiver } = await meet(command, { start, sent, own: `${first}; git mv first.txt moved.txt` });
    expect(receiver.sh('git status --porcelain')).toBe('R  first.txt -> moved.txt');
  });

  test.for([
    ['renamed', 'git mv new.txt moved.txt', 'R  new.txt -> moved.txt'],
    ['untracked', 'git rm -q --cached new.txt', 'D  new.txt\n?? new.txt'],
  ])('leaves a file %s that both had staged and the receiver has committed', async ([, then, status]) => {
    const start = 'seq 50 90 >new.txt; git add new.txt';
    const { receiver } = await meet(command, { start, sent: 'git tag v1', own: `${COMMIT}; ${then}` });
    expect(receiver.sh('git status --porcelain')).toBe(status);
  });

  test('leaves a change unstaged only in the file where it collides', async () => {
    const { receiver } = await meet(command, {
      sent: `${OTHER_EDIT}; echo two >a.txt; git add a.txt`,
      own: `${EDIT}; echo mine >a.txt; git add a.txt; echo one >a.txt`,
    });
    expect(receiver.sh(`${STAGED_WORDS}; git show :a.txt; cat a.txt`)).toBe(
      'list.txt:edited list.txt:other\nmine\ntwo',
    );
  });

  test('stages no empty file for one that is only intended to be added', async () => {
    const { receiver } = await meet(command, { sent: `${EDIT}; ${COMMIT}; echo new >n; git add -N n`, own: 'true' });
    expect(receiver.sh('git status --porcelain')).toBe('?? n');
  });

  test('leaves no missing tree in the cache of an index that it has only read', async () => {
    const { receiver } = await meet(command, { start: EDIT, sent: COMMIT, own: OTHER_EDIT });
    expect(receiver.sh(STAGED_WORDS)).toBe('list.txt:edited list.txt:other');
  });
});

test("an edit that only the task's index has is merged with the user's commit, or else is a conflict", async () => {
  const p = project();
  const task = await p.task();
  task.sh(`${EDIT}; git show HEAD:list.txt >list.txt`);
  p.sh('sed -i 2s/.*/user/ list.txt; git commit -qam User');
  expect((await task.sandy('--apply', '--yes')).stderr).toContain('list.txt has staged changes that collide');

  p.sh('git reset -q --hard HEAD~; sed -i 20s/.*/user/ list.txt; git commit -qam User');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh("git show :list.txt | grep '[a-z]' | xargs; git fsck --no-dangling --no-progress")).toBe('edited user');
});

test("a refresh does not pass over a version that only the user's index has", async () => {
  const p = project(`${REPOSITORY} echo two >>a.txt`);
  const task = await p.task();
  task.sh('git commit -qam Task');
  p.sh('echo good >>a.txt; git add a.txt; sed -i s/good/try/ a.txt');
  for (const command of ['--refresh', '--apply'])
    expect((await task.sandy(command, '--yes')).stderr).toContain('a.txt has staged changes that collide');
  expect(p.sh('git show :a.txt')).toContain('good');

  p.sh('git reset -q');
  for (const command of ['--refresh', '--apply']) expect(await task.sandy(command, '--yes')).toMatchObject(OK);
});

test("the plan says when an apply replaces a version that only the user's index has", async () => {
  const p = project(`${REPOSITORY} echo good >a.txt; git add a.txt; echo try >a.txt; ${EDIT}; echo more >>list.txt`);
  const task = await p.task();
  task.sh('git commit -qam Task');
  const { stdout } = await task.sandy('--apply', '--yes');
  expect(stdout.match(/(?<=your staged version of )[^,]+/g)).toEqual(['a.txt']);
  await p.sandy('--undo', '--yes');
  expect(p.sh('git show :a.txt')).toBe('good');
});

test('a git that cannot merge trees stages whole files, and refuses to combine commits', async () => {
  const p = project();
  const old = `#!/bin/sh\ncase " $* " in *" merge-tree "*) exit 129;; esac\nexec ${p.sh('command -v git')} "$@"\n`;
  p.w.env.PATH = `${dirname(p.w.write(join(p.w.root, 'old/git'), old, 0o755))}:${p.w.env.PATH}`;
  const task = await p.task();
  task.sh(`echo two >a.txt; git commit -qam Task; ${EDIT}; echo new >b.txt; git add b.txt`);
  p.sh('sed -i 20s/.*/user/ list.txt; git add list.txt');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh("git status --porcelain; git show :list.txt | grep '[a-z]'")).toBe('A  b.txt\nMM list.txt\nuser');

  task.sh('echo three >a.txt; git commit -qm Again a.txt');
  p.sh('echo more >>src/main.c; git commit -qm User src');
  const before = p.sh(GIT_STATE);
  expect(await task.sandy('--apply', '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining('git 2.38') });
  expect(p.sh(GIT_STATE)).toBe(before);
});

test.for([
  ['nothing', undefined, 'To bring it home'],
  ['a part', ['a.txt'], 'To bring it home'],
  ['all', [], 'Nothing is left to apply.'],
])('after %s of a task was applied while it ran, its end gives the right advice', async ([, paths, advice]) => {
  const p = project();
  const task = await p.task();
  await p.run(async () => {
    task.sh('echo two >a.txt; echo new >b.txt');
    if (paths) expect(await task.sandy('--apply', ...paths, '--yes')).toMatchObject(OK);
    task.sh('git status');
  }, 'fix');
  expect(p.said.at(-1).split('\n').at(-1)).toContain(advice);
});

test("the plan names the user's uncommitted work that the task has wiped, and nothing else", async () => {
  const p = project(
    `${REPOSITORY} echo mine >>a.txt; echo notes >notes; seq 40 70 >draft; echo log | tee log >.git/info/exclude`,
  );
  const task = await p.task();
  task.sh('mv draft kept; git checkout -q .; rm notes log src/main.c; echo more >>list.txt; chmod +x .gitignore');
  expect((await task.sandy('--apply', '--dry-run')).stdout).toMatch(/drops uncommitted work.*: a.txt, notes\n/);
  task.sh('echo mine >>a.txt; echo notes >notes');
  expect((await task.sandy('--apply', '--dry-run')).stdout).not.toContain('drops');
});

test('three tasks from one start are all applied', async () => {
  const p = project();
  const tasks = [await p.task('one'), await p.task('two'), await p.task('three')];
  for (const [index, task] of tasks.entries())
    task.sh(`sed -i ${index * 10 + 2}s/.*/task/ list.txt; git commit -qam Task${index}`);
  for (const task of tasks) expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh(`${LOG}; grep -c task list.txt`)).toBe('agent Task2\nagent Task1\nagent Task0\nuser First\n3');
  tasks[1].sh('echo x >x; git add x; git commit -qm Again');
  expect(await tasks[1].sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh('git log --format=%s -2; git status -s')).toBe('Again\nTask2');
});

test.each([
  ['commits', 'echo agent >a.txt; git commit -qam Agent', 'echo user >a.txt; git commit -qam User'],
  ['uncommitted changes', 'echo agent >a.txt', 'echo user >a.txt'],
  ['rewritten history', 'echo agent >a.txt; git commit -qa --amend -m Other', 'true'],
])('a conflict over %s changes nothing, and --branch delivers the work', async (_name, agent, user) => {
  const p = project();
  const task = await p.task();
  task.sh(`${agent}; echo new >new.txt; rm list.txt`);
  p.sh(user);
  const [whole, files] = [picture(p.cwd, { withGit: true }), p.picture()];

  expect(await task.sandy('--apply', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('sandy --task fix --branch'),
  });
  expect(picture(p.cwd, { withGit: true })).toEqual(whole);
  expect(await task.sandy('--branch')).toMatchObject({ ...OK, stdout: expect.stringContaining('git merge sandy/fix') });
  expect(
    p.sh('git fsck --no-dangling --no-progress; git show sandy/fix:a.txt; git ls-tree --name-only sandy/fix | xargs'),
  ).toBe('agent\n.gitignore a.txt new.txt src');
  expect(p.picture()).toEqual(files);
  expect((await task.sandy('--apply', '--branch')).stdout).toBe('Nothing new to deliver.\n');
  expect(await task.sandy('--discard')).toMatchObject(OK);
});

test('paths bring only those files, and the rest comes later', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo two >a.txt; echo more >src/main.c; git commit -qam Both');
  expect(await task.sandy('--apply', '--yes', 'src')).toMatchObject(OK);
  expect(p.sh(LOG)).toBe('user First\n M src/main.c');
  expect((await task.sandy('--apply', '--yes', 'nowhere')).stderr).toContain('has no nowhere');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh(LOG)).toBe('agent Both\nuser First');
});

test("--refresh puts the task's commits on the workspace's, and an apply then fast-forwards", async () => {
  const p = project(`${REPOSITORY} mkdir node_modules; touch node_modules/a`);
  const task = await p.task();
  task.sh('sed -i 2s/.*/agent/ list.txt; git commit -qam Agent; echo loose >loose.txt');
  p.sh('sed -i 20s/.*/user/ list.txt; git commit -qam User; git branch other; echo mine >mine.txt');

  expect(await task.sandy('--refresh')).toMatchObject(OK);
  expect(task.sh(LOG)).toBe('agent Agent\nuser User\nuser First\n?? loose.txt\n?? mine.txt');
  expect((await task.sandy('--diff', '--stat')).stdout).toContain('2 files changed, +2 -1');
  expect((await task.sandy('--refresh')).stdout).toContain('nothing new');
  expect(await task.sandy('--undo', '--yes')).toMatchObject(OK);
  expect(task.sh(LOG)).toBe('agent Agent\nuser First\n?? loose.txt');
  await task.sandy('--refresh');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh(GIT_STATE)).toBe(task.sh(GIT_STATE));

  p.sh('echo user >a.txt; git commit -qam Clash');
  task.sh('echo agent >a.txt');
  const before = picture(task.path, { withGit: true });
  expect((await task.sandy('--refresh')).stderr).toContain('a.txt was changed in the same place');
  expect(picture(task.path, { withGit: true })).toEqual(before);
});

test.each([
  ['loose', ''],
  ['packed', 'git reflog expire --expire-unreachable=now --all; git gc -q --prune=now'],
])("what a refresh does not bring is not the task's work, with %s refs", async (_name, tidy) => {
  const p = project(`${REPOSITORY} git tag -am One v1; git branch moved
    git switch -qc dropped; echo x >x; git add x; git commit -qm Dropped; git switch -q main`);
  const task = await p.task();
  p.sh(`git branch -D dropped moved; git tag -d v1; echo x >a.txt; git stash -q; git config pull.rebase true
    mkdir -p .git/hooks .git/info; touch .git/hooks/pre-push; echo log >>.git/info/exclude
    git init -q nested; git -C nested commit -qm Nested --allow-empty`);
  for (const subject of ['One', 'Two']) {
    p.sh(`git commit -qm ${subject} --allow-empty; ${tidy}`);
    expect(await task.sandy('--refresh')).toMatchObject(OK);
    expect(await task.sandy('--diff', '--stat')).toMatchObject({ ...OK, stdout: '' });
  }
  expect((await task.sandy('--discard', '--dry-run')).stdout).toContain('No work would be lost');

  task.sh('git config core.pager cat; git switch -q moved; git commit -qm Moved --allow-empty; git switch -q main');
  p.sh('git commit -qm Three --allow-empty');
  await task.sandy('--refresh');
  expect((await task.sandy('--diff')).stderr).toMatch(/Commits: 1 new\n.*branch moved.*\n +In git: \.git\/config\n$/);
  expect((await task.sandy('--branch', '--dry-run')).stdout).not.toMatch(/dropped|v1/i);
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh("git for-each-ref --format='%(refname:short)' | xargs")).toBe('main moved stash');
});

test("a stash that the user has dropped is not the task's after a refresh, and one that the task made is", async () => {
  const p = project(`${REPOSITORY} echo x >a.txt; git stash -q`);
  const task = await p.task();
  p.sh('git stash drop -q; git commit -qm One --allow-empty');
  await task.sandy('--refresh');
  expect(await task.sandy('--diff')).toMatchObject({ ...OK, stdout: '' });
  task.sh('echo y >a.txt; git stash -q');
  p.sh('git commit -qm Two --allow-empty');
  await task.sandy('--refresh');
  expect((await task.sandy('--discard', '--dry-run')).stdout).toContain('the stash');
});

test("the dashboard's count leaves out a merged branch, and what another command applies", async () => {
  const p = project();
  const task = await p.task();
  await p.run(() => task.sh('echo two >a.txt; git commit -qam Two'), 'fix');
  await task.sandy('--branch');
  p.sh('git merge -q sandy/fix');
  await p.run(() => task.sh('echo n >n'), 'fix');
  const overview = new Overview(createContext(p.w.env));
  p.w.defer(() => overview.close());
  const files = () => {
    const row = overview.rows().find((it) => it.task === 'fix');
    if (row) overview.loadDetails(row);
    return row?.details?.files.map(({ path }) => path);
  };
  expect(await until(files)).toEqual(['n']);
  await task.sandy('--apply', '--yes');
  await until(() => files()?.length === 0);
});

test("the dashboard's count for an ended run leaves out later edits, applied work and what was undone", async () => {
  const p = project();
  p.w.write(
    join(sandboxDir(p.w.sandyHome, identifySandbox(p.cwd).id), 'WORKSPACE.json'),
    JSON.stringify({ workspace_path: p.cwd }),
  );
  const task = await p.task();
  await p.run('echo two >a.txt; echo new >b.txt');
  await p.sandy('--undo', 'b.txt', '--yes');
  p.sh('echo mine >mine.txt');
  task.sh('echo applied >c.txt');
  await task.sandy('--apply', '--yes');
  const overview = new Overview(createContext(p.w.env));
  p.w.defer(() => overview.close());
  const files = () => {
    const row = overview.rows().find((it) => it.task === undefined);
    if (row) overview.loadDetails(row);
    return row?.details?.files.map(({ path }) => path);
  };
  expect(await until(files)).toEqual(['a.txt']);
});

test.each([
  ['a file', 'echo x >x', '1 added'],
  ['a commit on another branch', 'git switch -qc side; git commit -qm Side --allow-empty; git switch -q main', '1 new'],
  ['a stash', 'echo x >a.txt; git stash -q', 'stash'],
  ['a large ignored file', 'truncate -s 11M .env', '.env'],
])('--discard asks first if %s would be lost', async (_name, work, said) => {
  const p = project();
  const task = await p.task();
  task.sh(work);
  expect(await task.sandy('--discard')).toMatchObject({ code: 1, stdout: expect.stringContaining(said) });
  await expect(p.library().tasks.discard({ workspace: p.cwd, task: 'fix' })).rejects.toMatchObject({
    code: 'approval_required',
  });
  expect(existsSync(task.path)).toBe(true);
  await task.sandy('--apply', '--yes');
  expect((await task.sandy('--discard')).code).toBe(['stash', '.env'].includes(said) ? 1 : 0);
  await task.sandy('--discard', '--yes');
  expect(existsSync(task.path)).toBe(false);
  expect((await task.sandy('--diff')).stderr).toContain('has no task named fix');
});

test('hidden files are not in the copy, do not look deleted, and are never replaced', async () => {
  const p = project(`${REPOSITORY} echo SECRET >.env; echo key >key.pem; git add key.pem; git commit -qm Key`);
  p.w.env.SANDY_HIDE = '.env,*.pem';
  const task = await p.task();
  p.w.env.SANDY_HIDE = undefined;
  expect(task.sh('git status --porcelain; ls -A | xargs')).toBe('.git .gitignore a.txt list.txt src');
  p.sh('echo two >a.txt; echo key >new.pem; git add -A; git commit -qm Two');
  expect(await task.sandy('--refresh')).toMatchObject(OK);
  expect(task.sh('git status --porcelain; ls -A | xargs')).toBe('.git .gitignore a.txt list.txt src');
  task.sh('echo x >x; git add -A; git commit -qm X; echo FAKE >.env');

  expect(await task.sandy('--apply', '--yes')).toMatchObject({
    ...OK,
    stdout: expect.stringContaining('stays in the task: .env'),
  });
  expect(p.sh('cat .env key.pem x; git status -s; git ls-files -t key.pem')).toBe('SECRET\nkey\nx\nH key.pem');
});

test('SANDY_TASK_COPY brings what checkpoints skip, and the copy outlives the history of the original', async () => {
  const p =
    project(`${REPOSITORY} mkdir -p node_modules/.bin src/node_modules build; echo a >node_modules/a; ln -s ../a node_modules/.bin/a
    touch src/node_modules/b build/out; truncate -s 101M data.bin`);
  const task = await p.task('fix', ['node_modules']);
  expect(p.said.join()).toContain('goes without build');
  expect(task.sh('cat node_modules/.bin/a; ls src/node_modules; stat -c "%h %s" data.bin')).toBe('a\nb\n1 105906176');
  p.sh(
    'git checkout -qf --orphan other; git commit -qm Other; git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now',
  );
  task.sh('git fsck; echo two >a.txt; git commit -qam Two; echo b >node_modules/a');

  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh(`${LOG}; cat node_modules/a`)).toBe('agent Two\nuser Other\n?? data.bin\na');
});

const SUBMODULE = `(mkdir ../lib; cd ../lib; git init -q -b main; echo lib >lib.c; git add -A; git commit -qm Lib)
  ${REPOSITORY} git submodule -q add ../lib; git commit -qm Submodule`;
const LFS = `oid=$(echo big | sha256sum | cut -c-64); folder=.git/lfs/objects/\${oid:0:2}/\${oid:2:2}; mkdir -p $folder; echo big >$folder/$oid
  printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 4\\n' $oid >big.bin; git add -A; git commit -qm LFS`;

test.each([
  [
    'binary files',
    REPOSITORY,
    'head -c 2000000 /dev/urandom >a.bin; git add -A; git commit -qm Bin; printf "\\0" >>a.bin',
  ],
  [
    'renames and modes',
    REPOSITORY,
    'git mv src lib; chmod +x a.txt; git commit -qam Move; mv list.txt lib; ln -s lib src',
  ],
  [
    'CRLF with .gitattributes',
    `${REPOSITORY} echo '*.bat text eol=crlf' >.gitattributes; printf 'a\\r\\n' >x.bat; git add -A; git commit -qm Bat`,
    "printf 'b\\r\\n' >>x.bat; git commit -qam More; printf 'c\\r\\n' >y.bat",
  ],
  ['LFS pointers', REPOSITORY, LFS, 'cat .git/lfs/objects/*/*/*'],
  [
    'a submodule',
    SUBMODULE,
    '(cd lib; echo two >lib.c; git commit -qam Two; echo x >x); git commit -qam Bump',
    `cd lib; ${GIT_STATE}`,
  ],
  [
    'odd names',
    REPOSITORY,
    `for n in $'a\\nb' $'caf\\xe9' -n ':(top)*' 'a\\b' '"é" '; do echo x >"./$n"; done; git add -A; git commit -qm Odd; echo y >$'\\xff'`,
  ],
  [
    'a shallow clone',
    `(mkdir ../origin; cd ../origin; ${REPOSITORY} git commit -qm Second --allow-empty); git clone -q --depth 1 file://$HOME/origin .`,
    'echo two >a.txt; git commit -qam Two',
  ],
  [
    'a repository with no commit',
    'git init -q -b main; echo one >a.txt',
    'git add -A; git commit -qm First; echo x >x',
  ],
  [
    'SHA-256 objects',
    REPOSITORY.replace('init', 'init --object-format=sha256'),
    'echo two >a.txt; git commit -qam Two',
  ],
  ['a detached HEAD', `${REPOSITORY} git switch -q --detach`, 'echo two >a.txt; git commit -qam Two'],
  ['a folder with no git', 'echo one >a.txt', 'git init -q -b trunk; git add -A; git commit -qm First; echo x >x'],
  [
    'a new nested repository',
    REPOSITORY,
    'mkdir lib; cd lib; git init -q; echo x >x; git add x; git commit -qm X',
    `cd lib; ${GIT_STATE}`,
  ],
])('%s: the round trip gives what the task has', async (_name, start, work, more = 'true') => {
  const p = project(start);
  const before = p.picture();
  const task = await p.task();
  task.sh(work);
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect([p.picture(), p.sh(GIT_STATE), p.sh(more)]).toEqual([task.picture(), task.sh(GIT_STATE), task.sh(more)]);
  expect(await p.sandy('--undo', '--yes')).toMatchObject(OK);
  expect(p.picture()).toEqual(before);
});

test('a worktree that the task has made stays there, and its branch comes', async () => {
  const p = project();
  const task = await p.task();
  task.sh('git worktree add -q .worktrees/side; cd .worktrees/side; echo two >a.txt; git commit -qam Side');
  // Inside, the copy lies at the workspace's path.
  task.sh(`echo "gitdir: ${p.cwd}/.git/worktrees/side" >.worktrees/side/.git`);
  expect((await task.sandy('--apply', '--yes')).stdout).toContain(
    'stays in the task: the files of the worktree .worktrees/side',
  );
  expect(p.sh('git show side:a.txt; git status -s; ls -A | xargs')).toBe('two\n.git .gitignore a.txt list.txt src');
});

test('--branch delivers the other branches too, and --discard still asks about what it could not take', async () => {
  const p = project(`${REPOSITORY} echo '*.log' >>.gitignore; git commit -qam Logs`);
  const task = await p.task();
  task.sh('git switch -qc feat; echo f >f.txt; git add f.txt; git commit -qm Feat; git switch -q main');
  expect((await task.sandy('--branch')).stdout).toContain('To take its branch feat: git merge sandy/fix-feat');
  expect(p.sh('git show sandy/fix-feat:f.txt; git branch --format="%(refname:short)"')).toBe('f\nmain\nsandy/fix-feat');
  expect((await task.sandy('--discard', '--dry-run')).stdout).toContain('No work would be lost');

  task.sh('echo x >a.txt; git stash -q; git tag v1; echo two >a.txt; git commit -qam Two; echo x >debug.log');
  expect((await task.sandy('--branch')).stdout.match(/(?<=stays in the task: ).*/g).sort()).toEqual([
    'debug.log',
    'the stash',
    'the tag v1',
  ]);
  const { code, stdout } = await task.sandy('--discard');
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/lost:\n +Files: 1 added\n +Left by .*: the stash, the tag v1\n$/),
  ]);
});

test.each([
  ['content that is only staged', 'echo precious >m; git add m; rm m', 'true', 'the staged version of m'],
  ['a delivery that the user has deleted', 'true', 'git branch -qD sandy/fix', 'Files: 1 added'],
])('after --branch, --discard asks about %s', async (_name, work, user, said) => {
  const p = project();
  const task = await p.task();
  task.sh(`${work}; echo n >n`);
  await task.sandy('--branch');
  p.sh(user);
  expect(await task.sandy('--discard')).toMatchObject({ code: 1, stdout: expect.stringContaining(said) });
});

test('a commit of work that the user has had keeps the lines that do not collide, and builds on a merged branch', async () => {
  const p = project();
  const task = await p.task();
  task.sh('sed -i "2s/.*/two/;20s/.*/twenty/" list.txt');
  await task.sandy('--apply', '--yes');
  p.sh('git stash -q; sed -i 2s/.*/hotfix/ list.txt; git commit -qam Hotfix');
  task.sh('git commit -qam Feature');
  expect((await task.sandy('--apply', '--yes')).stdout).toContain('list.txt as you once had it');
  expect(p.sh('git show HEAD:list.txt | grep "[a-z]"; git reset -q --hard')).toBe('hotfix\ntwenty');

  const next = await p.task('next');
  next.sh('echo one >u.txt');
  await next.sandy('--branch');
  p.sh('git merge -q sandy/next');
  next.sh('echo two >>u.txt; git add -A; git commit -qm More');
  expect(await next.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh('git show HEAD:u.txt; git status -s')).toBe('one\ntwo');
});

test.each([
  ['amended', 'git rm -q debug.txt; git commit -q --amend -m Clean', 'Mine\nClean\nFirst'],
  [
    'amended on a new branch',
    'git switch -qc new; git rm -q debug.txt; git commit -q --amend -m Clean',
    'Mine\nClean\nFirst',
  ],
  ['dropped', 'git reset -q --hard HEAD~', 'Mine\nFirst'],
])('--branch tells how to take a commit that the task has %s, which a merge would keep', async (_name, work, log) => {
  const p = project(`${REPOSITORY} echo d >debug.txt; echo f >feature.txt; git add -A; git commit -qm Feature`);
  const task = await p.task();
  task.sh(work);
  p.sh('echo mine >a.txt; git commit -qam Mine');
  const { stdout } = await task.sandy('--branch');
  expect(stdout).toContain('lacks commits of main. If the task rewrote them, a merge keeps');
  expect((await task.sandy('--diff', '--stat')).stdout).toContain('debug.txt');

  p.sh(`${stdout.match(/git rebase .*/)?.[0]} -q`);
  expect([p.sh('git log --format=%s main'), p.sh('git ls-files debug.txt')]).toEqual([log, '']);
});

test('--branch warns of another branch that the task has rewritten, and not of one that it has added to', async () => {
  const p = project(`${REPOSITORY} git branch old; git branch side; echo two >a.txt; git commit -qam Two`);
  const task = await p.task();
  task.sh('git switch -q side; git commit -q --amend -m Other; git switch -q old; git commit -q --allow-empty -m More');
  const { stdout } = await task.sandy('--branch');
  expect(stdout).toContain('To take it: git merge sandy/fix\n');
  expect(stdout).toMatch(/git rebase --onto sandy\/fix-side \w+ side\n/);
});

test('a refresh with nothing to bring does not claim that the task has what it has deleted', async () => {
  const task = await project().task();
  task.sh('git rm -q a.txt');
  expect(await task.sandy('--refresh')).toMatchObject({
    ...OK,
    stdout: 'The workspace has nothing new for the task.\n',
  });
});

test('a branch that the user has merged counts as applied', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo agent >a.txt; git commit -qam Agent');
  p.sh('echo user >a.txt; git commit -qam User');
  await task.sandy('--branch');
  expect((await task.sandy('--apply', '--yes')).code).toBe(1);
  p.sh('git switch -q sandy/fix');
  expect((await task.sandy('--apply', '--yes')).stderr).toContain('own delivery checked out');
  expect((await task.sandy('--diff')).stdout).toContain('+agent');
  p.sh('git switch -q main; git merge -q sandy/fix || true; echo both >a.txt; git commit -qam Merged');
  expect(await task.sandy('--diff')).toMatchObject({ ...OK, stdout: '' });
  task.sh('echo n >n; git add n; git commit -qm Next');
  expect((await task.sandy('--diff', '--stat')).stdout).toMatch(/^A .* n\n1 file changed/);

  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh('git log -2 --first-parent --format=%s; git status -s; cat a.txt n')).toBe('Next\nMerged\nboth\nn');
});

test.each(['before', 'after'])('a branch that is merged %s the next --branch counts as applied', async (when) => {
  const p = project();
  const task = await p.task();
  task.sh('echo one >n');
  await task.sandy('--branch');
  const merge = `git merge -q ${p.sh('git rev-parse sandy/fix')}`;
  if (when === 'before') p.sh(merge);
  task.sh('echo two >>n');
  expect((await task.sandy('--branch')).stdout.includes("replaces the task's last branch")).toBe(when === 'after');
  if (when === 'after') p.sh(merge);
  await p.sandy('--gc', '--yes');

  expect((await task.sandy('--diff', '--stat')).stdout).toMatch(/^M \+1 -0 +n\n1 file changed/);
  expect((await task.sandy('--discard', '--dry-run')).stdout).toContain('No work would be lost');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh('cat n')).toBe('one\ntwo');
});

test.each([
  ['uncommitted', 'true', 'true'],
  ['committed since', 'true', 'git add -A; git commit -qm Work'],
  ['amended', 'git add -A; git commit -qm Work', 'git commit -qa --amend -m Better'],
])('the next branch builds on a merged one, whose work is %s', async (_name, first, second) => {
  const p = project();
  const task = await p.task();
  task.sh(`echo one >n; echo debug >debug.txt; ${first}`);
  await task.sandy('--branch');
  p.sh('echo mine >a.txt; git commit -qam Mine; git merge -q --no-edit sandy/fix; git branch -qd sandy/fix');
  expect((await task.sandy('--branch')).stdout).toBe('Nothing new to deliver.\n');

  task.sh(`echo two >>n; rm debug.txt; ${second}`);
  expect((await task.sandy('--branch')).stdout).not.toContain('git does not know');
  expect((await task.sandy('--branch')).stdout).toBe('Nothing new to deliver.\n');
  p.sh('git merge -q --no-edit sandy/fix; git fsck --no-dangling --no-progress');
  expect(p.sh('cat a.txt n; git ls-files debug.txt')).toBe('mine\none\ntwo');
  expect((await task.sandy('--diff')).stdout).toBe('');
  expect((await task.sandy('--branch')).stdout).toBe('Nothing new to deliver.\n');
});

test("the next branch keeps the user's copied edit in a file that the task has put back", async () => {
  const p = project(`${REPOSITORY} echo mine >>a.txt`);
  const task = await p.task();
  task.sh('echo agent >>a.txt');
  await task.sandy('--branch');
  p.sh('git checkout -q a.txt; git merge -q sandy/fix');
  task.sh('sed -i /agent/d a.txt');
  await task.sandy('--branch');
  expect(p.sh('git merge -q sandy/fix; cat a.txt')).toBe('one\nmine');
});

test('what a task has removed since an apply stays unapplied when a merge of its branch misses it', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo debug >debug.txt; sed -i 10s/.*/debug/ list.txt');
  await task.sandy('--apply', '--yes');
  p.sh('git add -A; sed -i 2s/.*/user/ list.txt; git commit -qam Mine');
  task.sh('rm debug.txt; sed -i "10s/.*/10/;20s/.*/agent/" list.txt; echo two >a.txt');
  const { stdout } = await task.sandy('--branch');
  expect(stdout.match(/(?<=a version of )\S+/g)).toEqual(['debug.txt', 'list.txt']);
  expect(stdout).toContain('After the merge, finish with: sandy --task fix --apply');

  p.sh('git merge -q --no-edit sandy/fix');
  await task.sandy('--branch');
  expect((await task.sandy('--diff', '--stat')).stdout.match(/\S+\.txt/g)).toEqual(['debug.txt', 'list.txt']);
  expect(await task.sandy('--discard')).toMatchObject({ code: 1 });
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh("grep -r '[a-z]' *.txt | xargs")).toBe('a.txt:two list.txt:user list.txt:agent');
});

test.each([
  ['has not merged it', ''],
  ['has merged it', 'git switch -q main; git merge -q sandy/fix; git switch -q sandy/fix'],
])('the next branch raises no doubt when the user is on the last one, has fixed it up and %s', async (_, merge) => {
  const p = project();
  const task = await p.task();
  task.sh('echo agent >new.txt; git add -A; git commit -qm New');
  await task.sandy('--branch');
  p.sh(`git switch -q sandy/fix; echo mine >>new.txt; git commit -qam Fixup; ${merge}`);
  task.sh('echo two >a.txt; git commit -qam Two');
  const { stdout } = await task.sandy('--branch');
  expect(stdout).not.toMatch(/git does not know|After the merge/);
  p.sh('git merge -q --no-edit sandy/fix-2; git switch -q main; git merge -q --no-edit sandy/fix');
  expect((await task.sandy('--diff')).stdout).toBe('');
  expect((await task.sandy('--apply', '--yes')).stdout).toBe('Nothing new to apply.\n');
});

test('a removal that a merge would miss stays unapplied when the user is on the last branch during the next', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo debug >debug.txt');
  await task.sandy('--apply', '--yes');
  p.sh('git add -A; git commit -qm Mine');
  task.sh('rm debug.txt; echo two >a.txt; git commit -qam Two');
  await task.sandy('--branch');
  p.sh('git switch -q sandy/fix');
  task.sh('echo three >a.txt; git commit -qam Three');
  expect((await task.sandy('--branch')).stdout).toContain('a version of debug.txt');
  p.sh('git switch -q main; git merge -q --no-edit sandy/fix-2');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(existsSync(join(p.cwd, 'debug.txt'))).toBe(false);
});

test('an apply after the merge of a branch removes a line that the task took back from a file that it renamed', async () => {
  const p = project();
  const task = await p.task();
  task.sh('sed -i 10s/.*/debug/ list.txt');
  await task.sandy('--apply', '--yes');
  p.sh('git commit -qam Mine');
  task.sh('git checkout -q list.txt; git mv list.txt moved.txt');
  await task.sandy('--branch');
  p.sh('git merge -q --no-edit sandy/fix');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh('ls *.txt | xargs; sed -n 10p moved.txt')).toBe('a.txt moved.txt\n10');
});

test.for([
  ['leaves it uncommitted', 'echo two >a.txt', 'true'],
  ['commits it just before the merge', 'sed -i 20s/.*/two/ list.txt', 'git add -A; git commit -qm Mine'],
])('a branch does not hide that the task has taken back applied work, if the user %s', async ([, more, before]) => {
  const p = project();
  const task = await p.task();
  task.sh('echo debug >debug.txt; sed -i 10s/.*/debug/ list.txt');
  await task.sandy('--apply', '--yes');
  task.sh(`rm debug.txt; git checkout -q list.txt; ${more}; git commit -qam Fix`);
  expect((await task.sandy('--branch')).stdout.match(/(?<=a version of )\S+/g)).toEqual(['debug.txt', 'list.txt']);
  p.sh(`${before}; git merge -q --no-edit sandy/fix`);
  expect(await task.sandy('--discard')).toMatchObject({ code: 1 });
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh("grep -h 'debug\\|two' *.txt")).toBe('two');
});

test("--branch has no doubt about a file in which the task has only added to the user's uncommitted edit", async () => {
  const p = project(`${REPOSITORY} sed -i 2s/.*/user/ list.txt`);
  const task = await p.task();
  task.sh('sed -i 20s/.*/agent/ list.txt');
  expect((await task.sandy('--branch')).stdout).not.toContain('git does not know');
  p.sh('git commit -qam Mine; git merge -q --no-edit sandy/fix');
  expect((await task.sandy('--diff')).stdout).toBe('');
});

test('a file whose conflict the user has resolved in the merge of a branch counts as applied', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo two >a.txt');
  await task.sandy('--apply', '--yes');
  p.sh('echo mine >a.txt; git commit -qam Mine');
  task.sh('echo three >a.txt');
  expect((await task.sandy('--branch')).stdout).not.toContain('finish with');
  p.sh('git merge sandy/fix || { echo both >a.txt; git commit -qam Merge; }');
  expect((await task.sandy('--diff')).stdout).toBe('');
});

test('a branch has what the task has committed and then put back, and keeps what checkpoints skip', async () => {
  const p = project();
  const task = await p.task();
  task.sh(`mkdir node_modules; echo x >node_modules/x; echo debug >debug.txt; echo two >a.txt; git rm -q list.txt
    git add -f .; git commit -qm Work; rm debug.txt; echo one >a.txt; git show HEAD~:list.txt >list.txt`);
  expect(await task.sandy('--branch')).toMatchObject({ code: 0 });
  expect(p.sh('git diff --name-status main sandy/fix')).toBe('A\tnode_modules/x');
});

test('--branch says how to leave out a commit that the user has amended since', async () => {
  const p = project(`${REPOSITORY} echo draft >a.txt; git commit -qam Draft`);
  const task = await p.task();
  task.sh('echo n >n; git add n; git commit -qm Work');
  p.sh('echo final >a.txt; git commit -qa --amend -m Final');
  p.sh((await task.sandy('--branch')).stdout.match(/git cherry-pick .*/)[0]);
  expect(p.sh('git log --format=%s; cat a.txt')).toBe('Work\nFinal\nFirst\nfinal');

  const next = await p.task('next');
  next.sh('echo m >m');
  p.sh('git commit -qm Mine --allow-empty');
  expect((await next.sandy('--branch')).stdout).not.toContain('cherry-pick');
});

test.each([
  ['the task has amended an applied commit', 'echo m >m; git add m; git commit -q --amend -m More'],
  [
    'the work is on another branch',
    'git switch -qc side; echo m >m; git add m; git commit -qm More; git switch -q main',
  ],
])('--branch says how to leave out a commit that the user has dropped, when %s', async (_name, work) => {
  const p = project(`${REPOSITORY} echo d >debug.txt; git add -A; git commit -qm Debug`);
  const task = await p.task();
  task.sh('echo n >n; git add n; git commit -qm Work');
  p.sh('git reset -q --hard HEAD~');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  task.sh(work);
  const { stdout } = await task.sandy('--branch');
  expect(stdout).toContain('builds on earlier commits that your branch lacks');

  p.sh(stdout.match(/git cherry-pick .*/)[0]);
  expect(p.sh('git log --format=%s; git ls-files debug.txt m n')).toBe('More\nWork\nFirst\nm\nn');
});

test('a refresh warns that it outdates a branch that is not merged yet', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo n >n; git add n; git commit -qm Work');
  await task.sandy('--branch');
  p.sh('git commit -qm Mine --allow-empty');
  expect((await task.sandy('--refresh')).stdout).toMatch(/will not count as applied.* --branch\n/);
  p.sh(`${(await task.sandy('--branch')).stdout.match(/git merge .*/)?.[0]} -q`);
  expect((await task.sandy('--diff')).stdout).toBe('');
  expect((await task.sandy('--refresh')).stdout).not.toContain('will not count');
});

test.each(['--apply', '--refresh'])(
  '%s takes a commit of work that the user has had, and has improved since',
  async (command) => {
    const p = project();
    const task = await p.task();
    task.sh('echo two >a.txt');
    await task.sandy('--apply', '--yes');
    p.sh('echo polished >a.txt; git commit -qam Mine');
    task.sh('echo n >n; git add -A; git commit -qm Theirs');

    expect(await task.sandy(command, '--yes')).toMatchObject(OK);
    const { sh } = command === '--apply' ? p : task;
    expect(sh(`${LOG}; cat a.txt n`)).toBe('agent Theirs\nuser Mine\nuser First\npolished\nn');
  },
);

test('an ignored file that both have changed holds nothing up, and each keeps its own', async () => {
  const p = project(`${REPOSITORY} echo A=1 >.env`);
  const task = await p.task();
  task.sh('echo B=task >>.env; echo two >a.txt');
  p.sh('echo B=user >>.env');
  expect(await task.sandy('--apply', '--yes')).toMatchObject({
    ...OK,
    stdout: expect.stringContaining('ignored file .env'),
  });
  for (const command of ['--refresh', '--apply']) expect(await task.sandy(command, '--yes')).toMatchObject(OK);
  expect([p.sh('cat .env a.txt'), task.sh('cat .env')]).toEqual(['A=1\nB=user\ntwo', 'A=1\nB=task']);
  expect((await task.sandy('--diff')).stdout).toContain('+B=task');
  expect((await task.sandy('--apply', '--yes', '.env')).code).toBe(1);
  expect((await task.sandy('--discard')).code).toBe(1);
});

test('the diff and the plan name what only the commits hold', async () => {
  const p = project(`${REPOSITORY} echo SECRET >.env; echo debug >>list.txt`);
  const task = await p.task();
  task.sh(`echo x >gone; git add gone; git commit -qm Add; git rm -q gone
    echo two >a.txt; git add -f .env; git commit -qam Task`);
  expect((await task.sandy('--diff')).stderr).toContain('Committed or staged, with no edit: .env, list.txt');
  expect(JSON.parse((await task.sandy('--diff', '--json')).stdout).only_in_git).toEqual(['.env', 'list.txt']);
  expect((await task.sandy('--apply', '--dry-run')).stdout).toMatch(
    /only in commits.*\n {2}.env\n {2}list.txt\n {2}gone\n/,
  );
});

test('a protected path that only commits change comes with a way to read it', async () => {
  const p = project(REPOSITORY);
  const task = await p.task();
  task.sh('echo planted >.envrc; git add .envrc; git commit -qm Add; git rm -q .envrc; git commit -qm Remove');
  const { code, stderr } = await task.sandy('--apply', '--yes');
  expect([code, stderr]).toEqual([1, expect.stringContaining('--branch && git log')]);
  expect(await task.sandy('--branch')).toMatchObject({ code: 0 });
  expect(p.sh(/git log .*/.exec(stderr)?.[0] ?? 'false')).toContain('+planted');
  expect(await task.sandy('--apply', '--yes', '--accept-protected')).toMatchObject({ code: 0 });
});

test("one of the user's branches never goes into another unsaid", async () => {
  const p = project(`${REPOSITORY} git switch -qc dev; echo d >d; git add d; git commit -qm WIP; git switch -q main`);
  const task = await p.task();
  task.sh('git switch -q dev; echo two >a.txt; git commit -qam Fix');
  const before = picture(p.cwd, { withGit: true });
  expect(await task.sandy('--apply', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('your branch dev'),
  });
  expect(picture(p.cwd, { withGit: true })).toEqual(before);
  p.sh('git switch -q dev');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
  expect(p.sh(`${LOG}; git log --format=%s main`)).toBe('agent Fix\nuser WIP\nuser First\nFirst');

  const second = await p.task('second');
  second.sh('echo s >s; git add s; git commit -qm Second');
  p.sh('git switch -q main');
  expect(await second.sandy('--refresh')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('lacks commits of dev'),
  });
  expect((await second.sandy('--apply', '--dry-run')).stdout).toContain('began on dev, and its commits go to main');

  const third = await p.task('third');
  third.sh('git merge -q dev');
  expect((await third.sandy('--apply', '--dry-run')).stdout).toMatch(/add commit \w+ Fix.*\n.*add commit \w+ WIP/);
});

test('an apply waits for a git that holds the index', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo two >a.txt; git commit -qam Two');
  p.sh('touch .git/index.lock');
  expect(await task.sandy('--apply', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('index.lock'),
  });
  expect(p.sh('cat a.txt; rm .git/index.lock')).toBe('one');
  expect(await task.sandy('--apply', '--yes')).toMatchObject(OK);
});

test("a task's work is in reach after its workspace has moved, and no subdirectory makes a namesake", async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo two >a.txt');
  expect((await p.w.sandy(['--task', 'fix', '--exec', 'true'], { cwd: `${p.cwd}/src` })).stderr).toContain(
    `belongs to ${p.cwd}.`,
  );
  p.sh('mv ../app ../moved');
  const sandy = (...args: string[]) => p.w.sandy(['--task', 'fix', ...args], { cwd: `${p.w.home}/moved` });
  expect((await sandy('--apply')).stderr).toContain(`sandy --workspace ${p.cwd} --task fix --diff`);
  expect(await sandy('--workspace', p.cwd, '--diff')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('+two'),
  });
});

test('--discard asks about an ignored directory that is too large for a checkpoint, but not about a build', async () => {
  const fill = 'mkdir results; truncate -s 60M results/a results/b';
  const p = project(`${REPOSITORY} echo results/ >>.git/info/exclude; ${fill}`);
  const task = await p.task();
  task.sh('mkdir build node_modules; touch build/a node_modules/a');
  expect((await task.sandy('--discard', '--dry-run')).stdout).toMatch(/^No work would be lost, unless .* build/);

  task.sh(`${fill}; echo two >a.txt`);
  for (const command of ['--diff', '--branch', '--apply']) {
    expect((await task.sandy(command, ...(command === '--apply' ? ['--yes'] : []))).code).toBe(0);
    expect(await task.sandy('--discard')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('too large for a checkpoint: results/\n'),
    });
  }
  task.sh('rm -r results');
  expect(await task.sandy('--discard')).toMatchObject(OK);
});

test('a yes to --discard does not cover work that was done while the question was open', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo draft >new.txt');
  const discard = (meanwhile: string) =>
    discardTask(createContext({ ...p.w.env }), identifySandbox(p.cwd, 'fix'), () => task.sh(meanwhile) === '');
  await expect(discard('echo finished >>new.txt')).rejects.toMatchObject({ code: 'conflict' });
  expect(task.sh('cat new.txt')).toBe('draft\nfinished');
  expect([await discard('true'), existsSync(task.path)]).toEqual([true, false]);
});

test('after a squash merge, --discard asks about the commit, and about no file that the workspace has', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo two >a.txt; git commit -qam Two');
  await task.sandy('--branch');
  p.sh('git merge -q --squash sandy/fix; git commit -qm Squashed; git branch -qD sandy/fix');
  expect((await task.sandy('--discard', '--dry-run')).stdout).toMatch(/lost:\n +Commits: 1 new[^\n]*\n$/);
  p.sh('echo three >a.txt');
  expect((await task.sandy('--discard', '--dry-run')).stdout).toContain('Files: 1 modified');
});

test('an apply of some paths does not advise a discard', async () => {
  const task = await project().task();
  task.sh('echo two >a.txt; echo new >b.txt');
  const { stdout } = await task.sandy('--apply', 'a.txt', '--yes');
  expect([stdout.includes('--diff shows what is left'), stdout.includes('--discard')]).toEqual([true, false]);
});

test('removing a sandbox names the tasks that stay, and does not list their store as deleted', async () => {
  const p = project();
  const sandbox = sandboxDir(p.w.sandyHome, identifySandbox(p.cwd).id);
  p.w.write(join(sandbox, 'WORKSPACE.json'), JSON.stringify({ workspace_path: p.cwd }));
  const task = await p.task();
  task.sh('echo two >a.txt');
  const { stdout, stderr } = await p.sandy('--remove-sandbox', '--yes');
  expect(stderr).toMatch(/stay, with their copies and checkpoints: fix\n.*approvals and saved hosts, and lose them/);
  expect(stdout.match(/(?<=^ +)\/\S+/gm)).toEqual([sandbox]);
  expect((await task.sandy('--diff')).stdout).toContain('+two');
});

test('--logs in a workspace where only tasks have run fails, and names them', async () => {
  const p = project();
  await p.task();
  expect(await p.sandy('--logs')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Only tasks have run in .*: fix\.\n.*--task NAME/),
  });
});

test('--branch promises no apply after the merge of a task that has only dropped an applied commit', async () => {
  const p = project();
  const task = await p.task();
  task.sh('echo debug >debug.txt');
  await task.sandy('--apply', '--yes');
  task.sh('git add -A; git commit -qm Debug');
  await task.sandy('--apply', '--yes');
  task.sh('git reset -q --hard HEAD~');
  const { stdout } = await task.sandy('--branch');
  expect(stdout).not.toContain('After the merge');
  p.sh(`${stdout.match(/git rebase .*/)?.[0]} -q`);
  expect(p.sh('git log --format=%s; git ls-files debug.txt')).toBe('First');
});
