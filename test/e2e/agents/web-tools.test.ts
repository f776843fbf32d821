import { expect, test } from 'vitest';
import { DOCKER, NATIVE, on, world } from '../../lab/index.ts';
import { MODELS } from './kit.ts';

// Codex has no such tool: its provider searches and opens pages for it.
const TOOLS = [
  { agent: 'claude', tool: 'WebFetch', input: (url: string) => ({ url, prompt: 'Quote it.' }) },
  { agent: 'gemini', tool: 'web_fetch', input: (url: string) => ({ url }) },
  { agent: 'opencode', tool: 'webfetch', input: (url: string) => ({ url, format: 'text' }) },
  { agent: 'grok', tool: 'web_fetch', input: (url: string) => ({ url }) },
];
const CASES = [...TOOLS.map((it) => ({ ...it, setup: NATIVE })), { ...TOOLS[1], setup: DOCKER }];

test.for(CASES)(
  "$agent's $tool reads an allowed page and not another, on $setup.name",
  { timeout: 120_000 },
  async ({ agent, tool, input, setup }) => {
    const [allowed, other] = ['docs', 'other'].map((name) => `${name}.${agent}-${setup.name}.example.com`);
    const env = { ...MODELS, SANDY_AGENT: agent, SANDY_EGRESS_STRICT: '1', SANDY_ALLOW_HOSTS: allowed };
    const w = on(setup, world({ env: { ...env, GROK_WEB_FETCH: '1', SANDY_EXTRA_ENV: 'GROK_WEB_FETCH' } }));
    await w.host(allowed).serve((_, response) => response.setHeader('content-type', 'text/plain').end('Page-words.'));
    const unlisted = await w.host(other).serve((_, response) => response.end('Unlisted-words.'));
    // Claude Code first asks its makers whether a site may be fetched.
    if (agent === 'claude')
      await w.host('api.anthropic.com').serve((_, response) => response.end('{"can_fetch":true}'));
    const urls = [allowed, other].map((name) => `https://${name}/page`);
    const model = await w.model(() => (urls[0] ? { tool, input: input(urls.shift() ?? '') } : { text: 'Done.' }));

    // By default Gemini has its provider read the page, and fetches it itself only if that fails.
    const files = {
      '.gemini/settings.json': JSON.stringify({
        experimental: { directWebFetch: true },
        general: { retryFetchErrors: false },
      }),
    };
    const result = await w.sandy(['-p', 'go'], { cwd: w.workspace('app', { git: true, files }) });
    expect(result.code, result.stderr).toBe(0);
    expect(model.heard('Page-words.'), model.turns.map((turn) => turn.input.slice(-500)).join('\n--\n')).toBe(true);
    expect([model.heard('Unlisted-words.'), unlisted.connections()]).toEqual([false, 0]);
  },
);

test("Gemini's default web_fetch passes a site on to its provider, and still refuses localhost", async () => {
  const w = on(NATIVE, world({ env: { SANDY_AGENT: 'gemini' } }));
  const urls = ['https://site.example.com/page', 'http://localhost/page'];
  const model = await w.model(() =>
    urls[0] ? { tool: 'web_fetch', input: { prompt: urls.shift() } } : { text: 'Done.' },
  );
  await w.sandy(['-p', 'go'], { cwd: w.workspace('app', { git: true }) });
  expect(model.turns.slice(1).map(({ input }) => input.includes('[Blocked Host]'))).toEqual([false, true]);
  expect(model.requests.find(({ body }) => body.includes('urlContext'))?.body).toContain('site.example.com/page');
});
