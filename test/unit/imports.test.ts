import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../lab/index.ts';

test.each([
  ['guest/a.ts', "import { x } from '../link/b.ts';", 0],
  ['guest/a.ts', "import type { X } from '../plan/b.ts';", 1],
  ['agents/a.ts', "import type { X } from '../config/b.ts';", 0],
  ['guest/a.ts', "import { x } from '../handoff/format/b.ts';", 0],
  ['guest/a.ts', "import { x } from '../handoff/b.ts';", 1],
  ['guest/a.ts', "import {\n  x,\n} from '../gateway/b.ts';", 1],
  ['agents/toy/route.ts', "import { x } from '../../host/b.ts';", 0],
  ['agents/toy/inside.ts', "import { x } from '../../host/b.ts';", 1],
  ['gateway/a.ts', "const x = await import('../supervisor/b.ts');", 1],
  ['supervisor/a.ts', "export type { X } from '../cli/b.ts';", 1],
])('the check of imports judges %s with %j', async (file, text, code) => {
  const w = world();
  w.write(join('src', file), text);
  const check = join(import.meta.dirname, '../../scripts/check-imports.mjs');
  expect((await w.run([process.execPath, check, join(w.home, 'src')])).code).toBe(code);
});
