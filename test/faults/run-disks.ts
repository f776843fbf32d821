// npm run disk-faults -- [--fault NAME] [OPERATION…]
import { parseArgs } from 'node:util';
import { DISK_FAULTS, strikeDuring } from './disks.ts';
import { operationsNamed } from './operations/index.ts';
import { Report } from './report.ts';

const { values, positionals } = parseArgs({
  args: process.argv.slice(3),
  allowPositionals: true,
  options: { fault: { type: 'string', default: '' } },
});
// A renewal's one durable write is the agent's own, on a disk that is not sandy's.
const operations = operationsNamed(positionals).filter((name) => !name.startsWith('renewal'));

const faults = Object.keys(DISK_FAULTS).filter((name) => name.includes(values.fault));
if (faults.length === 0)
  throw new Error(`There is no fault "${values.fault}". Choose from: ${Object.keys(DISK_FAULTS).join(', ')}.`);

const report = new Report('faults');
for (const fault of faults)
  for (const operation of operations) await report.add(`${operation}, ${fault}`, () => strikeDuring(operation, fault));
report.end(1);
