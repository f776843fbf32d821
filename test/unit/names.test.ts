import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../lab/index.ts';

test.each([
  ['agents/toy/inside.ts', "run('toy');", undefined],
  ['agents/other/inside.ts', "run('toy');", '"toy" belongs in src/agents/toy/'],
  ['session/a.ts', 'if (config.TOY_MODEL) run();', '"TOY" belongs in src/agents/toy/'],
  ['session/a.ts', '// As Toy and Docker do.', undefined],
  ['engines/a.ts', "run('podman');", undefined],
  ['plan/a.ts', "if (engine === 'native') run();", `"'native'" belongs in src/engines/`],
  ['images/a.ts', "read('Dockerfile');", undefined],
  ['cli/flags.ts', "{ description: 'Ask Docker' },", undefined],
  ['cli/flags.ts', "{ description: 'Ask Docker', only: 'toy' },", '"toy" belongs in src/agents/toy/'],
])('the check of names judges %s with %j', async (file, text, fault) => {
  const w = world();
  w.write('src/agents/toy/index.ts', '');
  w.write(join('src', file), text);
  const check = join(import.meta.dirname, '../../scripts/check-names.mjs');
  expect(await w.run([process.execPath, check, join(w.home, 'src')])).toMatchObject(
    fault ? { code: 1, stderr: `src/${file}:1: ${fault}\n` } : { code: 0, stderr: '' },
  );
});
