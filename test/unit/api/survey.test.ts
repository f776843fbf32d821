import { execFileSync } from 'node:child_process';
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { survey } from '../../../src/api/upkeep/survey.ts';
import { world } from '../../lab/index.ts';

// In the first layout, the agent could write a sandbox's whole folder.
test('a record that is a link or a FIFO is not read', () => {
  const w = world();
  const record = join(w.sandyHome, 'sandboxes/app-0123abcd/WORKSPACE.json');
  const text = JSON.stringify({ workspace_path: '/app' });
  w.write(record, text);
  expect(survey(w.sandyHome)).toMatchObject([{ workspace: '/app' }]);

  rmSync(record);
  symlinkSync(w.write('elsewhere.json', text), record);
  execFileSync('mkfifo', [join(record, '../.sandy_engine')]);
  expect(survey(w.sandyHome)).toMatchObject([{ workspace: undefined, engine: 'unknown' }]);
});
