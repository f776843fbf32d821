// What scripts/test says on a machine that cannot run everything. Real vitest writes the report that the summary reads.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { reasonToSkip } from '../../lab/micromamba.ts';

const ROOT = join(import.meta.dirname, '../../..');
const PASSING = JSON.stringify({ testResults: [{ name: 'a', assertionResults: [{ status: 'passed' }] }] });

function project(files: Record<string, string>) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), 'sandy-skips-')));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, text] of Object.entries({ 'unit.json': PASSING, 'integration.json': PASSING, ...files })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const node = (script: string, args: string[], env = {}) =>
    spawnSync(process.execPath, [join(ROOT, script), ...args], { cwd, env, encoding: 'utf8' });
  return { cwd, node, summary: (env = {}) => node('test/lab/summary.mjs', ['.'], env) };
}

test('with no lab the reason stands once, above its files, and in CI they are failures', () => {
  const { summary } = project({
    'e2e.skipped': 'the lab needs root\n',
    'test/e2e/cli/flags.test.ts': '',
    'test/e2e/cli/help.test.ts': '',
    'test/e2e/cli/kit.ts': '',
    'test/e2e/peer/send.test.ts': '',
  });
  expect(summary()).toMatchObject({
    status: 0,
    stdout: `skipped, since the lab needs root:
  test/e2e/cli/: flags, help
  test/e2e/peer/: send
2 passed, 0 failed
`,
  });
  expect(summary({ CI: 'true' })).toMatchObject({ status: 1, stdout: expect.stringMatching(/2 passed, 3 failed\n$/) });
});

test('with no micromamba just the tests that need it are skipped, and named with the reason', () => {
  const from = (name: string) => JSON.stringify(join(ROOT, 'test/lab', name));
  const { cwd, node, summary } = project({
    'tools/pnpm/bin/pnpm': '',
    'tools.test.ts': `import { test } from 'vitest';
      import { toolPrefix } from ${from('tools.ts')};
      test('uses uv', () => toolPrefix('uv'));
      test('uses pnpm', () => toolPrefix('pnpm'));`,
    'go.test.ts': `import { beforeAll, describe, test } from 'vitest';
      import { needing, skipWithout } from ${from('micromamba.ts')};
      beforeAll(() => skipWithout('toolchains'));
      describe.each([1, 2])('%s', needing('toolchains'), () => describe('go', () => test('builds', () => {})));`,
  });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  const env = { SANDY_LAB_NO_MICROMAMBA: '1', SANDY_LAB_CACHE: cwd };
  const args = ['run', '--no-cache', '--maxWorkers=1', '--reporter=json', '--outputFile=e2e.json'];
  expect(node('node_modules/vitest/vitest.mjs', args, env)).toMatchObject({ status: 0 });

  const { status, stdout } = summary();
  expect(stdout).toContain(
    "since the lab needs micromamba to install conda-forge's tools:\n  tools.test.ts: uses uv\n",
  );
  expect(stdout).toContain(
    'since the lab needs micromamba to install the toolchain images:\n  go.test.ts: every test\n',
  );
  expect([status, stdout.split('\n').at(-2)]).toEqual([0, '3 passed, 0 failed']);
  expect(summary({ CI: 'true' })).toMatchObject({ status: 1, stdout: expect.stringMatching(/3 passed, 3 failed\n$/) });
}, 60_000);

test('nothing is skipped that an earlier run installed, or on a machine with micromamba', () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('SANDY_LAB_CACHE', project({ 'tools/.done/uv': '', 'toolchain-images.tar': '' }).cwd);
  vi.stubEnv('SANDY_LAB_NO_MICROMAMBA', '1');
  expect(reasonToSkip('uv', 'toolchains', 'rbenv')).toBeUndefined();
  expect(reasonToSkip('uv', 'cluster')).toBe('the lab needs micromamba to install the Kubernetes cluster');
  vi.stubEnv('SANDY_LAB_NO_MICROMAMBA', undefined);
  expect(reasonToSkip('uv', 'cluster')).toBeUndefined();
});
