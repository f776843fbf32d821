// Wherever the user keeps a model key, it reaches its own origin and stays out of the sandbox.
import { readFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Model, World } from '../../lab/index.ts';
import { secretsInside, subscriber } from './login-kit.ts';

const KEY = 'key-secret-of-the-gateway';
const HEADER = 'key-secret-in-a-header';
const BEARER = `Bearer ${KEY}`;

/** Takes one turn, and gives the model call that reached `model`. Fails if the sandbox holds a secret. */
async function turn(w: World, model: Model) {
  const cwd = w.workspace('app');
  const { stdout, stderr } = await w.sandy(['-p', 'question-1'], { cwd });
  expect(stdout, stderr).toContain('Answered question-1.');
  expect(stderr).not.toContain('[sandy] Warning');
  expect(await secretsInside(w, cwd)).toEqual([]);
  return model.requests.findLast(({ body }) => body.includes('question-1'));
}

/** The native engine shows the programs on the host's PATH, so the token lies elsewhere. */
function installGcloud(w: World) {
  w.write('../bin/gcloud', `#!/bin/sh\ncat ${w.write('vault', KEY)}\n`, 0o755);
}

/** A host that records each call, and passes it to the model in the shape of Anthropic's own API. */
async function cloud(w: World, name: string, model: Model) {
  const calls = [];
  await w.host(name).serve(async (request, response) => {
    const body = JSON.parse(String(Buffer.concat(await request.toArray())) || '{}');
    calls.push({ url: decodeURIComponent(request.url), headers: request.headers });
    // Refused a stream, Claude asks for the whole answer. That spares this host Bedrock's binary frames.
    if (!body.messages || request.url.endsWith('-response-stream')) return void response.writeHead(404).end('{}');
    const answer = await fetch(`${model.url}/v1/messages`, {
      method: 'POST',
      body: JSON.stringify({ model: 'claude', ...body }),
    });
    response.writeHead(200, { 'content-type': answer.headers.get('content-type') }).end(await answer.text());
  });
  return calls;
}

test("a gateway in Claude's settings gets its own token and headers, and never the subscription's", async () => {
  const { w, model, vendor } = await subscriber('claude', { SANDY_MODEL: 'team/opus:v1@eu' });
  vendor.signIn();
  const env = {
    ...{ ANTHROPIC_BASE_URL: `${model.url}/llm`, ANTHROPIC_AUTH_TOKEN: KEY },
    ANTHROPIC_CUSTOM_HEADERS: `X-Team: ${HEADER}`,
  };
  w.write('.claude/settings.json', JSON.stringify({ env }));
  const { url, headers, body } = await turn(w, model);
  expect([url, headers.authorization, headers['x-team']]).toEqual(['/llm/v1/messages?beta=true', BEARER, HEADER]);
  expect(JSON.parse(body).model).toBe('team/opus:v1@eu');
  expect(JSON.stringify([model.requests, vendor.requests])).not.toContain('access-secret');
});

test('apiKeyHelper runs on the host, from the account that CLAUDE_CONFIG_DIR chooses', async () => {
  const { w, model, vendor } = await subscriber('claude', { SANDY_MODEL: 'claude-sonnet-4-5[1m]' });
  vendor.signIn();
  Object.assign(w.env, { CLAUDE_CONFIG_DIR: join(w.home, '.claude-work'), ANTHROPIC_BASE_URL: model.url });
  w.write('vault', KEY);
  w.write('.claude-work/settings.json', JSON.stringify({ apiKeyHelper: 'echo ran >>~/runs; cat ~/vault' }));
  const { headers } = await turn(w, model);
  expect(headers).toMatchObject({ authorization: BEARER, 'x-api-key': KEY });
  expect(headers['anthropic-beta']).toContain('context-1m');
  expect(readFileSync(join(w.home, 'runs'), 'utf8')).toBe('ran\n');
});

test('the login that is lent, and renewed, is the one in CLAUDE_CONFIG_DIR', async () => {
  const { w, vendor } = await subscriber('claude');
  vendor.signIn();
  vendor.expire();
  w.env.CLAUDE_CONFIG_DIR = join(w.home, '.claude-work');
  w.write('.claude-work/.credentials.json', vendor.hostLogin());
  const other = '{"claudeAiOauth":{"accessToken":"the-other-account","scopes":["user:inference"]}}';
  w.write('.claude/.credentials.json', other);
  expect((await w.sandy(['-p', 'question-1'], { cwd: w.workspace('app') })).stdout).toContain('Answered question-1.');
  expect(vendor.requests.join()).not.toContain('the-other-account');
  expect([vendor.exchanges, vendor.hostLogin()]).toEqual([1, other]);
});

