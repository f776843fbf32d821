// Short runs of `npm run kills` and `npm run endurance`. Their `--gc` looks at the whole Docker engine.
import { expect, test } from 'vitest';
import { endure } from '../../faults/endurance.ts';
import { killDuring } from '../../faults/kills.ts';
import { DOCKER } from '../../lab/index.ts';

test.each(['start after a crash', 'stop', 'handoff'])(
  'a SIGKILL during %s on Docker loses, doubles, loosens and leaves nothing',
  { timeout: 300_000 },
  async (operation) => {
    expect(await killDuring(operation, DOCKER, 1, 1)).toEqual({ faults: 1, failures: [] });
  },
);

test('turns, traffic and handoffs under the dashboard leak no watch and no descriptor', {
  timeout: 300_000,
}, async () => {
  const { samples, counts } = await endure({ sandboxes: 3, rounds: 5, roundMs: 0 });
  expect(counts).toMatchObject({ turns: 20, handoffs: 15 });
  expect(counts.checkpoints).toBeGreaterThanOrEqual(15);
  expect(samples.at(-1).watches).toBe(samples[2].watches);
  // A sample may catch a connection that is about to close. A leak would add one for each of the nine turns between.
  const fewest = (part) => Math.min(...part.map(({ descriptors }) => descriptors));
  expect(fewest(samples.slice(3)) - fewest(samples.slice(0, 2))).toBeLessThan(9);
});
