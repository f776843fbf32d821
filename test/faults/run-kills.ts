// npm run kills -- [--count N] [--seed N] [--engine native|docker] [OPERATION…]
import { parseArgs } from 'node:util';
import { DOCKER, NATIVE } from '../lab/engines.ts';
import { killDuring } from './kills.ts';
import { operationsNamed } from './operations/index.ts';
import { Report } from './report.ts';

const { values, positionals } = parseArgs({
  args: process.argv.slice(3),
  allowPositionals: true,
  options: {
    count: { type: 'string', default: '2000' },
    seed: { type: 'string', default: '1' },
    engine: { type: 'string' },
  },
});
const [count, seed] = [Number(values.count), Number(values.seed)];
const setups = [NATIVE, DOCKER].filter(({ name }) => name === (values.engine ?? name));
if (setups.length === 0) throw new Error('--engine takes native or docker.');
const operations = operationsNamed(positionals);
const each = Math.ceil(count / setups.length / operations.length);

const report = new Report('kills');
for (const setup of setups)
  for (const operation of operations)
    await report.add(`${operation} on ${setup.name}`, () => killDuring(operation, setup, each, seed));
report.end(count);
