import { expect, test } from 'vitest';
import { Budget } from '../../../src/agents/delivery/budget.ts';
import { runWithin } from '../../../src/agents/delivery/child.ts';
import { identify } from '../../../src/host/process-identity.ts';
import { until } from '../../lab/index.ts';

test('when time runs out, what the program started ends with it', async () => {
  const budget = new Budget(performance.now() + 1500, new AbortController().signal);
  const { stdout } = await runWithin(budget, ['sh', '-c', 'sleep 20 & echo $!; wait'], { PATH: process.env.PATH });
  expect(stdout).toMatch(/^\d+\n$/);
  await until(() => !identify(Number(stdout)), { timeoutMs: 3000 });
});
