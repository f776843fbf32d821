// A task's life: its copy, a refresh, an apply, a branch and its removal.
import assert from 'node:assert/strict';
import type { Operation, Scene } from '../scene.ts';
import { edits } from './checkpoints.ts';

const FSCK = 'git fsck --no-dangling --no-progress 2>&1';

/** Makes a task with one commit and one untracked file, and gives the options that name it. */
async function taskWithWork(scene: Scene, cwd: string, n: number): Promise<string[]> {
  const name = ['--task', `t${n}`];
  await scene.onHost(cwd, 'git add -A; git commit -q --allow-empty -m Tidy');
  await scene.inside(
    cwd,
    `${edits(n)}; git add -A; git commit -qm task-${n}; echo ${n} >>todo.txt; sync -f .`,
    ...name,
  );
  return name;
}

const commitAsUser = (n: number) => `echo mine-${n} >>notes.txt; git add notes.txt; git commit -qm mine-${n}`;

export const task: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    await scene.onHost(cwd, edits(n));
    const before = await scene.stateOf(cwd);
    const name = ['--task', `t${n}`];
    const work = 'echo done >result.txt; sync result.txt .';
    return {
      cwd,
      args: [...name, '--exec', 'sh', '-ec', `${work}; echo worked`],
      async verify({ stdout }) {
        await scene.inside(cwd, `git fsck --no-progress; ${stdout.includes('worked') ? '' : work}`, ...name);
        await scene.sandy(cwd, [...name, '--apply', '--yes']);
        assert.equal(await scene.onHost(cwd, 'cat result.txt; rm result.txt'), 'done\n');
        assert.equal(await scene.stateOf(cwd), before);
        await scene.sandy(cwd, [...name, '--discard', '--yes']);
        await scene.expectPolicy(cwd);
      },
    };
  };
};

export const apply: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    const name = await taskWithWork(scene, cwd, n);
    await scene.onHost(cwd, commitAsUser(n));
    const todo = await scene.onHost(cwd, 'cat todo.txt 2>/dev/null || true');
    return {
      cwd,
      args: [...name, '--apply', '--yes'],
      async verify({ code }) {
        if (code !== 0) await scene.sandy(cwd, [...name, '--apply', '--yes']);
        const facts = `${FSCK}; git log -3 --format=%s; git status --porcelain | cut -c4-
          cat todo.txt new/${n}/a; tail -qn 1 notes.txt; uniq large.bin | head -1; grep -cx edit-${n} src/part-0/file-0.txt`;
        const expected = `task-${n}\nmine-${n}\nTidy\ntodo.txt\n${todo}${n}\nnew-${n}\nmine-${n}\n${n}\n1\n`;
        assert.equal(await scene.onHost(cwd, facts), expected);
        // With no terminal and no --yes, a discard is refused while anything counts as not applied.
        await scene.sandy(cwd, [...name, '--discard']);
        await scene.expectPolicy(cwd);
      },
    };
  };
};

export const refresh: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    const name = await taskWithWork(scene, cwd, n);
    await scene.onHost(cwd, commitAsUser(n));
    const args = [...name, '--refresh'];
    return {
      cwd,
      args,
      async verify({ code }) {
        if (code !== 0) await scene.sandy(cwd, args);
        const facts = `${FSCK}; git log -3 --format=%s; git status -s; tail -qn 1 notes.txt; cat todo.txt`;
        assert.equal(
          await scene.inside(cwd, facts, ...name),
          `task-${n}\nmine-${n}\nTidy\n?? todo.txt\nmine-${n}\n${n}\n`,
        );
        await scene.sandy(cwd, [...name, '--discard', '--yes']);
        await scene.expectPolicy(cwd);
      },
    };
  };
};

export const branch: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    const name = await taskWithWork(scene, cwd, n);
    const args = [...name, '--branch'];
    return {
      cwd,
      args,
      async verify({ code }) {
        if (code !== 0) await scene.sandy(cwd, args);
        // The uncommitted file arrives as a second commit.
        const facts = `${FSCK}; git rev-list --count HEAD..sandy/t${n}; git show sandy/t${n}:todo.txt; git status -s`;
        assert.equal(await scene.onHost(cwd, facts), `2\n${n}\n`);
        await scene.sandy(cwd, [...name, '--discard', '--yes']);
        await scene.expectPolicy(cwd);
      },
    };
  };
};

export const discard: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    const name = await taskWithWork(scene, cwd, n);
    const before = await scene.stateOf(cwd);
    const args = [...name, '--discard', '--yes'];
    return {
      cwd,
      args,
      async verify({ code }) {
        // A copy that is half deleted must not pass for a task that deleted those files.
        const facts = `${FSCK}; git log -1 --format=%s; git status -s`;
        const [gone, whole] = ['Tidy\n', `task-${n}\n?? todo.txt\n`];
        const found = await scene.inside(cwd, facts, ...name);
        assert.ok((code === 0 ? [gone] : [gone, whole]).includes(found), found);
        await scene.sandy(cwd, args);
        assert.equal(await scene.stateOf(cwd), before);
        await scene.expectPolicy(cwd);
      },
    };
  };
};
