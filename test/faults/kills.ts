// SIGKILL at random moments of one operation.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { on, type Setup } from '../lab/engines.ts';
import type { Running } from '../lab/process.ts';
import { createWorld, SANDY } from '../lab/world.ts';
import { OPERATIONS } from './operations/index.ts';
import type { Tally } from './report.ts';
import { Scene, type Trial } from './scene.ts';

const TARGETS = ['the command', 'its process group', 'the supervisor'] as const;
const shots = fc.record({
  permille: fc.noBias(fc.integer({ min: 0, max: 1000 })),
  target: fc.noBias(fc.constantFrom(...TARGETS)),
  collectsFirst: fc.noBias(fc.boolean()),
});
/** A world ages for this many trials, and then a new one starts. */
const TRIALS_PER_WORLD = 40;
const MAX_FAILURES = 3;

/** Kills `count` times. The seed fixes each moment, as a share of the time that the operation takes. */
export async function killDuring(operation: string, setup: Setup, count: number, seed: number): Promise<Tally> {
  const tally: Tally = { faults: 0, failures: [] };
  const planned = fc.sample(shots, {
    seed: 100 * seed + Object.keys(OPERATIONS).indexOf(operation),
    numRuns: 4 * count + 20,
  });
  const isOver = () => tally.faults >= count || planned.length === 0 || tally.failures.length >= MAX_FAILURES;
  while (!isOver()) {
    const w = on(setup, createWorld());
    let doing = 'with no kill';
    try {
      const scene = await Scene.open(w);
      const prepare = await OPERATIONS[operation](scene);
      let spanMs = await timeUnharmed(scene, await prepare(0));
      for (let n = 1; n <= TRIALS_PER_WORLD && !isOver(); n++) {
        const { permille, target, collectsFirst } = planned.shift();
        doing = `preparing trial ${n}`;
        const trial = await prepare(n);
        doing = `trial ${n}, killing ${target} at ${permille}‰ of ${Math.round(spanMs)} ms${collectsFirst ? ', then --gc' : ''}`;
        const victim = begin(scene, trial);
        await sleep((spanMs * permille) / 1000);
        const supervisor = target === 'the supervisor' && trial.supervised && scene.supervisorOf(trial.supervised);
        if (supervisor) kill(supervisor);
        else if (victim.child.exitCode === null) kill(target === 'its process group' ? -victim.pid : victim.pid);
        const result = await victim.done;
        const hasHit = Boolean(supervisor) || victim.child.signalCode === 'SIGKILL';
        tally.faults += Number(hasHit);
        // The machine's load changes, so the span follows it, with about one kill in ten coming too late.
        spanMs *= hasHit ? 1.01 : 0.92;
        doing += `\nIt exited ${result.code}: ${result.stderr}`;
        if (collectsFirst) await scene.collectGarbage();
        await trial.verify(result);
        await scene.expectNothingAfterGc();
      }
    } catch (error) {
      tally.failures.push(`${operation} on ${setup.name}, seed ${seed}, ${doing}\n${error.stack}`);
    } finally {
      await w.close();
    }
  }
  return tally;
}

/** In a process group of its own, as a shell starts it. */
function begin({ w }: Scene, { program = SANDY, args, cwd, env }: Trial): Running {
  return w.spawnProgram(['setsid', ...program, ...args], { cwd, env, input: '' });
}

async function timeUnharmed(scene: Scene, trial: Trial): Promise<number> {
  const began = performance.now();
  const result = await begin(scene, trial).done;
  if (result.code !== 0) throw new Error(`It exited ${result.code}: ${result.stderr}`);
  await trial.settled?.();
  const spanMs = performance.now() - began;
  await trial.verify(result);
  return spanMs;
}

export function kill(pid: number, signal: NodeJS.Signals = 'SIGKILL'): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has just ended.
  }
}
