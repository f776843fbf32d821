// npm run endurance -- [--minutes N] [--sandboxes N]
import { parseArgs } from 'node:util';
import { endure } from './endurance.ts';
import { lastQuarters, MAIL } from './gauges.ts';

const { values } = parseArgs({
  args: process.argv.slice(3),
  options: { minutes: { type: 'string', default: '60' }, sandboxes: { type: 'string', default: '30' } },
});
const [sandboxes, rounds] = [Number(values.sandboxes), Number(values.minutes)];
if (!(rounds >= 4)) throw new Error('--minutes takes 4 or more, since the run is judged by its quarters.');
if (!(sandboxes >= 2)) throw new Error('--sandboxes takes 2 or more, since each hands work to the next.');

const { samples, counts } = await endure({
  sandboxes,
  rounds,
  roundMs: 60_000,
  onSample: (sample) => console.log(JSON.stringify(sample)),
});
console.log(counts);
for (const { name, before, last, isLevel } of lastQuarters(samples).filter(({ name }) => name !== MAIL)) {
  console.log(`${name}: ${isLevel ? 'level' : 'GROWING'}, ${Math.round(before)} and then ${Math.round(last)}`);
  if (!isLevel) process.exitCode = 1;
}
console.log(`${MAIL}: ${Math.round(samples.at(-1)[MAIL] / counts.handoffs)} for each letter`);
