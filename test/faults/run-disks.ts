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

const report = new Report('faults');
for (const fault of Object.keys(DISK_FAULTS).filter((name) => name.includes(values.fault)))
  for (const operation of operations) await report.add(`${operation}, ${fault}`, () => strikeDuring(operation, fault));
report.end(1);
