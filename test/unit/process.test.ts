import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../lab/index.ts';

test.each([
  ['cli/a.ts', 'process.stdout.write(process.env.HOME);', 0],
  ['api/a.ts', '// Not process.env.', 0],
  ['api/a.ts', 'identify(process.pid);', 0],
  ['api/a.ts', 'read(process.env.HOME);', 1],
  ['supervisor/a.ts', "process.on('SIGTERM', stop);", 1],
  ['engines/a.ts', "spawn(program, { stdio: 'inherit' });", 1],
])('the check of the process judges %s with %j', async (file, text, code) => {
  const w = world();
  w.write(join('src', file), text);
  const check = join(import.meta.dirname, '../../scripts/check-process.mjs');
  expect((await w.run([process.execPath, check, join(w.home, 'src')])).code).toBe(code);
});
