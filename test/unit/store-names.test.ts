// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the cases are source text
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../lab/index.ts';

test.each([
  ['api/a.ts', "join(home, 'notes')", 1],
  ['api/a.ts', "join(\n  sandboxDir(context.home, idOf(box)),\n  'notes',\n)", 1],
  ['api/a.ts', 'join(cacheDir(home), `${name}.json`)', 1],
  ['api/a.ts', 'join(plan.runDir, NOTES)', 1],
  ['api/a.ts', "join(plan.mountsDir ?? plan.runDir, 'notes')", 1],
  ['api/a.ts', '`${plan.sandboxDir}/notes`', 1],
  ['agents/a.ts', "join(sandboxDir, 'notes')", 1],
  ['api/a.ts', 'join(plan.runDir, IN_RUN.record)', 0],
  ['api/a.ts', '`${sandboxDir}/${IN_SANDBOX.engine}`', 0],
  ['api/a.ts', "join(userHome, '.gitconfig')", 0],
  ['guest/a.ts', "join(home, '.profile')", 0],
  ['store/a.ts', "join(home, 'notes')", 0],
])('the check of names under SANDY_HOME judges %s with %j', async (file, text, code) => {
  const w = world();
  w.write(join('src', file), text);
  const check = join(import.meta.dirname, '../../scripts/check-store.mjs');
  expect((await w.run([process.execPath, check, join(w.home, 'src')])).code).toBe(code);
});
