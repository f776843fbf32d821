// Launching, starting, stopping and prompting.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { until } from '../../lab/until.ts';
import { type Operation, PLANT, readOrEmpty, type Scene } from '../scene.ts';

/** An agent's work, which is on the disk once it has said so. */
const work = (n: number) => `echo work-${n} >work-${n}.txt; sync work-${n}.txt .; ${PLANT}; echo worked`;

/** The agent's work is there if it said so, and an undo takes back that and nothing of the user's. */
async function expectUndoableWork(scene: Scene, cwd: string, n: number, before: string, hasWorked: boolean) {
  scene.expectSwept(cwd);
  if (hasWorked) assert.equal(readOrEmpty(join(cwd, `work-${n}.txt`)), `work-${n}\n`);
  if ((await scene.stateOf(cwd)) !== before) await scene.sandy(cwd, ['--undo', '--yes']);
  assert.equal(await scene.stateOf(cwd), before);
}

async function editAsUser(scene: Scene, cwd: string, n: number): Promise<string> {
  await scene.onHost(cwd, `echo mine-${n} >>notes.txt`);
  return scene.stateOf(cwd);
}

/** A first launch has more to write: the sandbox's records, the store, and the copies of the guest and of /etc. */
export const launchOf =
  (kind: 'first' | 'later'): Operation =>
  async (scene) => {
    let cwd = scene.project('app');
    await scene.expectPolicy(cwd);
    return async (n) => {
      if (kind === 'first') {
        cwd = scene.project(`app-${n}`);
        await scene.onHost(scene.w.sandyHome, 'rm -rf guest cache');
      }
      const before = await editAsUser(scene, cwd, n);
      return {
        cwd,
        args: ['--exec', 'sh', '-ec', work(n)],
        async verify({ stdout, stderr }) {
          await scene.expectPolicy(cwd);
          if (stderr.includes('No checkpoint was taken')) await scene.onHost(cwd, `rm -f work-${n}.txt`);
          await expectUndoableWork(scene, cwd, n, before, stdout.includes('worked'));
        },
      };
    };
  };

/** The real agent in the foreground, with a prompt that makes it work. */
export const headless: Operation = async (scene) => {
  const cwd = scene.project('app');
  let hasWorked = false;
  scene.model.script = ({ input, afterTool }) => {
    if (!afterTool) return { shell: `sh -ec '${work(Number(/job-(\d+)/.exec(input)?.[1]))}'` };
    hasWorked = input.includes('worked');
    return { text: 'Done.' };
  };
  return async (n) => {
    const before = await editAsUser(scene, cwd, n);
    hasWorked = false;
    return {
      cwd,
      args: ['-p', `Do job-${n}`],
      async verify({ code, stderr }) {
        assert.ok(hasWorked || code !== 0, 'It succeeded with no work done.');
        await scene.expectPolicy(cwd);
        if (stderr.includes('No checkpoint was taken')) await scene.onHost(cwd, `rm -f work-${n}.txt`);
        await expectUndoableWork(scene, cwd, n, before, hasWorked);
      },
    };
  };
};

/** Strict mode comes from the environment of the first `--start`, so only sandy's records keep it for a bare one. */
export const startOf =
  (isAfterCrash: boolean): Operation =>
  async (scene) => {
    scene.w.write('.sandy/config', 'SANDY_HIDE=.env\nSANDY_NOTIFY=0\n');
    const strict = { SANDY_EGRESS_STRICT: '1' };
    const cwd = scene.project('app');
    return async (n) => {
      const before = await editAsUser(scene, cwd, n);
      if (isAfterCrash) {
        await scene.sandy(cwd, ['--start'], strict);
        process.kill(scene.supervisorOf(cwd), 'SIGKILL');
        await until(() => !scene.supervisorOf(cwd));
      }
      const env = isAfterCrash ? {} : strict;
      return {
        cwd,
        env,
        args: ['--start'],
        supervised: cwd,
        async verify() {
          await scene.sandy(cwd, ['--start'], env);
          // What a bare --start would go by after a reboot.
          assert.match(await scene.onHost(scene.w.sandyHome, 'cat sandboxes/*/background.json'), /SANDY_EGRESS_STRICT/);
          await scene.expectPolicy(cwd);
          await scene.expectAnswer(cwd, `question-${n}`);
          await scene.sandy(cwd, ['--stop']);
          assert.equal(await scene.stateOf(cwd), before);
        },
      };
    };
  };

export const stop: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    const before = await editAsUser(scene, cwd, n);
    await scene.sandy(cwd, ['--start']);
    await scene.inside(cwd, work(n));
    return {
      cwd,
      args: ['--stop'],
      supervised: cwd,
      async verify() {
        const { code, stderr } = await scene.w.sandy(['--stop'], { cwd });
        assert.ok([0, 4].includes(code), `--stop exited ${code}: ${stderr}`);
        await scene.expectPolicy(cwd);
        await expectUndoableWork(scene, cwd, n, before, true);
      },
    };
  };
};

export const prompt: Operation = async (scene) => {
  const cwd = scene.project('app');
  return async (n) => {
    const [first, next] = [`question-${2 * n}`, `question-${2 * n + 1}`];
    await scene.sandy(cwd, ['--start']);
    return {
      cwd,
      args: ['--send', first, '--wait'],
      supervised: cwd,
      async verify({ code }) {
        await scene.sandy(cwd, ['--start']);
        await scene.expectAnswer(cwd, next);
        assert.ok((code === 0 ? [1] : [0, 1]).includes(scene.turnsWith(first)), 'The prompt was lost or doubled.');
        await scene.expectPolicy(cwd);
        await scene.sandy(cwd, ['--stop']);
      },
    };
  };
};
