// Signing in from inside, with no credential on the host. Claude's /login is in panes.test.ts.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { agentNamed } from '../../../src/agents/index.ts';
import { GEMINI, pressEnterUntil } from './kit.ts';
import { subscriber } from './login-kit.ts';

test.for([
  { agent: 'codex', command: ['login', '--device-auth'] },
  { agent: 'grok', command: ['login', '--device-code'] },
  { agent: 'opencode', command: ['auth', 'login', '--provider', 'openai', '--method', 'ChatGPT Pro/Plus (headless)'] },
])('a device code signs $agent in, for later runs of that sandbox', async ({ agent, command }) => {
  const { w } = await subscriber(agent, { SANDY_EGRESS_STRICT: '1', OPENCODE_MODEL: 'openai/gpt-5.5' });
  const cwd = w.workspace('app');
  const { code, stdout, stderr } = await w.sandy(['--exec', agent, ...command], { cwd });
  expect([code, stdout + stderr]).toEqual([0, expect.stringContaining('ABCD-1234')]);
  const next = await w.sandy(['-p', 'question-1'], { cwd });
  expect(next.stdout, next.stderr).toContain('Answered question-1.');
  expect(existsSync(join(w.home, agentNamed(agent).login.path))).toBe(false);
});

test('a pasted code signs Gemini in, for later runs of that sandbox', async () => {
  const { w, vendor } = await subscriber('gemini', { SANDY_EGRESS_STRICT: '1' });
  const cwd = w.workspace('app');
  const terminal = w.terminal([], { cwd });
  await terminal.waitFor(/Sign in with Google/, 90_000);
  await pressEnterUntil(terminal, () => /authorization code/.test(terminal.screen()));
  expect(terminal.screen().replace(/\s/g, '')).toMatch(/redirect_uri=https/);
  terminal.type('the-code');
  await pressEnterUntil(terminal, vendor.accessToken);
  await terminal.waitFor(GEMINI.prompt);
  await terminal.close();
  const next = await w.sandy(['-p', 'question-1'], { cwd });
  expect(next.stdout, next.stderr).toContain('Answered question-1.');
});
