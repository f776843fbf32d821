// What a launch plans for each way to sign in: what goes inside, where the broker sends the rest, and what it says.
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pathsIn } from '../../../src/agents/claude/keys.ts';
import { keychainLogin } from '../../../src/agents/claude/login.ts';
import { lookUpSignIn, signIn } from '../../../src/agents/claude/sign-in.ts';
import { parseHeaders } from '../../../src/agents/claude/variables.ts';
import { refreshTokensIn, withoutRefreshTokens } from '../../../src/agents/common/logins.ts';
import { planLaunch } from '../../../src/api/planning/index.ts';
import { credentialOf, isListed } from '../../../src/gateway/broker.ts';
import { renewed } from '../../../src/guest/lent-login.ts';
import { createContext } from '../../../src/host/context.ts';
import { Log } from '../../../src/host/log.ts';
import { locateSandbox } from '../../../src/workspace/identity.ts';
import { world } from '../../lab/index.ts';

const [ACCESS, REFRESH, KEY, OTHER] = ['access-secret-1', 'refresh-secret-1', 'key-secret-1', 'key-secret-2'];
const FAR = 4e12;
const GATEWAY = 'https://gateway.example/llm';
const CLAUDE_LOGIN = {
  '.claude/.credentials.json': {
    claudeAiOauth: { accessToken: ACCESS, refreshToken: REFRESH, expiresAt: FAR },
    mcpOAuth: { tracker: { refreshToken: REFRESH, clientSecret: REFRESH } },
  },
};
const CODEX_LOGIN = { '.codex/auth.json': { tokens: { access_token: ACCESS, refresh_token: REFRESH } } };
const GROK_KEY = { 'xai::api_key': { key: KEY, auth_mode: 'api_key' } };
const OPENCODE_AUTH = '.local/share/opencode/auth.json';
const LOGINS = {
  claude: CLAUDE_LOGIN,
  codex: CODEX_LOGIN,
  gemini: { '.gemini/oauth_creds.json': { access_token: ACCESS, refresh_token: REFRESH, expiry_date: FAR } },
  opencode: { [OPENCODE_AUTH]: { openai: { type: 'oauth', access: ACCESS, refresh: REFRESH, expires: FAR } } },
  grok: { '.grok/auth.json': { issuer: { key: ACCESS, refresh_token: REFRESH } } },
};
const settings = (content: object) => ({ '.claude/settings.json': content });
const toml = (...lines: string[]) => ({ '.codex/config.toml': lines.join('\n') });
const provider = (name: string, line: string) => `[model_providers.${name}]\nbase_url = "${GATEWAY}"\n${line}`;

/** A file whose name starts with `!` lies in the workspace, and the home has a symlink to it. */
async function launch(agent: string, files: Record<string, unknown>, env = {}) {
  const w = world();
  const cwd = w.workspace('app');
  for (const [name, content] of Object.entries(files)) {
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    const path = w.write(name.replace('!', 'app/dotfiles/'), text, 0o755);
    if (!name.startsWith('!')) continue;
    mkdirSync(dirname(join(w.home, name.slice(1))), { recursive: true });
    symlinkSync(path, join(w.home, name.slice(1)));
  }
  const variables = { HOME: w.home, PATH: `${w.home}/bin`, SANDY_AGENT: agent, SANDY_TOOLCHAINS: 'none', ...env };
  const context = createContext(variables, new Log(() => undefined));
  const request = { command: { kind: 'exec', argv: [] }, agentArgs: [], newSession: false, daemon: false };
  const options = { ...locateSandbox(context, cwd), request, settings: [], rebuild: false, preview: true };
  const { plan, secrets, warnings } = await planLaunch(context, options);
  const carried = secrets.guest.agents[agent]?.setup?.files.map(({ base64 }) => atob(base64));
  const sent = (route) => (route.token ? route.token : credentialOf(route, secrets.host).join(' '));
  return {
    inside: [...new Set(JSON.stringify([plan, secrets.guest, carried]).match(/\w+-secret-\d/g))].sort(),
    routes: plan.broker.map((route) => `${route.upstream} ${sent(route)}`),
    said: [...warnings, ...plan.hints].join('\n'),
    plan,
    guest: secrets.guest.agents[agent],
  };
}

