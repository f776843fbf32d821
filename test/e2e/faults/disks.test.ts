// A short run of `npm run disk-faults`.
import { expect, test } from 'vitest';
import { strikeDuring } from '../../faults/disks.ts';

test.each([
  ['first launch', 'power cut after a journal commit', 9],
  ['task', 'power cut after a journal commit', 9],
  ['accept', 'power cut', 1],
  ['handoff', 'power cut', 9],
  ['launch', 'full disk', 5],
  ['undo', 'full disk', 10],
  ['message', 'full disk', 5],
  ['discard', 'power cut', 1],
])(
  '%s survives a %s at one durable write in %i, and after the last',
  { timeout: 300_000 },
  async (operation, fault, stride) => {
    const { faults, failures } = await strikeDuring(operation, fault, stride);
    expect(failures).toEqual([]);
    expect(faults).toBeGreaterThan(2);
  },
);
