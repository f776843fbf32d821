import { expect, test } from 'vitest';
import { NATIVE_USER, on, world } from '../../lab/index.ts';
import { installPreCommit, useNpmRegistry, useTools } from '../../lab/tools.ts';

test("the lab's tools run for an ordinary user, and install packages with no route out", async () => {
  const w = on(NATIVE_USER, world());
  useTools(w, 'git', 'jj', 'mise', 'pnpm', 'ruby', 'uv');
  const registry = await useNpmRegistry(w);
  await installPreCommit(w);
  const script = `
    for tool in git jj mise ruby uv pre-commit javac mvn chromium; do $tool --version >&2; done
    npm install husky lefthook >&2 && npx lefthook version
    mkdir other && cd other && echo {} >package.json && pnpm add is-odd >&2 && node -p 'require("is-odd")(3)'`;
  const cwd = w.workspace('app', { git: true, files: { 'package.json': '{}' } });
  const { stdout, stderr } = await w.run(['bash', '-ec', script], { cwd });
  expect(stdout, stderr).toBe('2.3.3\ntrue\n');
  expect(registry.requests).toContain('/is-number/-/is-number-6.0.0.tgz');
});