test.for([
  {
    name: 'Bedrock',
    host: 'bedrock-runtime.eu-west-1.amazonaws.com',
    env: { CLAUDE_CODE_USE_BEDROCK: '1', AWS_REGION: 'eu-west-1', AWS_BEARER_TOKEN_BEDROCK: KEY },
    call: { url: expect.stringMatching(/^\/model\/.*anthropic.*\/invoke$/), headers: { authorization: BEARER } },
  },
  {
    name: 'Foundry',
    host: 'shop.services.ai.azure.com',
    env: { CLAUDE_CODE_USE_FOUNDRY: '1', ANTHROPIC_FOUNDRY_RESOURCE: 'shop', ANTHROPIC_FOUNDRY_API_KEY: KEY },
    call: { url: expect.stringMatching(/^\/anthropic\/v1\/messages/), headers: { 'x-api-key': KEY } },
  },
  {
    name: 'Vertex AI',
    host: 'us-east5-aiplatform.googleapis.com',
    env: { CLAUDE_CODE_USE_VERTEX: '1', CLOUD_ML_REGION: 'us-east5', ANTHROPIC_VERTEX_PROJECT_ID: 'shop' },
    call: {
      url: expect.stringMatching(/^\/v1\/projects\/shop\/locations\/us-east5\/publishers\/anthropic\/models\//),
      headers: { authorization: BEARER },
    },
  },
])('Claude reaches $name through the broker', async ({ host, env, call }) => {
  const { w, model } = await subscriber('claude');
  installGcloud(w);
  w.write('.claude/settings.json', JSON.stringify({ env }));
  const calls = await cloud(w, host, model);
  await turn(w, model);
  expect(calls.at(-1)).toMatchObject(call);
});

test("Gemini reaches Vertex AI with gcloud's token, and the default credentials stay outside", async () => {
  const { w, model } = await subscriber('gemini', { GEMINI_MODEL: 'gemini-2.5-pro' });
  installGcloud(w);
  w.write('.config/gcloud/application_default_credentials.json', '{"refresh_token":"refresh-secret-of-gcloud"}');
  w.write('.gemini/.env', 'GOOGLE_CLOUD_PROJECT=shop\nGOOGLE_CLOUD_LOCATION=europe-west4\n');
  await w.host('europe-west4-aiplatform.googleapis.com').serve((request, response) => {
    const { method, headers } = request;
    const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    request.pipe(httpRequest(model.url + request.url, { method, headers }, relay));
  });
  expect(await turn(w, model)).toMatchObject({
    url: expect.stringContaining('/v1beta1/projects/shop/locations/europe-west4/publishers/google/models/'),
    headers: { authorization: BEARER },
  });
});

test("the key in Gemini's .env goes to the base URL beside it", async () => {
  const { w, model } = await subscriber('gemini', { GEMINI_MODEL: 'gemini-2.5-pro' });
  w.write('.gemini/.env', `GEMINI_API_KEY="${KEY}"\nGOOGLE_GEMINI_BASE_URL=${model.url}\n`);
  expect((await turn(w, model)).headers['x-goog-api-key']).toBe(KEY);
});

test("the key in Codex's auth.json goes to its openai_base_url", async () => {
  const { w, model } = await subscriber('codex');
  w.write('.codex/auth.json', JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: KEY }));
  w.write('.codex/config.toml', `openai_base_url = "${model.url}/llm"\n`);
  expect(await turn(w, model)).toMatchObject({ url: '/llm/responses', headers: { authorization: BEARER } });
});

test("Codex's login goes to the provider that has requires_openai_auth, with that provider's headers", async () => {
  const { w, model, vendor } = await subscriber('codex');
  vendor.signIn();
  const provider = `name = "Proxy"\nbase_url = "${model.url}/llm"\nrequires_openai_auth = true`;
  const headers = `http_headers = { X-Team = "${HEADER}" }`;
  w.write('.codex/config.toml', `model_provider = "proxy"\n[model_providers.proxy]\n${provider}\n${headers}\n`);
  expect(await turn(w, model)).toMatchObject({
    url: '/llm/responses',
    headers: { authorization: `Bearer ${vendor.accessToken()}`, 'chatgpt-account-id': 'account-1', 'x-team': HEADER },
  });
  expect(vendor.requests.join()).not.toContain('/codex/');
});

test("a key in OpenCode's auth.json goes to its provider's base URL", async () => {
  const { w, model } = await subscriber('opencode', { OPENCODE_MODEL: 'router/small' });
  w.write('.local/share/opencode/auth.json', JSON.stringify({ router: { type: 'api', key: KEY } }));
  const options = { baseURL: `${model.url}/llm`, headers: { 'X-Team': HEADER } };
  const router = { npm: '@ai-sdk/openai-compatible', options, models: { small: {} } };
  w.write('.config/opencode/opencode.json', JSON.stringify({ provider: { router } }));
  expect(await turn(w, model)).toMatchObject({
    url: '/llm/chat/completions',
    headers: { authorization: BEARER, 'x-team': HEADER },
  });
});
