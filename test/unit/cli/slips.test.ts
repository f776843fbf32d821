import { expect, test } from 'vitest';
import { slipIn } from '../../../src/cli/slips.ts';

test.each([
  ['--strat', '--start'],
  ['--atach', '--attach'],
  ['start', '--start'],
  ['demo', '--demo'],
  ['--agnet', '--agent'],
  ['--worksapce', '--workspace'],
])('%s is taken for a slip of %s', (typed, meant) => {
  expect(slipIn([typed])).toContain(`sandy ${meant}?`);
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
  '--agents',
  '--version',
  '/review',
  'src',
  'mend it',
])("%s is the agent's", (typed) => expect(slipIn([typed])).toBeUndefined());
