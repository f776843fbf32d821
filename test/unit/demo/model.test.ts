import { expect, test } from 'vitest';
import { runThenReport, world } from '../../lab/index.ts';

const REQUESTS = {
  '/v1/messages?beta=true': (said: object) => ({
    stream: true,
    tools: [{ name: 'Bash' }],
    messages: [{ role: 'assistant', content: 'old' }, said],
  }),
  '/v1/responses': (said: object) => ({
    tools: [{ name: 'exec_command' }],
    input: [{ role: 'assistant', content: 'old' }, said],
  }),
  '/v1/chat/completions': (said: object) => ({
    tools: [{ function: { name: 'bash' } }],
    messages: [{ role: 'assistant', content: 'old' }, said],
  }),
  '/v1beta/models/m:streamGenerateContent?alt=sse': (said: object) => ({
    tools: [{ functionDeclarations: [{ name: 'run_shell_command' }] }],
    contents: [{ role: 'model', parts: [{ text: 'old' }] }, said],
  }),
};

test.each(Object.entries(REQUESTS))(
  '%s gives the script the latest input, and carries its command',
  async (path, body) => {
    const model = await world().model(runThenReport('make all'));
    const said = path.includes('v1beta') ? { parts: [{ text: 'new' }] } : { role: 'user', content: 'new' };
    const post = async (value: object) =>
      (await fetch(model.url + path, { method: 'POST', body: JSON.stringify(value) })).text();
    expect(await post(body(said))).toContain('make all');
    expect(await post({ ...body(said), tools: [] })).not.toContain('make all');
    expect(model.turns).toMatchObject([{ input: 'new', afterTool: false }]);
    expect(model.requests).toHaveLength(2);
  },
);
