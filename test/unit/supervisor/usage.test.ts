// The usage service on the real gateway, between a client and a provider on loopback.
import { once } from 'node:events';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, createServer as createTcpServer, type Server } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { Refusal } from '../../../src/gateway/failure.ts';
import { Gateway } from '../../../src/gateway/index.ts';
import { Traffic } from '../../../src/gateway/traffic.ts';
import { readUsage, type UsageRecord } from '../../../src/gateway/usage/stored.ts';
import { createContext } from '../../../src/host/context.ts';
import type { SandboxEvent } from '../../../src/supervisor/event-types.ts';
import { usageService } from '../../../src/supervisor/services/usage.ts';
import { Session } from '../../../src/supervisor/session.ts';
import { until, type World, world } from '../../lab/index.ts';

const LAUNCHED_AT = '2030-01-02T03:04:05Z';
const PROMPT = JSON.stringify({ model: 'asked', input: '' }).padEnd(400);
const used = (input: number, model = 'm') =>
  JSON.stringify({ model, usage: { input_tokens: input, output_tokens: 1 } });

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

async function metered({ tokenBudget = undefined as number | undefined, adopted = false, w = world() as World } = {}) {
  const provider = {
    requests: [] as IncomingMessage[],
    answer: (response: ServerResponse): unknown => response.end(used(99)),
  };
  const port = await listen(
    createServer((request, response) => {
      provider.requests.push(request.resume().on('end', () => provider.answer(response)));
    }),
  );
  const upstream = `http://127.0.0.1:${port}`;
  const broker = [
    { name: 'model', upstream, agent: 'one' },
    { name: 'down', upstream: 'http://127.0.0.1:1', agent: 'one' },
    { name: 'mcp', upstream, agent: 'two', serves: 'mcp' as const },
  ];
  const guest = { agents: [{ name: 'one' }, { name: 'two' }] };
  const plan = {
    sandbox: { id: 'app', workspace: w.home },
    sandboxDir: w.home,
    launchedAt: LAUNCHED_AT,
    command: { kind: 'headless' },
    tokenBudget,
    broker,
    guest,
  };
  const session = new Session(createContext({ ...w.env }), plan as never, {} as never, 'none');
  const events: SandboxEvent[] = [];
  session.events.subscribe((event) => events.push(event));
  session.adopted = adopted;
  let arrived = 0;
  session.brokerSteps.push((outbound) => ++arrived && outbound);
  usageService(session);
  onTestFinished(() => session.cleanUps[0]());
  const gateway = new Gateway({
    plan: { mode: 'strict', builtIn: [], allow: [`localhost:${port}`], lan: ['127.0.0.1/32'], hostPorts: [] } as never,
    routes: broker,
    secrets: {},
    steps: session.brokerSteps,
    env: {},
    traffic: new Traffic({ logAllowed: false, log: () => undefined, refused: () => undefined }),
    lateEntries: async () => [],
  });
  const proxy = await gateway.http();
  const proxyPort = await listen(createTcpServer((socket) => proxy.serve(socket, { kind: 'proxy' })));
  const start = (path = '/model/v1/messages', method = 'POST', headers = {}) =>
    httpRequest({ host: '127.0.0.1', port: proxyPort, path, method, headers, agent: false })
      .on('error', () => undefined)
      .end(method === 'POST' ? PROMPT : undefined);
  const usage = () => session.handlers.usage?.({}) as UsageRecord;
  return {
    ...{ w, session, provider, events, start, usage },
    arrived: () => arrived,
    rows: () => usage().agents[0].models,
    setBudget: (tokens: number) => session.handlers.setTokenBudget?.({ tokens }),
    async call(...args: Parameters<typeof start>) {
      const [answer] = await once(start(...args), 'response');
      return { status: answer.statusCode, body: await text(answer) };
    },
  };
}

