// What the operator decides: protected files, allowed hosts, pairs, and the questions of a launch.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { SANDY } from '../../lab/world.ts';
import type { Operation } from '../scene.ts';

const HOOK = 'nested/.git/hooks/pre-commit';
const SAYING_YES = ['python3', join(SANDY[1], '../../test/faults/saying-yes.py')];

/** One file lies in an overlay, and the other was set aside. */
export const accept: Operation = async (scene) => {
  const cwd = scene.project('app');
  await scene.onHost(cwd, 'mkdir -p .claude/commands; echo first >.claude/commands/review.md');
  let expected = 'first\n';
  return async (n) => {
    await scene.onHost(cwd, 'rm -rf nested');
    await scene.inside(
      cwd,
      `echo step-${n} >>.claude/commands/review.md; git init -q nested; echo export N=${n} >${HOOK}`,
    );
    expected += `step-${n}\n`;
    return {
      cwd,
      args: ['--accept', '--yes'],
      async verify({ code }) {
        if (code !== 0) await scene.sandy(cwd, ['--accept', '--yes']);
        await scene.expectPolicy(cwd);
        const both = `cat .claude/commands/review.md ${HOOK}`;
        assert.equal(await scene.onHost(cwd, both), `${expected}export N=${n}\n`);
        assert.equal(await scene.inside(cwd, both), `${expected}export N=${n}\n`);
      },
    };
  };
};

export const allow: Operation = async (scene) => {
  const cwd = scene.project('app');
  const saved: string[] = [];
  return async (n) => {
    await scene.sandy(cwd, ['--start']);
    const args = ['--allow', `host-${n}.example.com`, '--save'];
    return {
      cwd,
      args,
      supervised: cwd,
      async verify({ code }) {
        await scene.sandy(cwd, ['--start']);
        if (code !== 0) await scene.sandy(cwd, args);
        saved.push(args[1]);
        await scene.expectPolicy(cwd);
        await scene.sandy(cwd, ['--stop']);
        const { stdout } = await scene.sandy(cwd, ['--print-plan']);
        assert.deepEqual(new Set(stdout.match(/host-\d+\.example\.com/g)), new Set(saved));
      },
    };
  };
};

export const unpair: Operation = async (scene) => {
  const [sender, receiver] = [scene.project('sender'), scene.project('receiver')];
  scene.w.env.SANDY_HANDOFF_INTERVAL = '0';
  const send = (n: number) => `echo ${n} | sandy-handoff send --to ${receiver} --topic letter-${n}`;
  return async (n) => {
    await scene.sandy(sender, ['--pair', receiver]);
    await scene.inside(receiver, 'true');
    const id = (await scene.inside(sender, send(2 * n))).trim();
    const args = ['--unpair', receiver];
    return {
      cwd: sender,
      args,
      async verify({ code }) {
        if (code !== 0) await scene.sandy(sender, args);
        await scene.inside(sender, `! ${send(2 * n + 1)}`);
        const { handoffs } = JSON.parse((await scene.sandy(sender, ['--handoffs', '--json'])).stdout);
        assert.equal(handoffs.at(-1).id, id);
        assert.deepEqual(new Set(handoffs.map(({ reason }) => reason)), new Set(['unpaired']));
        await scene.expectPolicy(sender);
      },
    };
  };
};

export const pair: Operation = async (scene) => {
  const [sender, receiver, stranger] = ['sender', 'receiver', 'stranger'].map((name) => scene.project(name));
  scene.w.env.SANDY_HANDOFF_INTERVAL = '0';
  const sendTo = (peer: string, n: number) => `echo ${n} | sandy-handoff send --to ${peer} --topic letter-${n}`;
  return async (n) => {
    const args = ['--pair', receiver];
    return {
      cwd: sender,
      args,
      async verify({ code }) {
        if (code !== 0) await scene.sandy(sender, args);
        await scene.inside(receiver, 'true');
        await scene.inside(sender, `${sendTo(receiver, n)}; ! ${sendTo(stranger, n)}`);
        await scene.expectPolicy(sender);
        await scene.sandy(sender, ['--unpair', receiver]);
      },
    };
  };
};

/** A launch that asks about a setting that loosens the sandbox, and about a symlink that leads out of it. */
export const consent: Operation = async (scene) => {
  const cwd = scene.project('app');
  const program = [...SAYING_YES, ...SANDY];
  const args = ['--exec', 'true'];
  return async (n) => {
    const target = scene.w.write(`shared/${n}.txt`, `shared-${n}\n`);
    await scene.onHost(
      cwd,
      `mkdir -p .sandy; echo SANDY_EXTRA_ENV=V${n + 1} >.sandy/config; ln -s ${target} link-${n}`,
    );
    return {
      cwd,
      program,
      args,
      async verify({ code }) {
        if (code !== 0) assert.equal((await scene.w.run([...program, ...args], { cwd })).code, 0);
        const env = { [`V${n + 1}`]: 'approved', [`V${n}`]: 'withdrawn' };
        const { stdout } = await scene.sandy(cwd, ['--exec', 'sh', '-c', `echo $V${n + 1} $V${n}; cat link-${n}`], env);
        assert.equal(stdout, `approved\nshared-${n}\n`);
        await scene.expectPolicy(cwd);
      },
    };
  };
};
