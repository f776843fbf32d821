// What lets many sandboxes share one long-lived process.
import { spawn } from 'node:child_process';
import { getEventListeners } from 'node:events';
import { expect, test } from 'vitest';
import { followChild } from '../../../src/engines/child-process.ts';
import { createContext } from '../../../src/host/context.ts';
import { Log } from '../../../src/host/log.ts';

test("a relative path in a variable starts at the context's directory, or counts as unset", () => {
  const env = { HOME: '/h', GIT_CONFIG_GLOBAL: 'git/config', SSH_AUTH_SOCK: '/run/agent' };
  expect(createContext({ ...env }, new Log(), '/project').env).toEqual({
    ...env,
    GIT_CONFIG_GLOBAL: '/project/git/config',
  });
  expect(createContext({ ...env }).env).toEqual({ HOME: '/h', SSH_AUTH_SOCK: '/run/agent' });
});

test("an install's output goes to the log, and leaves no listener on the signal", async () => {
  const entries = [];
  const { signal } = new AbortController();
  const child = spawn('/bin/sh', ['-c', 'echo fetched >&2; exit 3'], { env: {} });
  const { status } = await followChild(child, { log: new Log((entry) => entries.push(entry)), signal });
  expect([status, entries]).toEqual([3, [{ level: 'output', text: 'fetched\n' }]]);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('an install whose signal was aborted before it started is ended', async () => {
  const child = spawn('/bin/sleep', ['60'], { env: {} });
  expect((await followChild(child, { log: new Log(), signal: AbortSignal.abort() })).status).toBe(143);
});