test('at the cap nothing reaches the provider, the operator is told once, and a higher cap lets work go on', async () => {
  const box = await metered({ tokenBudget: 150 });
  expect([(await box.call()).body, (await box.call()).body]).toEqual([used(99), used(99)]);
  for (const { status, body } of [await box.call(), await box.call()])
    expect([status, JSON.parse(body).error.message]).toEqual([400, expect.stringContaining('budget (200 of 150)')]);
  expect([box.provider.requests.length, box.usage().total_tokens]).toEqual([2, 200]);
  expect(box.events).toMatchObject([
    { type: 'budget-exhausted', used: 200, budget: 150 },
    { type: 'warning', urgent: true, text: expect.stringContaining('sandy --token-budget') },
  ]);

  await box.setBudget(201);
  expect([(await box.call()).status, (await box.call()).status]).toEqual([200, 400]);
  expect(box.events.slice(2, 4)).toMatchObject([{ type: 'budget-set' }, { type: 'budget-exhausted', budget: 201 }]);
});

test.each([
  ['GET', '/model/v1/models', 200],
  ['POST', '/model/v1/messages/count_tokens?beta=true', 200],
  ['POST', '/model/v1internal:loadCodeAssist', 200],
  ['POST', '/model/v1/projects/p/locations/global/publishers/anthropic/models/count-tokens:rawPredict', 200],
  ['POST', '/model/model/anthropic.claude-v1%3A0/count-tokens', 200],
  ['POST', '/mcp/v1/messages', 200],
  ['POST', '/model/v1/projects/p/locations/global/publishers/anthropic/models/claude@1:streamRawPredict', 400],
  ['POST', '/model/model/anthropic.claude-v1%3A0/invoke-with-response-stream', 400],
  ['POST', '/model/model/anthropic.claude%2Finvoke%3F/count-tokens', 400],
  ['POST', '/model/v1/messages?x=/messages/count_tokens', 400],
  ['POST', '/model/v1/messages#/messages/count_tokens', 400],
  ['POST', '/model/v1/messages;/messages/count_tokens', 400],
  ['POST', '/model/v1/something-new', 400],
])('at the cap, %s %s gets %d and costs nothing', async (method, path, status) => {
  const box = await metered({ tokenBudget: 1 });
  await box.call();
  expect([(await box.call(path, method)).status, box.usage().total_tokens]).toEqual([status, 100]);
});

test('a WebSocket never reaches the provider', async () => {
  const box = await metered();
  const answer = await box.call('/model/v1/responses', 'GET', { connection: 'Upgrade', upgrade: 'websocket' });
  expect([answer.status, box.provider.requests]).toEqual([426, []]);
});

