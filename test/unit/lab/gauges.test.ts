import { expect, test } from 'vitest';
import { lastQuarters } from '../../faults/gauges.ts';

test('an endurance run calls a steady leak growing, and a warm-up or a sawtooth level', () => {
  const samples = Array.from({ length: 60 }, (_, minute) => ({
    leak: 100 + minute,
    warmUp: Math.min(10 * minute, 200),
    sawtooth: 100 + 20 * (minute % 5),
  }));
  expect(lastQuarters(samples)).toEqual([
    { name: 'leak', before: 137, last: 152, isLevel: false },
    { name: 'warmUp', before: 200, last: 200, isLevel: true },
    { name: 'sawtooth', before: 140, last: 140, isLevel: true },
  ]);
});
