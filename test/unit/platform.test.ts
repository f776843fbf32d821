import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../lab/index.ts';

test.each([
  ['shared/platform.ts', "process.platform === 'linux';", 0],
  ['host/a.ts', 'if (PLATFORM.hasProcfs) read();', 0],
  ['host/a.ts', '// Not process.platform.', 0],
  ['host/a.ts', "import { type CpuInfo, release } from 'node:os';", 0],
  ['host/a.ts', "if (process.platform === 'linux') read();", 1],
  ['host/a.ts', 'const { env, platform } = process;', 1],
  ['host/a.ts', "import { platform, release } from 'node:os';", 1],
  ['host/a.ts', "import { type } from 'node:os';", 1],
  ['host/a.ts', "if (PLATFORM.name === 'linux') read();", 1],
])('the check of the platform judges %s with %j', async (file, text, code) => {
  const w = world();
  w.write(join('src', file), text);
  const check = join(import.meta.dirname, '../../scripts/check-platform.mjs');
  expect(await w.run([process.execPath, check, join(w.home, 'src')])).toMatchObject({
    code,
    stderr: code ? expect.stringContaining(`src/${file}:1: ask for a capability`) : '',
  });
});
