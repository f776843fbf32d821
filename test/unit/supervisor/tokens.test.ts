// Renewal on the host, with a shell script in the place of the user's CLI.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KEY_HELPER } from '../../../src/agents/claude/keys.ts';
import { LOGIN } from '../../../src/agents/claude/login.ts';
import { agentNamed } from '../../../src/agents/index.ts';
import { createContext } from '../../../src/host/context.ts';
import { CommandStore } from '../../../src/supervisor/tokens/command-store.ts';
import { TokenKeeper } from '../../../src/supervisor/tokens/keeper.ts';
import { LoginStore } from '../../../src/supervisor/tokens/login-store.ts';
import { until, world } from '../../lab/index.ts';

const login = (accessToken: string, expiresAt: number) => JSON.stringify({ claudeAiOauth: { accessToken, expiresAt } });
const RENEWS = `echo '${login('new', 4e12)}' >~/next; mv ~/next ~/.claude/.credentials.json`;

/** `folder` is where the CLI lies. Each call of `keeper` stands for one more sandbox. */
function host(script: string, { expiresAt = 1, folder = 'bin' } = {}) {
  const w = world();
  const workspace = { path: w.workspace('app') };
  w.write('.claude/.credentials.json', login('old', expiresAt));
  w.write(`${folder}/claude`, `#!/bin/sh\necho "$(ls -A)\${ANTHROPIC_API_KEY}ran" >>~/runs\n${script}\n`, 0o755);
  const context = createContext({ ...w.env, PATH: `${w.home}/${folder}:/usr/bin:/bin` });
  const place = { agent: agentNamed('claude'), context, workspace, hide: () => undefined };
  const warnings: string[] = [];
  const keep = (store) => new TokenKeeper(store, (text) => warnings.push(text));
  return {
    ...{ w, warnings },
    keeper: () => keep(new LoginStore(place, LOGIN)),
    helper: (command: string) => keep(new CommandStore(place, KEY_HELPER, { 'apiKeyHelper:command': command })),
    runs: () => (existsSync(join(w.home, 'runs')) ? readFileSync(join(w.home, 'runs'), 'utf8') : ''),
  };
}

function skipAhead(ms: number) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => void vi.useRealTimers());
}

test('many sandboxes run the CLI once, in an empty directory and without the keys that would hide its login', async () => {
  const { w, keeper, runs, warnings } = host(`until [ -e ~/go ]; do sleep 0.02; done; ${RENEWS}`);
  const tokens = Promise.all(Array.from({ length: 6 }, () => keeper().fresh()));
  await until(runs);
  w.write('go', '');
  expect(await tokens).toMatchObject(Array(6).fill({ value: 'new' }));
  expect([runs(), warnings]).toEqual(['ran\n', []]);
});

test('a token with time left starts nothing, until the clock jumps past it', async () => {
  const { keeper, runs } = host(RENEWS, { expiresAt: Date.now() + 3_600_000 });
  const one = keeper();
  expect([await one.fresh(), runs()]).toMatchObject([{ value: 'old' }, '']);
  skipAhead(8 * 3_600_000);
  expect(await one.fresh()).toMatchObject({ value: 'new' });
});

test('a 401 for a token that has since been replaced starts nothing', async () => {
  const { keeper, runs } = host(RENEWS, { expiresAt: 4e12 });
  const one = keeper();
  one.refused({ value: 'older' });
  expect([await one.fresh(), runs()]).toMatchObject([{ value: 'old' }, '']);
  one.refused({ value: 'old' });
  expect(await one.fresh()).toMatchObject({ value: 'new' });
});

test('a renewal that fails is told once, and a sign-in on the host mends it', async () => {
  const { w, keeper, runs, warnings } = host('exit 1');
  const one = keeper();
  const failing: boolean[] = [];
  one.onHealth = (isFailing) => failing.push(isFailing);
  for (let request = 0; request < 20; request++) expect(await one.fresh()).toContain('`claude auth login`');
  expect([runs(), warnings]).toEqual(['ran\n', [expect.stringContaining('Sign in on the host')]]);
  rmSync(join(w.home, '.claude/.credentials.json'));
  expect(await keeper().fresh()).toContain('the host is signed out');
  w.write('.claude/.credentials.json', login('again', 4e12));
  expect(await one.fresh()).toMatchObject({ value: 'again' });
  expect(failing).toEqual([true, false]);
});

test("a renewal and a key helper get the env of Claude's settings, but for a key that would hide the login", async () => {
  const { w, keeper, helper, runs } = host(`[ "$ROLE" = dev ] && ${RENEWS}`);
  w.write('.claude/settings.json', JSON.stringify({ env: { ROLE: 'dev', ANTHROPIC_API_KEY: 'key' } }));
  expect([await keeper().fresh(), await helper('echo "k-$ROLE"').fresh(), runs()]).toMatchObject([
    { value: 'new' },
    { value: 'k-dev' },
    'ran\n',
  ]);
});

test('a CLI that lies in the workspace is not run', async () => {
  const { keeper, runs } = host(RENEWS, { folder: 'app/bin' });
  expect([await keeper().fresh(), runs()]).toEqual([expect.stringContaining('lies in a workspace'), '']);
});

test("a sandbox that reports one 401 after another runs the user's key helper only a few times", async () => {
  const { helper, runs } = host('');
  const one = helper('echo >>~/runs; wc -l <~/runs');
  for (let request = 0; request < 30; request++) one.refused(await one.fresh());
  await one.settled();
  expect(runs().length).toBeLessThan(8);
  const before = runs().length;
  skipAhead(6 * 60_000);
  expect(await one.fresh()).toMatchObject({ value: String(before + 1) });
});

test.for([
  ['echo key-secret; exit 3', 'it ended with status 3'],
  ['echo key-secret; echo more', 'it did not print one line'],
  ['~/app/helper', 'lies in a workspace'],
])('the key helper `%s` gives no token', async ([command, cause]) => {
  const { w, helper, runs } = host('');
  w.write('app/helper', '#!/bin/sh\necho ran >~/runs; echo key-secret', 0o755);
  const complaint = await helper(command).fresh();
  expect(complaint).toContain(cause);
  expect(complaint + runs()).not.toMatch(/key-secret|ran\n/);
});
