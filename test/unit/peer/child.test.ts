import { expect, test } from 'vitest';
import { Deadline, runBefore } from '../../../src/agents/delivery/deadline.ts';
import { identify } from '../../../src/host/process-identity.ts';
import { until } from '../../lab/index.ts';

test('when time runs out, what the program started ends with it', async () => {
  const deadline = new Deadline(1500);
  const { stdout } = await runBefore(deadline, ['sh', '-c', 'sleep 20 & echo $!; wait'], { PATH: process.env.PATH });
  expect(stdout).toMatch(/^\d+\n$/);
  await until(() => !identify(Number(stdout)), { timeoutMs: 3000 });
});
