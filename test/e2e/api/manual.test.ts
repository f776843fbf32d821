// The manual's examples, as a user has them: in a project of their own that has installed the packed tarball.
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { leftovers, NATIVE, on, sharedWorld } from '../../lab/index.ts';
import { ROOT } from './kit.ts';

const w = on(NATIVE, sharedWorld({ env: { npm_config_offline: 'true' } }));
const project = join(w.root, 'orchestrator');
const TSC = [process.execPath, join(ROOT, 'node_modules/typescript/bin/tsc')];
const FLAGS = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--lib', 'esnext', '--types', 'node'];
const EXAMPLES = [...readFileSync(join(ROOT, 'docs/library.md'), 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(
  ([, code]) => code.replaceAll('/home/me', w.home),
);
const PRINTS = [
  /^answer 1 0 .*the tests pass/s,
  /^answer 3\n$/,
  /sandy refused.*allowed unlisted\.example\.com/s,
  /^idle answer 4\nprompt\nmessage\n$/,
  /^[1-9]\d* true\n$/,
  /^written right\.txt\n$/,
  /^approved at 20.*stored: true/s,
  /^not_found Check the path/,
];

async function succeeds(argv: string[], cwd = project) {
  const result = await w.run(argv, { cwd });
  expect(result, result.stdout + result.stderr).toMatchObject({ code: 0 });
  return result;
}

beforeAll(async () => {
  const copy = join(w.root, 'clone');
  for (const name of ['src', 'scripts', 'docs', 'dist', 'package.json', 'tsconfig.json'])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  // The other half of `prepare` is the build, which is copied. cli/install runs all of it.
  await succeeds([process.execPath, 'scripts/declarations.mjs'], copy);
  await succeeds(['npm', 'pkg', 'delete', 'scripts.prepare'], copy);
  const tarball = (await succeeds(['npm', 'pack', '--silent'], copy)).stdout.trim();
  w.write(join(project, 'package.json'), '{"type": "module"}');
  await succeeds(['npm', 'install', '--no-audit', join(copy, tarball)]);
  symlinkSync(join(ROOT, 'node_modules/@types'), join(project, 'node_modules/@types'));
  const files = EXAMPLES.map((code, index) => w.write(join(project, `example${index}.ts`), code));
  await succeeds([...TSC, ...FLAGS, ...files]);

  w.workspace('shop', { git: true, files: { 'package.json': '{"scripts": {"test": "echo the tests pass"}}' } });
  w.workspace('billing');
  const model = await w.model(() => ({ text: `answer ${model.turns.length}` }));
});

test('each example compiles, runs, and leaves nothing running', { timeout: 240_000 }, async () => {
  expect(EXAMPLES.length).toBe(PRINTS.length);
  // The first is plain JavaScript too.
  w.write(join(project, 'example0.js'), EXAMPLES[0]);
  for (const [index, pattern] of PRINTS.entries())
    expect((await succeeds([process.execPath, `example${index}.js`])).stdout).toMatch(pattern);
  expect((await leftovers(w)).filter((path) => !path.includes('node-compile-cache'))).toEqual([]);
});

test('the types refuse a wrong call, and CommonJS gets the same classes', async () => {
  const wrong = w.write(
    join(project, 'wrong.ts'),
    EXAMPLES[0].replace("['npm', 'test']", "'npm test'").replace('{ text }', '{ txt }'),
  );
  const { stdout } = await w.run([...TSC, ...FLAGS, '--noEmit', wrong], { cwd: project });
  expect(stdout).toMatch(/'txt' does not exist on type 'PromptResult'.*'string' is not assignable/s);
  const both =
    "import('sandy').then((it) => console.log(it.Sandy === require('sandy').Sandy, require('sandy/package.json').name))";
  expect((await succeeds([process.execPath, '--input-type=commonjs', '-e', both])).stdout).toBe('true sandy\n');
});
