import { expect, test } from 'vitest';
import { createContext } from '../../../src/host/context.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { lockSandbox } from '../../../src/supervisor/lock.ts';
import { project } from './kit.ts';

const commit = (name: string) => `echo ${name} >${name}.txt; git add ${name}.txt; git commit -qm ${name}`;

/** Holds the sandbox's lock, or a command would take the run for one that has crashed. */
async function liveRun(p: ReturnType<typeof project>, work: () => Promise<void>, task?: string) {
  const lock = await lockSandbox(createContext({ ...p.w.env }), identifySandbox(p.cwd, task));
  await p.run(work, task).finally(() => lock.release());
}

/** What the summary of the last run and `--diff` say of its commits. */
async function commitLines(p: ReturnType<typeof project>) {
  const texts = [p.said.at(-1), (await p.sandy('--diff', '--stat')).stderr];
  return texts.map((text) => /Commits: (.*)/.exec(text)?.[1]);
}

test("a run's commits count though a branch that was delivered meanwhile holds them", async () => {
  const p = project();
  await liveRun(p, async () => {
    p.sh(`${commit('one')}; ${commit('two')}`);
    const task = await p.task();
    task.sh(commit('theirs'));
    await task.sandy('--branch');
  });
  expect(await commitLines(p)).toEqual(['2 new', '2 new']);
});

test("commits that were applied during a run do not count as the run's", async () => {
  const p = project();
  const task = await p.task();
  task.sh(commit('theirs'));
  await liveRun(p, async () => {
    p.sh(commit('one'));
    await task.sandy('--apply', '--yes');
    p.sh(commit('two'));
  });
  expect(await commitLines(p)).toEqual(['2 new', '2 new']);
  expect(JSON.parse((await p.sandy('--diff', '--json')).stdout).commits.map((it) => it.subject)).toEqual([
    'two',
    'one',
  ]);
});

test('an applied commit that the run drops is reported', async () => {
  const p = project();
  const task = await p.task();
  task.sh(commit('theirs'));
  await liveRun(p, async () => {
    p.sh(commit('one'));
    await task.sandy('--apply', '--yes');
    p.sh('git reset -q --hard HEAD~');
  });
  expect(await commitLines(p)).toEqual(Array(2).fill('1 new, 1 no longer on any branch'));
});

test("a task's run keeps its commits across a refresh, and gains none of the workspace's", async () => {
  const p = project();
  const task = await p.task();
  task.sh(commit('earlier'));
  p.sh(commit('mine'));
  await liveRun(
    p,
    async () => {
      task.sh(commit('one'));
      await task.sandy('--refresh');
    },
    'fix',
  );
  expect(p.said.at(-1)).toContain('Commits: 1 new\n');
});

test.each(['true', 'git commit -qam Edit'])(
  "a run's edit shows under the name that an apply gave the file (%s)",
  async (then) => {
    const p = project();
    const task = await p.task();
    task.sh('mkdir data; git mv list.txt data/numbers.txt; git commit -qm Move');
    await liveRun(p, async () => {
      p.sh(`echo 31 >>list.txt; ${then}`);
      expect((await task.sandy('--apply', '--yes')).code).toBe(0);
    });
    expect(p.said.at(-1)).toContain('Files: 1 modified\n');
    expect(p.said.at(-1)).not.toContain('list.txt');
    expect((await p.sandy('--diff', '--stat')).stdout).toMatch(/^M \+1 -0 +data\/numbers.txt\n1 file changed/);
  },
);
