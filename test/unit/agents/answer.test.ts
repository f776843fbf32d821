import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isConversationId } from '../../../src/agents/answer.ts';
import { AGENTS, agentNamed } from '../../../src/agents/index.ts';

const ID = '01a2b19e-8bc5-7bc3-a889-e217b0db2006';
const TEXT = '- The end.\n{"type":"result"}';
const lines = (...events: unknown[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');
const item = (type: string, text: string) => ({ type: 'item.completed', item: { type, text } });
const said = (content: string, role = 'assistant') => ({ type: 'message', role, content, delta: true });
const step = (type: string, text?: string) => ({ type, sessionID: ID, part: { text } });

/** The events of the real CLIs, less the fields that sandy does not read. */
const OUTPUT = {
  claude: {
    answered: [{ type: 'result', subtype: 'success', is_error: false, result: TEXT, session_id: ID }],
    failed: [{ type: 'result', subtype: 'success', is_error: true, result: 'refused key', session_id: ID }],
  },
  codex: {
    answered: [
      { type: 'thread.started', thread_id: ID },
      { type: 'error', message: 'Reconnecting... 1/5' },
      item('agent_message', 'I will look.'),
      item('agent_message', TEXT),
      item('reasoning', 'Done now.'),
      { type: 'turn.completed' },
    ],
    failed: [
      { type: 'thread.started', thread_id: ID },
      item('agent_message', 'I will look.'),
      { type: 'turn.failed', error: { message: 'refused key' } },
    ],
  },
  gemini: {
    answered: [
      { type: 'init', session_id: ID },
      said('Mend it', 'user'),
      said('I will look.'),
      { type: 'tool_use' },
      { type: 'tool_result' },
      said(TEXT.slice(0, 4)),
      said(TEXT.slice(4)),
      { type: 'result', status: 'success' },
    ],
    failed: [
      { type: 'init', session_id: ID },
      { type: 'result', status: 'error', error: { message: 'refused key' } },
    ],
  },
  opencode: {
    answered: [step('step_start'), step('text', 'I will look.'), step('step_start'), step('text', TEXT)],
    failed: [{ type: 'error', sessionID: ID, error: { name: 'APIError', data: { message: 'refused key' } } }],
  },
  grok: {
    answered: [
      { type: 'system', session_id: ID },
      { type: 'assistant', message: { content: [{ type: 'text', text: 'I will look.' }] } },
      { type: 'result', is_error: false, result: TEXT, session_id: ID },
    ],
    failed: [{ type: 'result', is_error: true, errors: ['refused key'], session_id: ID }],
  },
};

test.for(AGENTS)('$name gives its final message, or its failure', ({ name, readAnswer }) => {
  const { answered, failed } = OUTPUT[name];
  expect(readAnswer(`A hook says {hello\n${lines(...answered)}{"cut`)).toStrictEqual({ text: TEXT, conversation: ID });
  expect(readAnswer(lines(...failed))).toStrictEqual({ text: '', conversation: ID, failure: 'refused key' });
  expect(readAnswer('')).toStrictEqual({ text: '', conversation: undefined });
});

test('Claude Code may print all its events as one array', () => {
  const stdout = lines([{ type: 'system' }, ...OUTPUT.claude.answered]);
  expect(agentNamed('claude').readAnswer(stdout)).toEqual({ text: TEXT, conversation: ID });
});

test.for(['--dangerously-skip-permissions', 'latest', `../${ID}`, `${ID}\n`, 'a'.repeat(200)])(
  'no agent gives %j as a conversation',
  (id) => {
    for (const { name, readAnswer } of AGENTS) {
      const stdout = lines(...OUTPUT[name].answered).replaceAll(`"${ID}"`, JSON.stringify(id));
      expect(readAnswer(stdout)).toEqual({ text: TEXT, conversation: undefined });
    }
  },
);

test.for(AGENTS)('$name reads any output without throwing', ({ name, readAnswer }) => {
  const real = fc.constantFrom(...OUTPUT[name].answered, ...OUTPUT[name].failed);
  const anything = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant({ toString: 1, message: { toString: 1 } }));
  const damaged = real.chain((event) =>
    fc.tuple(fc.constantFrom(...Object.keys(event)), anything).map(([key, value]) => ({ ...event, [key]: value })),
  );
  const line = fc.oneof(fc.string(), fc.oneof(real, damaged, anything).map(lines));
  fc.assert(
    fc.property(fc.array(line), (output) => {
      const { text, conversation, failure = 'none' } = readAnswer(output.join('\n'));
      expect([typeof text, typeof failure]).toEqual(['string', 'string']);
      expect(conversation === undefined || isConversationId(conversation)).toBe(true);
    }),
    { seed: 17, numRuns: 300 },
  );
});

test.for(AGENTS)("$name takes a prompt with the standing arguments, and none of the launch's", async (agent) => {
  const configuredArgs = ['--standing=yes', '--continue'];
  const place = {
    args: [...configuredArgs, '-p', 'launch prompt'],
    configuredArgs,
    env: {},
    options: { flags: [], remote: true },
  };
  const { promptCommand } = await agent.inside();
  const argv = promptCommand(place, ID).join(' ');
  expect(argv).toContain('--standing=yes');
  expect(argv).toContain(ID);
  expect(argv).not.toMatch(/launch prompt|--continue|remote-control/);
  expect(promptCommand(place, undefined).join(' ')).not.toMatch(/resume|session/);
});