test('a compressed reply passes as it is, and no encoding is asked for that could not be read', async () => {
  const box = await metered();
  const body = gzipSync(used(41));
  box.provider.answer = (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(body);
  const answer = await box.call(undefined, 'POST', { 'accept-encoding': 'zstd, gzip' });
  expect([answer.body, box.provider.requests[0].headers['accept-encoding']]).toEqual([String(body), 'gzip']);
  await until(() => box.usage().total_tokens === 42);
});

test('a reply with no counts is charged by its size and that of the request', async () => {
  const box = await metered();
  box.provider.answer = (response) =>
    response.end(JSON.stringify({ text: 'x'.repeat(80), usage: { input_tokens: 0 } }));
  await box.call();
  await box.call('/model/model/us.m-v1%3A0/invoke');
  const row = { requests: 1, estimated_requests: 1, input_tokens: 100, output_tokens: 20 };
  expect(box.rows()).toMatchObject([
    { model: 'asked', ...row },
    { model: 'us.m-v1:0', ...row },
  ]);
});

test('each piece of a reply reaches the client before the next is sent, and cutting it off is not free', async () => {
  const box = await metered({ tokenBudget: 110 });
  box.provider.answer = (response) => response.write(`data: {"delta":"${'x'.repeat(40)}"}\n\n`);
  const request = box.start();
  await once((await once(request, 'response'))[0], 'data');
  expect(box.usage().total_tokens).toBe(110);
  request.destroy();
  expect((await box.call()).status).toBe(400);
  expect(box.rows()).toMatchObject([{ estimated_requests: 1, input_tokens: 100, output_tokens: 10 }]);
});

test('a request that is cut off before any reply is not free', async () => {
  const box = await metered({ tokenBudget: 100 });
  const request = box.start();
  box.provider.answer = () => request.socket?.resetAndDestroy();
  await until(() => box.events.length > 0);
  expect(box.events[0]).toMatchObject({ type: 'budget-exhausted', used: 100 });
});

test('a request that is turned down, finds no server or fails a later step is free, and holds up no other', async () => {
  const box = await metered({ tokenBudget: 50 });
  box.provider.answer = (response) => response.writeHead(429).end('{}');
  expect([(await box.call()).status, (await box.call('/down/v1/messages')).status]).toEqual([429, 502]);
  box.session.brokerSteps.push(() => Promise.reject(new Refusal('no login')));
  expect([(await box.call()).status, (await box.call()).status]).toEqual([403, 403]);
  expect([box.usage().total_tokens, box.rows()]).toEqual([0, []]);
});

test.each([
  [undefined, 20],
  [300_000, 3],
  [1000, 1],
])('with a budget of %s, of 20 long requests at once %d reach the provider', async (tokenBudget, passing) => {
  const box = await metered({ tokenBudget });
  const held: ServerResponse[] = [];
  box.provider.answer = (response) => held.push(response);
  const calls = Array.from({ length: 20 }, () => box.call());
  await until(() => box.arrived() === 20 && held.length >= passing);
  box.provider.answer = (response) => response.end(used(128_000));
  for (const response of held) box.provider.answer(response);
  expect((await Promise.all(calls)).filter(({ status }) => status === 200)).toHaveLength(passing);
  expect(box.usage().total_tokens).toBe(passing * 128_001);
});

test('requests that had to wait go ahead when the budget turns out to suffice', async () => {
  const box = await metered({ tokenBudget: 1000 });
  const answers = await Promise.all(Array.from({ length: 9 }, () => box.call()));
  expect(answers.map(({ status }) => status)).toEqual(Array(9).fill(200));
});

test('the table of models is capped, holds no control characters, and loses no token', async () => {
  const box = await metered();
  box.provider.answer = (response) => response.end(used(1, `\x1b[2J${box.provider.requests.length}`.padEnd(500, 'x')));
  for (let count = 0; count < 105; count++) await box.call();
  expect(box.rows()).toHaveLength(101);
  expect(box.rows().at(-1)).toMatchObject({ model: '(others)', total_tokens: 10 });
  expect(box.rows()[0].model).toMatch(/^\P{Cc}{1,130}$/u);
});

test('a supervisor that takes over from a killed one keeps the count and the raised cap, and a new run does not', async () => {
  const first = await metered({ tokenBudget: 50 });
  await first.setBudget(150);
  await first.call();
  await until(() => (readUsage(first.w.home) as UsageRecord).total_tokens === 100);

  const second = await metered({ tokenBudget: 50, adopted: true, w: first.w });
  expect([(await second.call()).status, (await second.call()).status]).toEqual([200, 400]);
  expect(second.usage()).toMatchObject({
    token_budget: 150,
    agents: [
      { agent: 'one', metered: true, models: [{ requests: 2, total_tokens: 200 }] },
      { agent: 'two', metered: false },
    ],
  });
  expect((await metered({ tokenBudget: 50, w: first.w })).usage()).toMatchObject({ token_budget: 50, total_tokens: 0 });
});

test.each([
  ['damaged', (path: string) => writeFileSync(path, '')],
  ['gone', rmSync],
  ["an earlier run's", (path: string) => writeFileSync(path, readFileSync(path, 'utf8').replace('2030', '2029'))],
])('when the count is %s, a supervisor that takes over refuses until it is given a budget', async (_, spoil) => {
  const { w } = await metered({ tokenBudget: 500 });
  spoil(join(w.home, 'usage.json'));
  const box = await metered({ tokenBudget: 500, adopted: true, w });
  expect([(await box.call()).status, box.provider.requests]).toEqual([400, []]);
  expect(box.events[0]).toMatchObject({ text: expect.stringContaining('count is lost') });
  await box.setBudget(500);
  expect((await box.call()).status).toBe(200);
});

test('a run with no cap that an earlier release started goes on with none', async () => {
  expect((await (await metered({ adopted: true })).call()).status).toBe(200);
});

test('the frozen sample opens', async () => {
  const w = world();
  cpSync(join(import.meta.dirname, '../../fixtures/gateway/usage.json'), join(w.home, 'usage.json'));
  expect((await metered({ adopted: true, w })).usage()).toMatchObject({
    token_budget: 2_000_000,
    total_tokens: 48_600,
  });
});
