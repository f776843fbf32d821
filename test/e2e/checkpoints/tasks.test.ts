// Tasks in real sandboxes. test/integration/checkpoints has the rules of an apply.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { picture, REPOSITORY, shellIn } from '../../integration/checkpoints/kit.ts';
import { DOCKER, leftovers, liveSandbox, NATIVE, on, USER_SETUPS, until, type World, world } from '../../lab/index.ts';

function project(w: World, script = REPOSITORY) {
  const cwd = w.workspace('app');
  w.write('.gitconfig', '[user]\nname = Agent\nemail = agent@example.com\n[safe]\ndirectory = *\n');
  const sh = shellIn(w, cwd, 'user');
  sh(script);
  const sandy = (...args: string[]) => w.sandy(args, { cwd });
  const inTask = (work: string, task = 'fix') => sandy('--task', task, '--exec', 'bash', '-ec', work);
  return { cwd, sh, sandy, inTask };
}

test.each([NATIVE, DOCKER])(
  'three agents work on one repository at once on $name, and all three results are applied',
  { timeout: 240_000 },
  async (setup) => {
    const w = on(setup, world());
    const { cwd, sh, sandy } = project(w);
    const lines = { claude: 2, codex: 15, gemini: 28 };
    // No agent gets its command until all three have asked for one.
    const asking = new Set<string>();
    await w.model(async ({ input, afterTool }) => {
      const [, agent, line] = /work as (\w+) on line (\d+)/.exec(input) ?? [];
      if (afterTool || !agent) return { text: 'Done.' };
      asking.add(agent);
      await until(() => asking.size === 3, { timeoutMs: 150_000 });
      return { shell: `sed -i ${line}s/.*/${agent}/ list.txt && git commit -qam "By ${agent}" && touch ${agent}.txt` };
    });
    const before = picture(cwd, { withGit: true });
    const runs = Object.entries(lines).map(([agent, line]) =>
      sandy('--task', agent, '--agent', agent, '-p', `work as ${agent} on line ${line}`),
    );
    for (const { code, stderr } of await Promise.all(runs))
      expect([code, stderr]).toEqual([0, expect.stringMatching(/Commits: 1 new.*--apply/s)]);
    expect(picture(cwd, { withGit: true })).toEqual(before);

    for (const agent of asking) expect(await sandy('--task', agent, '--apply', '--yes')).toMatchObject({ code: 0 });
    expect(sh('sed -n "2p;15p;28p" list.txt; git log -3 --format="%an: %s" | sort; git status -s').split('\n')).toEqual(
      [
        ...Object.keys(lines),
        ...Object.keys(lines).map((agent) => `Agent: By ${agent}`),
        ...Object.keys(lines).map((agent) => `?? ${agent}.txt`),
      ],
    );
  },
);

test.each(USER_SETUPS)(
  'nothing in the copy is read-only, and none of it reaches the workspace: $name',
  async (setup) => {
    const w = on(setup, world({ env: { SANDY_HIDE: 'secret.txt' } }));
    const { cwd, sh, sandy, inTask } = project(
      w,
      `${REPOSITORY} mkdir -p .github/workflows; echo ci >.github/workflows/ci.yml; echo s >secret.txt
    git add -A; git commit -qm Second; echo two >a.txt`,
    );
    const place = (await sandy('--exec', 'pwd')).stdout;
    const before = picture(cwd, { withGit: true });
    const work = `pwd; git status -s; test ! -e secret.txt; git config core.pager cat; echo x >.git/hooks/post-merge
    echo new >.github/workflows/ci.yml; git commit -qam Work; git gc -q`;
    expect(await inTask(work)).toMatchObject({ code: 0, stdout: `${place} M a.txt\n` });
    expect(picture(cwd, { withGit: true })).toEqual(before);

    expect((await sandy('--task', 'fix', '--apply', '--yes')).stderr).toContain('--accept-protected');
    expect((await sandy('--task', 'fix', '--apply', '--yes', '--accept-protected')).code).toBe(0);
    expect(sh('git status -s; git show --format=%s --name-status')).toBe(
      'Work\n\nM\t.github/workflows/ci.yml\nM\ta.txt',
    );
    expect(await sandy('--task', 'fix', '--discard')).toMatchObject({ code: 0, stderr: '' });
    const stored = readdirSync(join(w.sandyHome, 'sandboxes')).filter(
      (name) => !name.startsWith(identifySandbox(cwd).id),
    );
    expect([...stored, ...(await leftovers(w))]).toEqual([]);
  },
);

