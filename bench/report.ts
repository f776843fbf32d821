import { createWorld } from '../test/lab/world.ts';
import type { Measure, Samples } from './measure.ts';

interface Spread {
  median: number;
  min: number;
  max: number;
  samples: number;
}

interface Row extends Omit<Measure, 'run'> {
  sandy?: Spread;
  baseline?: Spread;
  ratio?: number;
  added?: number;
  met?: boolean;
  error?: string;
}

/** Runs the measures and prints them. A missed target is a finding; only a broken measure gives status 1. */
export async function report(measures: readonly Measure[], asJson: boolean): Promise<number> {
  const rows: Row[] = [];
  for (const { run, ...about } of measures) {
    console.error(`bench: ${about.name}`);
    const world = createWorld();
    try {
      rows.push(judge(about, await run(world)));
    } catch (error) {
      console.error(error);
      rows.push({ ...about, error: String(error) });
    } finally {
      await world.close();
    }
  }
  console.log(asJson ? JSON.stringify(rows, null, 2) : table(rows));
  return rows.some((row) => row.error) ? 1 : 0;
}

function judge(about: Row, samples: Samples): Row {
  const sandy = spread(samples.sandy);
  const baseline = samples.baseline && spread(samples.baseline);
  const ratio = baseline && sandy.median / baseline.median;
  const added = baseline && sandy.median - baseline.median;
  const row = { ...about, sandy, baseline, ratio, added };
  if (!about.target) return row;
  const { of, atMost = Infinity, atLeast = -Infinity } = about.target;
  const figure = { ratio, added, value: sandy.median }[of] ?? Number.NaN;
  return { ...row, met: figure <= atMost && figure >= atLeast };
}

function spread(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? Number.NaN;
  const middle = (sorted.length - 1) / 2;
  const median = (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2;
  return { median, min: at(0), max: at(sorted.length - 1), samples: sorted.length };
}

function table(rows: readonly Row[]): string {
  const head = ['measure', 'sandy (min-max)', 'baseline (min-max)', 'ratio', 'target', ''];
  const lines = [head, ...rows.map(cells)];
  const widths = head.map((_, column) => Math.max(...lines.map((line) => line[column]?.length ?? 0)));
  const format = (line: string[]): string => line.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return lines.map((line) => format(line).trimEnd()).join('\n');
}

function cells({ name, unit, sandy, baseline, ratio, target, met, error }: Row): string[] {
  const round = (value: number): string => String(Number(value.toPrecision(3)));
  const show = (of?: Spread): string => (of ? `${round(of.median)} ${unit} (${round(of.min)}-${round(of.max)})` : '');
  const bound = target?.atMost === undefined ? `>= ${target?.atLeast}` : `<= ${target.atMost}`;
  const goal = target ? `${bound}${{ ratio: 'x', added: ` ${unit} added`, value: ` ${unit}` }[target.of]}` : '';
  const verdict = met === undefined ? '' : met ? 'met' : 'MISSED';
  return [name, show(sandy), show(baseline), ratio?.toFixed(2) ?? '', goal, error ? 'FAILED' : verdict];
}
