// npm run endurance -- [--minutes N] [--sandboxes N]
import { parseArgs } from 'node:util';
import { endure } from './endurance.ts';
import { lastQuarters, MAIL } from './gauges.ts';

/** How far the last quarter's mean may lie above that of the quarter before. */
const TOLERANCE = 1.05;

const { values } = parseArgs({
  args: process.argv.slice(3),
  options: { minutes: { type: 'string', default: '60' }, sandboxes: { type: 'string', default: '30' } },
});
const { samples, counts } = await endure({
  sandboxes: Number(values.sandboxes),
  rounds: Number(values.minutes),
  roundMs: 60_000,
  onSample: (sample) => console.log(JSON.stringify(sample)),
});
console.log(counts);
for (const { name, before, last } of lastQuarters(samples).filter(({ name }) => name !== MAIL)) {
  const isLevel = last <= before * TOLERANCE;
  console.log(`${name}: ${isLevel ? 'level' : 'GROWING'}, ${Math.round(before)} and then ${Math.round(last)}`);
  if (!isLevel) process.exitCode = 1;
}
console.log(`${MAIL}: ${Math.round(samples.at(-1)[MAIL] / counts.handoffs)} for each letter`);
