import { expect, test } from 'vitest';
import { parseArguments } from '../../../src/cli/arguments.ts';
import { didYouMean, warnOfTypos } from '../../../src/cli/did-you-mean.ts';

test.each([
  ['--strat', '--start'],
  ['--atach', '--attach'],
  ['start', '--start'],
  ['demo', '--demo'],
  ['--agnet', '--agent'],
  ['--dif', '--diff'],
  ['--udno', '--undo'],
  ['--aply', '--apply'],
  ['--taks', '--task'],
  ['--tsk', '--task'],
  ['--worksapce', '--workspace'],
])('%s is taken for a slip of %s', (typed, meant) => {
  expect(didYouMean([typed])).toContain(`sandy ${meant}?`);
});

test.each([
  '-p',
  '--print',
  '--prompt',
  '--model',
  '--resume',
  '--continue',
  '--verbose',
  '--search',
  '--cd',
  '--last',
  '--dir',
  '--ide',
  '--oss',
  '--port',
  '--yolo',
  '--agents',
  '--version',
  '/review',
  'src',
  'mend it',
])("%s is the agent's", (typed) => expect(didYouMean([typed])).toBeUndefined());

test('what follows -- is meant for the agent', () => {
  const warnings = (...args) => {
    const said = [];
    warnOfTypos({ env: {}, log: { warn: (text) => said.push(text) } }, parseArguments(args));
    return said;
  };
  expect(warnings('--', '--help')).toEqual([]);
  expect(warnings('-vv', '--help')).toEqual([expect.stringContaining('put it first')]);
  expect([warnings('--agent', 'codex', 'exec', 'x'), warnings('mcp', 'list')]).toEqual([[], []]);
  expect(warnings('exec', 'ls')).toEqual([expect.stringContaining('sandy --exec')]);
});