test("a task in the background goes with every command, beside the workspace's own sandbox", async () => {
  const w = on(NATIVE, world({ env: { SANDY_EGRESS_STRICT: '1' } }));
  const { cwd, sandy, inTask } = project(w);
  await w.model(() => ({ text: 'Done.' }));
  const own = await liveSandbox(w, cwd);
  expect((await sandy('--task', 'fix', '--start')).code).toBe(0);
  expect((await sandy('--list')).stdout).toMatch(/TASK\n.*background.* fix\n.*foreground.* -\n/);
  const { sandboxes } = JSON.parse((await sandy('--print-state', 'light')).stdout);
  expect(sandboxes.map(({ task, workspace_path }) => [task, workspace_path]).sort()).toEqual([
    [null, cwd],
    ['fix', cwd],
  ]);

  await inTask('echo two >a.txt; curl -s http://unlisted.example');
  expect((await sandy('--task', 'fix', '--egress')).stdout).toContain('unlisted.example');
  expect((await sandy('--egress')).stdout).not.toContain('unlisted.example');
  const serve = `http.createServer((_, r) => r.end(fs.readFileSync('a.txt'))).listen(3000, () => console.log('up'))`;
  await w.spawn(['--task', 'fix', '--exec', 'node', '-e', serve], { cwd }).waitFor(/up/);
  expect((await sandy('--task', 'fix', '--publish', '6300:3000')).code).toBe(0);
  expect((await w.run(['curl', '-s', '127.0.0.1:6300'])).stdout).toBe('two\n');
  const terminal = w.terminal(['--task', 'fix', '--attach'], { cwd });
  await terminal.waitFor(/Claude Code/);
  terminal.press('C-b');
  terminal.type('d');
  expect(await terminal.exited()).toBe(3);

  expect((await sandy('--task', 'fix', '--apply', '--yes')).code).toBe(0);
  await own.sh('git commit -qam Two');
  expect((await sandy('--task', 'fix', '--refresh')).code).toBe(0);
  expect((await inTask('git log -1 --format=%s; git status -s')).stdout).toBe('Two\n');
  expect((await sandy('--task', 'fix', '--discard')).code).toBe(1);
  expect((await sandy('--task', 'fix', '--stop')).code).toBe(0);
  expect((await own.sh('cat a.txt')).stdout).toBe('two\n');
  await own.end();
});

test('SANDY_TASK_SETUP runs inside until it has succeeded once, after SANDY_TASK_COPY', async () => {
  const w = on(NATIVE, world());
  const { cwd, inTask } = project(w, `${REPOSITORY} mkdir node_modules; echo dependency >node_modules/x`);
  const setUp = 'cat node_modules/x >>log; test $(wc -l <log) = 2 || { echo not yet; exit 3; }';
  w.write(join(cwd, '.sandy/config'), `SANDY_TASK_COPY=node_modules\nSANDY_TASK_SETUP=${setUp}\n`);
  expect(await inTask('echo ran')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/status 3:\s+not yet/),
  });
  for (const _ of [1, 2]) expect((await inTask('cat log')).stdout).toBe('dependency\ndependency\n');
  expect(readdirSync(cwd)).not.toContain('log');
});

test("a task of a linked worktree has a copy of the repository's git directory too", async () => {
  const w = on(DOCKER, world());
  const { cwd: main, sh } = project(w, `${REPOSITORY} git worktree add -q ../side`);
  const cwd = join(w.home, 'side');
  const before = picture(main, { withGit: true });
  const work = ['--exec', 'sh', '-ec', 'echo two >a.txt; git commit -qam Two'];
  expect(await w.sandy(['--task', 'fix', ...work], { cwd })).toMatchObject({ code: 0 });
  expect(picture(main, { withGit: true })).toEqual(before);
  expect((await w.sandy(['--task', 'fix', '--apply', '--yes'], { cwd })).code).toBe(0);
  expect(sh('git log -1 --format=%s side; git log -1 --format=%s main; git -C ../side status -s')).toBe('Two\nFirst');
});

test.each([NATIVE, DOCKER])(
  'a worktree that would end with the sandbox is refused in a task on $name',
  async (setup) => {
    const { inTask } = project(on(setup, world()));
    expect(await inTask('git worktree add ../side')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('would be lost when the sandbox ends'),
    });
    expect((await inTask('git worktree add -q .worktrees/kept; echo work >.worktrees/kept/new')).code).toBe(0);
    const { stdout } = await inTask("git branch --format='%(refname:short)'; cat .worktrees/kept/new");
    expect(stdout).toBe('kept\nmain\nwork\n');
  },
);

test('a discard that is killed halfway leaves no copy whose missing files an apply would delete', async () => {
  const w = on(NATIVE, world());
  const { cwd, sh, sandy, inTask } = project(w, `${REPOSITORY}\ntouch part-1 part-2 part-3`);
  await inTask('true');
  const before = picture(cwd);
  const killer = w.write(
    'killer.cjs',
    `const fs = require('node:fs'), { unlinkSync } = fs;
    fs.unlinkSync = (path) => { unlinkSync(path); if (/part-\\d$/.test(path)) process.kill(process.pid, 'SIGKILL'); };`,
  );
  const env = { NODE_OPTIONS: `--require ${killer}` };
  expect((await w.sandy(['--task', 'fix', '--discard', '--yes'], { cwd, env })).code).toBe(137);

  expect(await sandy('--task', 'fix', '--apply', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no copy'),
  });
  expect(picture(cwd)).toEqual(before);
  expect((await inTask('ls part-*; touch part-4')).stdout).toBe('part-1\npart-2\npart-3\n');
  expect((await sandy('--task', 'fix', '--apply', '--yes')).code).toBe(0);
  expect(sh('ls part-* | wc -l').trim()).toBe('4');
});
