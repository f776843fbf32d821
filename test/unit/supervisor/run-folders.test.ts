import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { removeTree } from '../../../src/shared/files.ts';
import { IN_RUN, runDir } from '../../../src/store/layout.ts';
import { hasLostRecord } from '../../../src/supervisor/recovery/leftovers.ts';
import { removeRunFolders } from '../../../src/supervisor/run-record.ts';
import { world } from '../../lab/index.ts';

vi.mock('../../../src/shared/files.ts', { spy: true });

test("a kill while a run's directory is removed does not look like a run that lost its records", () => {
  const w = world();
  const run = runDir(w.sandyHome, 'app');
  for (const name of [IN_RUN.record, IN_RUN.baseline]) w.write(join(run, name), '{}');
  vi.mocked(removeTree).mockImplementationOnce(() => {
    throw new Error('killed');
  });
  expect(() => removeRunFolders(w.sandyHome, 'app')).toThrow('killed');
  const left = [IN_RUN.record, IN_RUN.baseline].map((name) => existsSync(join(run, name)));
  expect([left, hasLostRecord(w.sandyHome, 'app')]).toEqual([[false, true], false]);

  renameSync(join(run, IN_RUN.spentRecord), join(w.home, 'elsewhere'));
  expect(hasLostRecord(w.sandyHome, 'app')).toBe(true);
  removeRunFolders(w.sandyHome, 'app');
  expect(existsSync(run)).toBe(false);
});