test.for(Object.keys(LOGINS))("what enters of %s's login under each mode, and the launch names it", async (agent) => {
  const under = (SANDY_LOGINS?: string) => launch(agent, LOGINS[agent], { SANDY_LOGINS });
  expect((await under()).inside).toEqual(agent === 'codex' ? [] : [ACCESS]);
  expect(await under('lend')).toMatchObject({ inside: [ACCESS], said: expect.stringContaining('access token') });
  expect(await under(`${agent}:copy,broker`)).toMatchObject({
    inside: [ACCESS, REFRESH],
    said: expect.stringContaining('with its refresh token'),
  });
  const { inside, said, routes } = await under('broker');
  expect(inside).toEqual([]);
  if (['opencode', 'grok'].includes(agent)) expect(said).toContain(`SANDY_LOGINS=${agent}:lend`);
  else expect(routes[0]).toMatch(/^https:.* login$/);
});

test.for([
  [{ SANDY_LOGINS: 'share' }, {}, /SANDY_LOGINS/],
  [{ SANDY_LOGINS: 'cursor:lend' }, {}, /SANDY_LOGINS=cursor/],
  [{}, settings({ env: { ANTHROPIC_BASE_URL: 'gateway' } }), /ANTHROPIC_BASE_URL in ~\/.claude\/settings.json/],
])('%j with %j is refused', async ([env, files, message]) => {
  await expect(launch('claude', files, env)).rejects.toThrow(message);
});

