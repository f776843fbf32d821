// Taking a checkpoint, and undoing a run.
import assert from 'node:assert/strict';
import type { Operation } from '../scene.ts';

/** Edits, adds and deletes, with a file large enough to be stored on its own. */
export const edits = (n: number) => `
  echo edit-${n} >>src/part-0/file-0.txt; mkdir -p new/${n}; echo new-${n} >new/${n}/a; rm -rf new/${n - 2}
  yes ${n} | head -c 1100000 >large.bin; chmod ${n % 2 ? 755 : 644} src/part-1/file-1.txt`;
const RUIN = `git add -A; git commit -qm Ruin; git branch -qD side; rm -rf src/part-2 large.bin shortcut
  echo junk >junk.txt; echo junk >>src/part-0/file-0.txt; sync -f .`;

export const checkpoint: Operation = async (scene) => {
  const cwd = scene.project('app');
  await scene.expectPolicy(cwd);
  const save = async () => JSON.parse((await scene.sandy(cwd, ['--save-checkpoint', '--json'])).stdout);
  return async (n) => {
    await scene.onHost(cwd, edits(n));
    const before = await scene.stateOf(cwd);
    return {
      cwd,
      args: ['--save-checkpoint', '--json'],
      async verify({ code, stdout }) {
        assert.equal(await scene.stateOf(cwd), before);
        const [checkpoint] = (code === 0 ? JSON.parse(stdout) : await save()).checkpoints;
        await scene.inside(cwd, 'rm -rf src new large.bin');
        await scene.sandy(cwd, ['--undo', '--from', String(checkpoint.id), '--yes']);
        assert.equal(await scene.stateOf(cwd), before);
        await scene.expectPolicy(cwd);
      },
    };
  };
};

export const undo: Operation = async (scene) => {
  const cwd = scene.project('app');
  scene.w.git(cwd, 'branch', 'side');
  return async (n) => {
    await scene.onHost(cwd, edits(n));
    const before = await scene.stateOf(cwd);
    await scene.inside(cwd, RUIN);
    await scene.onHost(cwd, `echo later-${n} >later.txt`);
    return {
      cwd,
      args: ['--undo', '--yes'],
      async verify({ code }) {
        // An undo that had finished is not repeated, since a second one takes it back. The plan's title tells.
        const { stdout, stderr } = await scene.sandy(cwd, ['--undo', '--dry-run']);
        const hasFinished = /Undo the undo /.test(stdout + stderr);
        assert.ok(hasFinished || code !== 0, `The undo had reported success, and now the plan is:\n${stdout}${stderr}`);
        if (!hasFinished) await scene.sandy(cwd, ['--undo', '--yes']);
        assert.equal(await scene.onHost(cwd, 'cat later.txt; rm later.txt'), `later-${n}\n`);
        assert.equal(await scene.stateOf(cwd), before);
        await scene.expectPolicy(cwd);
      },
    };
  };
};
