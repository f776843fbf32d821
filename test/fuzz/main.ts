// npm run fuzz -- [--minutes N] [--seed N] [--input N] [TARGET…]
import { parseArgs } from 'node:util';
import { fuzz, type Outcome, TARGETS } from './run.ts';

const USAGE = `usage: npm run fuzz -- [--minutes N] [--seed N] [--input N] [${TARGETS.join(' | ')}]…`;

function refuse(cause: string): never {
  console.error(`${cause}\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const text = { type: 'string' } as const;
  try {
    const options = { minutes: text, seed: text, input: text };
    // Before them stand Node, run-ts.mjs and this file.
    return parseArgs({ args: process.argv.slice(3), options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message);
  }
}

function report({ parsers, cpuMs, peakBytes, slowest }: Outcome): string[] {
  const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
  const line = ({ inputs, bytes, parsed }: Outcome['parsers'][string]): string =>
    `${inputs} inputs, ${megabytes(bytes)}, ${Math.round((100 * parsed) / Math.max(1, inputs))}% parsed`;
  const sum = (field: string): number => Object.values(parsers).reduce((total, it) => total + it[field], 0);
  return [
    `${line({ inputs: sum('inputs'), bytes: sum('bytes'), parsed: sum('parsed') })}, in ${Math.round(cpuMs / 1000)} s of CPU`,
    `slowest: ${Math.round(slowest.cpuMs)} ms for input ${slowest.index} (${slowest.parser}, ${slowest.bytes} bytes)`,
    `peak memory: ${megabytes(peakBytes)}`,
    ...Object.entries(parsers).map(([name, tally]) => `  ${name}: ${line(tally)}`),
  ];
}

const { values, positionals } = readArguments();
const stray = positionals.find((name) => !TARGETS.includes(name));
if (stray) refuse(`There is no target "${stray}".`);
for (const name of ['seed', 'input'])
  if (!/^\d{1,15}$/.test(values[name] ?? '0')) refuse(`--${name} takes a whole number.`);
const minutes = Number(values.minutes ?? 10);
if (!(minutes > 0 && Number.isFinite(minutes))) refuse('--minutes takes a number above 0.');
const seed = Number(values.seed ?? 1);
const extent = values.input ? { first: Number(values.input), count: 1 } : { cpuMs: minutes * 60_000 };

for (const target of positionals.length > 0 ? positionals : TARGETS) {
  console.log(`${target}, seed ${seed}`);
  const outcome = await fuzz(`test/fuzz/targets/${target}.ts`, { seed, ...extent });
  const { fault } = outcome;
  const lines = fault
    ? [
        `FAILED (${fault.kind}) at input ${fault.index}, for ${fault.parser}`,
        ...fault.detail.split('\n'),
        `the input: ${fault.savedAt}`,
        `replay: npm run fuzz -- --seed ${seed} --input ${fault.index} ${target}`,
      ]
    : report(outcome);
  for (const line of lines) console.log(`  ${line}`);
  if (fault) process.exitCode = 1;
}
