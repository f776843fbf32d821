import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';
import { AGENTS, MODELS } from '../agents/kit.ts';
import { library } from './kit.ts';

test.for(AGENTS)('$name answers a prompt, and a later handle continues it', { timeout: 240_000 }, async ({ name }) => {
  const w = on(NATIVE, world({ env: MODELS }));
  const options = { workspace: w.workspace('app', { git: true }), agent: name };
  const model = await w.model(({ input, afterTool }) => {
    if (input.includes('second-words')) return { text: 'Second.' };
    return afterTool ? { text: 'First,\nin two lines.' } : { shell: 'echo made >file' };
  });
  const { open } = library(w);

  const box = await open(options);
  const first = await box.prompt('--first-words');
  expect(first).toEqual({ text: 'First,\nin two lines.', agent: name, conversation: expect.any(String) });
  expect((await box.exec(['cat', 'file'])).stdout).toBe('made\n');
  await box.close();

  const second = await (await open(options)).prompt('second-words', { continue: first.conversation });
  expect(second).toEqual({ ...first, text: 'Second.' });
  expect(model.requests.some(({ body }) => body.includes('second-words') && body.includes('in two lines.'))).toBe(true);
});

test('a prompt gets the arguments of SANDY_AGENT_ARGS', async () => {
  const w = on(NATIVE, world({ env: { SANDY_AGENT_ARGS: '--append-system-prompt configured-words' } }));
  const model = await w.model(() => ({ text: 'Done.' }));
  await (await library(w).open({ workspace: w.workspace('app') })).prompt('go');
  expect(model.heard('configured-words')).toBe(true);
});

test("a turn that the provider refuses rejects with the agent's reason, and the sandbox goes on", async () => {
  const w = on(NATIVE, world());
  const provider = createServer((request, response) => {
    request.resume();
    response.writeHead(400, { 'content-type': 'application/json' });
    response.end('{"type":"error","error":{"type":"invalid_request_error","message":"no-such-model"}}');
  });
  await new Promise((listening) => provider.listen(0, '127.0.0.1', listening));
  w.defer(() => provider.close().closeAllConnections());
  const settings = { ANTHROPIC_BASE_URL: `http://127.0.0.1:${provider.address().port}` };
  const box = await library(w).open({ workspace: w.workspace('app'), settings });

  await expect(box.prompt('go')).rejects.toMatchObject({
    code: 'agent_failed',
    message: expect.stringContaining('no-such-model'),
  });
  await expect(box.prompt('go', { agent: 'codex' })).rejects.toMatchObject({ code: 'invalid_argument' });
  expect((await box.exec(['true'])).status).toBe(0);
});
