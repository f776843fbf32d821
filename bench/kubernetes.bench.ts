import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onCluster } from '../test/lab/kubernetes.ts';
import { until } from '../test/lab/until.ts';
import { SANDY, type World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const TASKS = 20;
/** Opens one more task for each line of input, in this one process. */
const OPENER = `const sandy = new (require(process.argv[1]).Sandy)({ env: process.env });
  const boxes = [];
  require('node:readline').createInterface({ input: process.stdin })
    .on('line', async (task) => console.log('open', boxes.push(await sandy.open({ workspace: process.argv[2], task }))))
    .on('close', () => boxes.forEach((box) => box.close()));`;

const project = (w: World): string => w.workspace('app', { git: true, files: { 'README.md': 'hello\n' } });

/** The proportional set size, which counts a page that processes share only once. */
function megabytesOf(pid: number): number {
  return Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1]) / 1024;
}

function childrenOf(pid: number): number[] {
  return (readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []).map(Number);
}

function memoryPerTask(name: string, processesOf: (pid: number) => number[]): Measure {
  return {
    name: `kubernetes: memory for each further task, ${name}`,
    unit: 'MB',
    async run(w) {
      await onCluster(w);
      const opener = w.spawnProgram([
        process.execPath,
        '-e',
        OPENER,
        join(SANDY[1] ?? '', '../library.cjs'),
        project(w),
      ]);
      const megabytesWith = async (from: number, count: number): Promise<number> => {
        for (let n = from; n <= count; n++) {
          opener.child.stdin.write(`task-${n}\n`);
          await opener.waitFor(RegExp(`open ${n}\n`), 60_000);
        }
        await sleep(30_000);
        return processesOf(opener.pid).reduce((sum, pid) => sum + megabytesOf(pid), 0);
      };
      const [one, all] = [await megabytesWith(1, 1), await megabytesWith(2, TASKS)];
      opener.child.stdin.end();
      await opener.done;
      return { sandy: [(all - one) / (TASKS - 1)] };
    },
  };
}

/** A kubelet waits 300 ms for the volumes of a pod that has any, and a default pod has one, for its token. */
function warmStart(baseline: string, hasTokenVolume: boolean): Measure {
  return {
    name: `kubernetes: a warm task's start, to the time to Ready of ${baseline}`,
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.5 },
    async run(w) {
      const { kubectl, list } = await onCluster(w, { podSecurity: 'baseline' });
      const cwd = project(w);
      // A kubelet notices changes once a second, so each sample starts at a random point of that cycle.
      const settle = async (): Promise<void> => {
        await until(async () => (await list('pods')).length === 0);
        await sleep(Math.random() * 1000);
      };
      const task = async (): Promise<number> => {
        await settle();
        const started = performance.now();
        const running = w.spawn(['--task', 'warm', '--exec', 'echo', 'up'], { cwd });
        const upAt = new Promise<number>((resolve) =>
          running.child.stdout.once('data', () => resolve(performance.now())),
        );
        await timed(() => running.done);
        return (await upAt) - started;
      };
      const containers = [{ name: 'bare', image: w.env.SANDY_KUBERNETES_IMAGE, command: ['sleep', '60'] }];
      const spec = {
        containers,
        runtimeClassName: 'no-network',
        automountServiceAccountToken: hasTokenVolume,
        terminationGracePeriodSeconds: 0,
      };
      const bare = async (): Promise<number> => {
        await settle();
        const started = performance.now();
        await kubectl(['create', '--validate=false', '-f', '-'], {
          apiVersion: 'v1',
          kind: 'Pod',
          metadata: { name: 'bare' },
          spec,
        });
        await kubectl(['wait', '--for=condition=Ready', 'pod/bare']);
        const took = performance.now() - started;
        await kubectl(['delete', 'pod/bare']);
        return took;
      };
      return compare(41, task, bare);
    },
  };
}

export const measures: Measure[] = [
  warmStart('a pod with no volume', false),
  warmStart('a default pod', true),
  memoryPerTask('in the supervisor', (pid) => [pid]),
  memoryPerTask('in kubectl', childrenOf),
];
