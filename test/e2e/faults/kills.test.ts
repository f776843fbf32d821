// A short run of `npm run kills` on the native engine.
import { expect, test } from 'vitest';
import { killDuring } from '../../faults/kills.ts';
import { OPERATIONS } from '../../faults/operations/index.ts';
import { NATIVE } from '../../lab/index.ts';

test.each(Object.keys(OPERATIONS))(
  'a SIGKILL during %s loses, doubles, loosens and leaves nothing',
  { timeout: 300_000 },
  async (operation) => {
    expect(await killDuring(operation, NATIVE, 1, 1)).toEqual({ faults: 1, failures: [] });
  },
);
