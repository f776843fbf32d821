import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { identifySandbox } from '../src/store/identity.ts';
import { DOCKER, NATIVE, on, removalsDone } from '../test/lab/engines.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const bareNode = (w: World) => () => timed(() => w.run([process.execPath, '-e', '0']));

/** A project as people have one: a repository with a commit. */
function execTrue(w: World) {
  const cwd = w.workspace('app', { git: true, files: { 'README.md': 'hello\n' } });
  return { cwd, sample: () => timed(() => w.sandy(['--exec', 'true'], { cwd })) };
}

function onDocker(
  name: string,
  target?: Measure['target'],
  prepare?: (w: World) => Promise<void>,
  inARow = 1,
): Measure {
  return {
    name,
    unit: 'ms',
    target,
    async run(w) {
      const { cwd, sample } = execTrue(on(DOCKER, w));
      await prepare?.(w);
      await timed(() => w.sandy(['--build-only'], { cwd }));
      const [image] = JSON.parse(readFileSync(join(w.sandyHome, 'cache/docker.json'), 'utf8')).answer.images;
      // Docker removes sandy's container after sandy has exited, which must not slow the baseline.
      return compare(
        15,
        async () => {
          let total = 0;
          for (let n = 0; n < inARow; n++) total += await sample();
          await removalsDone(w);
          return total / inARow;
        },
        () => timed(() => w.run(['docker', 'run', '--rm', '--network', 'none', image, 'true'])),
      );
    },
  };
}

/** The lab's Node is built with no start-up snapshot. The official image's has one, as most machines' do. */
async function useOwnNode(w: World) {
  const Dockerfile = `FROM ${w.env.SANDY_BASE_IMAGE}\nCOPY node /usr/local/bin/node\n`;
  const context = w.workspace('own-node', { files: { Dockerfile } });
  copyFileSync(process.execPath, join(context, 'node'));
  w.env.SANDY_BASE_IMAGE = `localhost/sandy-lab-node:own-${process.version}`;
  await timed(() => w.run(['docker', 'build', '--quiet', '--tag', w.env.SANDY_BASE_IMAGE, context]));
}

function againstSrt(
  name: string,
  target?: Measure['target'],
  prepare?: (w: World, cwd: string) => Promise<unknown>,
): Measure {
  return {
    name,
    unit: 'ms',
    target,
    async run(w) {
      const { cwd, sample } = execTrue(on(NATIVE, w));
      w.env.SANDY_TOOLCHAINS = undefined;
      await prepare?.(w, cwd);
      const srt = join(process.env.SANDY_LAB_CACHE ?? '', 'srt/bin/srt');
      // Its sockets need a short path.
      return compare(15, sample, () => timed(() => w.run([srt, 'true'], { cwd, env: { TMPDIR: process.env.TMPDIR } })));
    },
  };
}

const keepLive = (w: World, cwd: string) => w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd }).waitFor(/up/);

function againstNode(name: string, args: string[], atMost: number, prepare?: (w: World) => void): Measure {
  return {
    name: `${name}, to node -e 0`,
    unit: 'ms',
    target: { of: 'ratio', atMost },
    run(w) {
      prepare?.(w);
      return compare(21, () => timed(() => w.sandy(args)), bareNode(w));
    },
  };
}

function manySandboxes(w: World) {
  for (let n = 0; n < 1000; n++) {
    const workspace = w.workspace(`projects/p${n}`);
    const folder = join(w.sandyHome, 'sandboxes', identifySandbox(workspace).id);
    w.write(join(folder, 'WORKSPACE.json'), JSON.stringify({ schema_version: 1, workspace_path: workspace }, null, 2));
    for (const file of ['.sandy_created_version', '.sandy_last_version']) w.write(join(folder, file), '1.8.0\n');
    w.write(join(folder, '.sandy_engine'), 'docker\n');
  }
}

/** The supervisor and the guest of a background sandbox that has served one turn. */
async function idlePair(w: World) {
  const cwd = on(DOCKER, w).workspace('app', { git: true });
  await w.model(() => ({ text: 'Hello' }));
  w.defer(() => w.sandy(['--stop'], { cwd }));
  await timed(() => w.sandy(['--start', 'Say hello'], { cwd }));
  const name = identifySandbox(cwd).id;
  const top = (await w.run(['docker', 'top', `sandy-${name}`, '-o', 'pid,comm'])).stdout;
  const supervisor = readFileSync(join(w.sandyHome, 'sandboxes', `.${name}.lock/pid`), 'utf8').trim();
  // V8 tidies its heap in the first half minute.
  await sleep(30_000);
  return [supervisor, /(\d+) +sandy-guest/.exec(top)?.[1]];
}

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b);

function idleMemory(name: string, field: string, target?: Measure['target']): Measure {
  const megabytes = (pid) =>
    Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
  return { name, unit: 'MB', target, run: async (w) => ({ sandy: [sum((await idlePair(w)).map(megabytes))] }) };
}

export const measures: Measure[] = [
  onDocker('launch: warm --exec true on Docker, to docker run'),
  onDocker("launch: the same with this machine's Node in the image", { of: 'ratio', atMost: 1.35 }, useOwnNode),
  onDocker('launch: each of five of those in a row', undefined, useOwnNode, 5),
  againstSrt('launch: warm --exec true on native, to srt true', { of: 'ratio', atMost: 0.55 }),
  againstSrt('launch: the same in a sandbox that is up, as the best that a spare could do', undefined, keepLive),
  {
    name: 'launch: 399 nested repositories, to 20',
    unit: 'ms',
    target: { of: 'ratio', atMost: 5 },
    run(w) {
      const withNested = (count: number) => {
        const cwd = on(NATIVE, w).workspace(`nested-${count}`, { git: true });
        for (let n = 0; n < count; n++) w.git(cwd, 'init', '--quiet', `libs/r${n}`);
        return () => timed(() => w.sandy(['--exec', 'true'], { cwd }));
      };
      return compare(9, withNested(399), withNested(20));
    },
  },
  {
    name: 'launch: --exec true into a live native sandbox, to node -e 0',
    unit: 'ms',
    target: { of: 'ratio', atMost: 3 },
    async run(w) {
      const { cwd, sample } = execTrue(on(NATIVE, w));
      await keepLive(w, cwd);
      return compare(21, sample, bareNode(w));
    },
  },
  {
    name: 'launch: warm --demo on native',
    unit: 'ms',
    target: { of: 'value', atMost: 15_000 },
    async run(w) {
      const demo = () => timed(() => on(NATIVE, w).sandy(['--demo']));
      return { sandy: [await demo(), await demo(), await demo()] };
    },
  },
  againstNode('cli: --version', ['--version'], 1.5),
  againstNode('cli: --print-schema', ['--print-schema'], 1.5),
  againstNode('cli: --print-state light over 1,000 sandboxes', ['--print-state', 'light'], 4, manySandboxes),
  idleMemory('idle: resident memory of supervisor and guest', 'VmRSS', { of: 'value', atMost: 100 }),
  idleMemory('idle: the part of it that no other process shares', 'RssAnon'),
  {
    name: 'idle: processor time of supervisor and guest, with their children',
    unit: '% of a core',
    target: { of: 'value', atMost: 0.5 },
    async run(w) {
      const pids = await idlePair(w);
      const ticks = (pid) =>
        sum(readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15).map(Number));
      const before = sum(pids.map(ticks));
      await sleep(60_000);
      return { sandy: [(sum(pids.map(ticks)) - before) / 60] };
    },
  },
];
