import type { Result } from '../test/lab/process.ts';
import type { World } from '../test/lab/world.ts';

/** One row of the table. A `*.bench.ts` module exports a list of these as `measures`. */
export interface Measure {
  name: string;
  unit: string;
  /** `ratio` is sandy over the baseline, `added` is sandy minus it, and `value` is sandy's median alone. */
  target?: { of: 'ratio' | 'added' | 'value'; atMost?: number; atLeast?: number };
  /** Gets a fresh world, which is closed afterwards. */
  run(world: World): Promise<Samples>;
}

export interface Samples {
  sandy: number[];
  baseline?: number[];
}

type Sample = () => Promise<number>;

/** Samples both sides in turn, after one warm-up each, so that the machine's load falls on both alike. */
export async function compare(rounds: number, sandy: Sample, baseline: Sample): Promise<Samples> {
  await sandy();
  await baseline();
  const samples = { sandy: [] as number[], baseline: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    samples.sandy.push(await sandy());
    samples.baseline.push(await baseline());
  }
  return samples;
}

/** The milliseconds that a command takes. One that fails is no sample. */
export async function timed(command: () => Promise<Result>): Promise<number> {
  const started = performance.now();
  const { code, stderr } = await command();
  if (code !== 0) throw new Error(`The command exited with ${code}: ${stderr}`);
  return performance.now() - started;
}