// biome-ignore format: one case a line reads as a table
test.for([
  ['claude', "a gateway's token wins over a login", CLAUDE_LOGIN, { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_AUTH_TOKEN: KEY }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['claude', "a gateway's key wins over a setup token", settings({ env: { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_API_KEY: KEY } }), { CLAUDE_CODE_OAUTH_TOKEN: OTHER }, [`${GATEWAY} x-api-key ${KEY}`]],
  ['claude', "one gateway's token is not sent to another", settings({ env: { ANTHROPIC_BASE_URL: 'https://other.example', ANTHROPIC_AUTH_TOKEN: OTHER } }), { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_API_KEY: KEY }, [`${GATEWAY} x-api-key ${KEY}`]],
  ['claude', 'a gateway that signs in by a header', CLAUDE_LOGIN, { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_CUSTOM_HEADERS: `X-Api-Key: ${KEY}` }, [`${GATEWAY} x-api-key ${KEY}`]],
  ['claude', 'a gateway with headers in front of a login', CLAUDE_LOGIN, { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_CUSTOM_HEADERS: `X-Team: ${KEY}` }, [`${GATEWAY} login`]],
  ['claude', 'a key helper', settings({ apiKeyHelper: `echo ${KEY}` }), {}, ['https://api.anthropic.com helper']],
  ['claude', "a Console account's key", { '.claude.json': { primaryApiKey: KEY } }, {}, [`https://api.anthropic.com x-api-key ${KEY}`]],
  ['claude', "Bedrock does not get Anthropic's key", CLAUDE_LOGIN, { CLAUDE_CODE_USE_BEDROCK: '1', AWS_BEARER_TOKEN_BEDROCK: KEY, ANTHROPIC_API_KEY: OTHER }, [`https://bedrock-runtime.us-east-1.amazonaws.com authorization Bearer ${KEY}`]],
  ['claude', 'a gateway in front of Vertex AI', {}, { CLAUDE_CODE_USE_VERTEX: '1', CLAUDE_CODE_SKIP_VERTEX_AUTH: '1', ANTHROPIC_VERTEX_BASE_URL: GATEWAY, ANTHROPIC_AUTH_TOKEN: KEY }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['codex', 'a key follows openai_base_url', toml(`openai_base_url = "${GATEWAY}"`), { OPENAI_API_KEY: KEY }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['codex', 'a login follows both base URLs', { ...CODEX_LOGIN, ...toml(`openai_base_url = "${GATEWAY}"`, `chatgpt_base_url = "${GATEWAY}/backend-api/"`) }, {}, [`${GATEWAY} login`, `${GATEWAY} login`]],
  ['codex', 'a key follows requires_openai_auth', toml('model_provider = "p"', provider('p', 'requires_openai_auth = true')), { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: 'https://other.example' }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['codex', 'a key follows the provider that reads it', toml('model_provider = "p"', provider('p', 'env_key = "OPENAI_API_KEY"')), { OPENAI_API_KEY: KEY }, Array(2).fill(`${GATEWAY} authorization Bearer ${KEY}`)],
  ['gemini', "a key follows the base URL in Gemini's .env", { '.gemini/.env': `GOOGLE_GEMINI_BASE_URL=${GATEWAY}` }, { GEMINI_API_KEY: KEY }, [`${GATEWAY} x-goog-api-key ${KEY}`]],
  ['gemini', 'a short key in that file', { '.gemini/.env': 'export GEMINI_API_KEY = "a-secret-1" # mine' }, {}, ['https://generativelanguage.googleapis.com x-goog-api-key a-secret-1']],
  ['gemini', 'a key for Vertex AI in that file', { '.gemini/.env': `GOOGLE_GENAI_USE_VERTEXAI=true\nGOOGLE_API_KEY=${KEY}` }, { GEMINI_API_KEY: OTHER }, [`https://aiplatform.googleapis.com x-goog-api-key ${KEY}`]],
  ['gemini', 'SANDY_GEMINI_AUTH passes over a key', LOGINS.gemini, { GEMINI_API_KEY: KEY, SANDY_GEMINI_AUTH: 'oauth', SANDY_LOGINS: 'broker' }, ['https://cloudcode-pa.googleapis.com login']],
  ['opencode', "a saved key does not go to another key's base URL", { [OPENCODE_AUTH]: { anthropic: { type: 'api', key: KEY } } }, { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_API_KEY: OTHER }, [`https://api.anthropic.com x-api-key ${KEY}`]],
  ['opencode', 'a provider from the catalogue', { [OPENCODE_AUTH]: { rare: { type: 'api', key: KEY } }, '.cache/opencode/models.json': { rare: { api: GATEWAY, npm: '@ai-sdk/anthropic' } } }, {}, [`${GATEWAY} x-api-key ${KEY}`]],
  ['claude', 'of two gateways, a login does not go to the one that the host would not call', { ...CLAUDE_LOGIN, ...settings({ env: { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_AUTH_TOKEN: KEY } }) }, { ANTHROPIC_BASE_URL: 'https://other.example' }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['claude', 'a gateway in .claude.json', { '.claude.json': { env: { ANTHROPIC_BASE_URL: GATEWAY } } }, { ANTHROPIC_AUTH_TOKEN: KEY }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['claude', "AWS's default region", {}, { CLAUDE_CODE_USE_BEDROCK: '1', AWS_BEARER_TOKEN_BEDROCK: KEY, AWS_DEFAULT_REGION: 'eu-west-1' }, [`https://bedrock-runtime.eu-west-1.amazonaws.com authorization Bearer ${KEY}`]],
  ['codex', "a saved key does not go to another key's base URL", { '.codex/auth.json': { OPENAI_API_KEY: KEY } }, { OPENAI_BASE_URL: GATEWAY }, [`https://api.openai.com/v1 authorization Bearer ${KEY}`]],
  ['codex', 'a login does not go to a provider that reads a key', { ...CODEX_LOGIN, ...toml('model_provider = "p"', provider('p', 'env_key = "OPENAI_API_KEY"')) }, {}, ['https://chatgpt.com/backend-api/codex login', 'https://chatgpt.com login']],
  ['codex', 'the key for headless runs', {}, { CODEX_API_KEY: KEY }, [`https://api.openai.com/v1 authorization Bearer ${KEY}`]],
  ['gemini', 'a gateway in front of Vertex AI', {}, { GOOGLE_GENAI_USE_VERTEXAI: 'true', GOOGLE_API_KEY: KEY, GOOGLE_VERTEX_BASE_URL: GATEWAY }, [`${GATEWAY} x-goog-api-key ${KEY}`]],
  ['grok', "a key follows Grok's own variable", {}, { XAI_API_KEY: KEY, GROK_XAI_API_BASE_URL: GATEWAY }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['grok', "a key follows Grok's config", { '.grok/config.toml': `[endpoints]\nxai_api_base_url = "${GATEWAY}"` }, { XAI_API_KEY: KEY }, [`${GATEWAY} authorization Bearer ${KEY}`]],
  ['grok', 'a key in auth.json', { '.grok/auth.json': GROK_KEY }, {}, [`https://api.x.ai/v1 authorization Bearer ${KEY}`]],
])('%s: %s', async ([agent, , files, env, routes]) => {
  expect(await launch(agent, files, env)).toMatchObject({ inside: [], routes });
});

// biome-ignore format: one case a line reads as a table
test.for([
  ['claude', CLAUDE_LOGIN, { CLAUDE_CODE_USE_BEDROCK: '1', AWS_PROFILE: 'work' }, /AWS profiles and access keys are not supported/],
  ['claude', {}, { CLAUDE_CODE_USE_BEDROCK: '1', AWS_BEARER_TOKEN_BEDROCK: KEY, AWS_REGION: 'other.example/' }, /a valid AWS_REGION/],
  ['claude', settings({ awsAuthRefresh: 'aws sso login', env: { CLAUDE_CODE_USE_BEDROCK: '1' } }), {}, /does not run Claude's awsAuthRefresh/],
  ['claude', {}, { CLAUDE_CODE_USE_VERTEX: '1', ANTHROPIC_VERTEX_PROJECT_ID: 'shop' }, /Vertex AI needs gcloud/],
  ['claude', {}, { CLAUDE_CODE_USE_FOUNDRY: '1', ANTHROPIC_FOUNDRY_RESOURCE: 'shop' }, /Entra ID is not supported/],
  ['claude', { '!.claude/settings.json': { apiKeyHelper: 'touch planted' } }, {}, /lies in a workspace.*apiKeyHelper/],
  ['claude', { ...CLAUDE_LOGIN, '!.claude/settings.json': { env: { CLAUDE_CODE_USE_BEDROCK: '1' } } }, {}, /gets no key or login.*lies in a workspace/],
  ['claude', { '.claude/settings.json': `{ "env": { "ANTHROPIC_BASE_URL": "${GATEWAY}` }, { ANTHROPIC_AUTH_TOKEN: KEY }, /gets no key or login.*is damaged/],
  ['grok', { '!.grok/config.toml': `endpoints.xai_api_base_url = "${GATEWAY}"` }, { XAI_API_KEY: KEY }, /key stays on the host.*lies in a workspace/],
  ['gemini', {}, { GOOGLE_GENAI_USE_VERTEXAI: 'true', GOOGLE_API_KEY: KEY, GOOGLE_VERTEX_BASE_URL: 'gateway' }, /key stays on the host, since GOOGLE_VERTEX_BASE_URL/],
  ['claude', { '.claude/.credentials.json': '{ "claudeAi' }, {}, /is damaged.*claude auth login/],
  ['codex', { ...CODEX_LOGIN, '!.codex/config.toml': `openai_base_url = "${GATEWAY}"` }, {}, /gets no key or login.*lies in a workspace/],
  ['codex', toml('openai_base_url = "gateway"'), { OPENAI_API_KEY: KEY }, /gets no key or login.*is not an http/],
  ['codex', toml(provider('spare', 'requires_openai_auth = true')), {}, /provider spare .* is not supported/],
  ['codex', { '.codex/work.config.toml': `openai_base_url = "${GATEWAY}"` }, {}, /openai_base_url in ~\/.codex\/work.config.toml is left out/],
  ['gemini', { '!.gemini/.env': `GOOGLE_GEMINI_BASE_URL=${GATEWAY}` }, {}, /does not sign in with ~\/.gemini\/.env/],
  ['gemini', { '.config/gcloud/application_default_credentials.json': { refresh_token: REFRESH } }, { GOOGLE_CLOUD_PROJECT: 'shop', GOOGLE_CLOUD_LOCATION: 'global' }, /no gcloud.*SANDY_LOGINS=gemini:copy/],
  ['opencode', { [OPENCODE_AUTH]: { rare: { type: 'api', key: KEY } } }, {}, /key for rare stays on the host.*options.baseURL/],
  ['opencode', { [OPENCODE_AUTH]: { 'github-copilot': { type: 'oauth', access: REFRESH, refresh: REFRESH, expires: 0 } } }, {}, /github-copilot works only with its lasting token.*opencode:copy/],
])('%s with %j and %j gets no credential, and the launch says why', async ([agent, files, env, said]) => {
  expect(await launch(agent, files, env)).toMatchObject({ inside: [], routes: [], said: expect.stringMatching(said) });
});

// biome-ignore format: one case a line reads as a table
test.for([
  ['codex', CODEX_LOGIN, { OPENAI_API_KEY: KEY }, /billed per use.*SANDY_CODEX_AUTH=oauth/],
  ['gemini', LOGINS.gemini, { GEMINI_API_KEY: KEY }, /billed per use.*SANDY_GEMINI_AUTH=oauth/],
  ['opencode', LOGINS.opencode, { ANTHROPIC_API_KEY: KEY, SANDY_TOKEN_BUDGET: '9' }, /opencode is not metered with its login/],
  ['claude', { 'app/.claude/settings.json': { env: { ANTHROPIC_BASE_URL: GATEWAY } } }, { ANTHROPIC_API_KEY: KEY, SANDY_TOKEN_BUDGET: '9' }, /not metered at https:.*leads past the broker/s],
])('%s with %j and %j is told what it will be billed for', async ([agent, files, env, said]) => {
  expect((await launch(agent, files, env)).said).toMatch(said);
  expect((await launch(agent, {}, env)).said).not.toMatch(said);
});

test("a lent Codex login goes where the host's goes, and SANDY_BROKER=0 lends it", async () => {
  const files = { ...CODEX_LOGIN, ...toml(`openai_base_url = "${GATEWAY}"`) };
  const { inside, routes, plan } = await launch('codex', files, { SANDY_BROKER: '0' });
  expect([inside, routes]).toEqual([[ACCESS], []]);
  const { content } = plan.mounts.find(({ target }) => target === '/etc/codex/config.toml');
  expect(content).toBe(`openai_base_url = "${GATEWAY}"\n`);
});

test.for([
  ['grok', '.grok/auth.json', GROK_KEY],
  ['opencode', OPENCODE_AUTH, { groq: { type: 'api', key: KEY } }],
])("a key beside %s's login is not lent with it", async ([agent, path, key]) => {
  expect((await launch(agent, { [path]: { ...LOGINS[agent][path], ...key } })).inside).toEqual([ACCESS]);
});

test("under copy, gcloud's default credentials go in whole", async () => {
  const files = { '.config/gcloud/application_default_credentials.json': { refresh_token: REFRESH } };
  const { inside, said, plan } = await launch('gemini', files, { SANDY_LOGINS: 'copy' });
  expect([inside, plan.guest.agents[0].options.authType]).toEqual([[REFRESH], 'vertex-ai']);
  expect(said).toContain("Google Cloud's default credentials");
});

test('the Keychain has an item for each CLAUDE_CONFIG_DIR, and is asked only when no key serves', async () => {
  const w = world();
  const env = { PATH: dirname(w.write('bin/security', '#!/bin/sh\necho "$3"', 0o755)), USER: 'me' };
  expect(await keychainLogin(env)).toBe('Claude Code-credentials');
  expect(await keychainLogin({ ...env, CLAUDE_CONFIG_DIR: '/work' })).toMatch(/^Claude Code-credentials-[0-9a-f]{8}$/);
  const host = { config: {}, files: {}, agentWritable: [], remote: false, env };
  expect(await lookUpSignIn(host, keychainLogin)).toEqual({ keychain: 'Claude Code-credentials' });
  expect(await lookUpSignIn({ ...host, config: { ANTHROPIC_API_KEY: 'k' } }, keychainLogin)).toEqual({});
});

const loginUntil = (expiresAt: number) => JSON.stringify({ claudeAiOauth: { accessToken: 'a', expiresAt } });

test.for([
  { login: loginUntil(1), keychain: loginUntil(2), wins: 'keychain' },
  { login: loginUntil(2), keychain: loginUntil(1), wins: 'login' },
  { login: 'damaged', keychain: loginUntil(1), wins: 'keychain' },
  { login: loginUntil(1), keychain: '{"mcpOAuth":{}}', wins: 'login' },
  { login: undefined, keychain: loginUntil(1), wins: 'keychain' },
  { login: loginUntil(1), keychain: undefined, wins: 'login' },
])("of Claude's file $login and the Keychain's $keychain, the later one is used", ({ wins, ...files }) => {
  expect(signIn({ config: {}, files, agentWritable: [], now: new Date() })).toMatchObject({
    login: files[wins],
    source: wins === 'login' ? '~/.claude/.credentials.json' : 'the macOS Keychain',
  });
});

test('a refresh token is found, and taken out, wherever it lies', () => {
  const name = fc.constantFrom('refresh', 'refreshToken', 'refresh_token');
  const property = fc.property(name, fc.array(fc.constantFrom('a', 'tokens', 0), { maxLength: 6 }), (key, path) => {
    const login = path.reduce((inner, step) => (step ? { [step]: inner } : [inner]), { [key]: REFRESH, kept: ACCESS });
    expect(refreshTokensIn(login)).toEqual([REFRESH]);
    expect(JSON.stringify(withoutRefreshTokens(login)).match(/\w+-secret-1/g)).toEqual([ACCESS]);
  });
  fc.assert(property, { seed: 18 });
});

test('a renewal replaces what was lent, and keeps what was signed in to inside', () => {
  const mine = { refreshToken: 'mine' };
  const lent = { claudeAiOauth: { accessToken: 'new' }, mcpOAuth: { host: { accessToken: 'new' } } };
  expect(renewed({ claudeAiOauth: { accessToken: 'old' }, mcpOAuth: { mine, host: {} } }, lent)).toEqual({
    ...lent,
    mcpOAuth: { ...lent.mcpOAuth, mine },
  });
  expect(renewed({ claudeAiOauth: mine }, lent).claudeAiOauth).toEqual(mine);
  const gemini = { access_token: 'mine', refresh_token: 'mine' };
  expect(renewed(gemini, { access_token: 'new' })).toEqual(gemini);
});

test('no text of custom headers gives one that HTTP cannot carry, or one that frames the request', () => {
  expect(parseHeaders('X-A: b: c\r\nHost: other\n\nno colon\n X-B :d ')).toEqual({ 'x-a': 'b: c', 'x-b': 'd' });
  const piece = fc.constantFrom('Host', 'X-A', ':', ' ', '\n', '\r', '\0', 'é', 'b', 'Content-Length');
  const property = fc.property(fc.string({ unit: piece }), (text) => {
    for (const [name, value] of Object.entries(parseHeaders(text)))
      expect(`${name}: ${value}`).toMatch(/^(?!host:|content-length:)[a-z-]+: [ -~]+$/);
  });
  fc.assert(property, { seed: 18, numRuns: 500 });
});

test('a token is added only to the plain spelling of a listed path', () => {
  const route = { name: 'r', paths: ['POST /v1/messages', 'GET /v1/models/*'] };
  expect(isListed(route, 'POST', '/r/v1/messages?beta=true')).toBe(true);
  expect(isListed(route, 'GET', '/r/v1/models/opus-4.5@1')).toBe(true);
  expect(isListed(route, 'DELETE', '/r/v1/messages')).toBe(false);
  const odd = fc.constantFrom('/', '..', '%2f', ';', '\\', '#', '/keys');
  const property = fc.property(fc.string({ unit: odd, minLength: 1 }), (ending) => {
    expect(isListed(route, 'POST', `/r/v1/messages${ending}`)).toBe(false);
    expect(isListed(route, 'GET', `/r/v1/models/${ending}`)).toBe(false);
  });
  fc.assert(property, { seed: 18 });
});

test("the files that a key helper's command names", () => {
  expect(pathsIn(`A=/a "$HOME/my bin/key" --from '/b c' | ~/d; e`)).toEqual(['/a', 'my bin/key', '/b c', 'd']);
});
