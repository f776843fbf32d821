import { appendFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutSuggestion } from '../../../src/agents/claude/input-box.ts';
import * as claude from '../../../src/agents/claude/transcript.ts';
import * as codex from '../../../src/agents/codex/transcript.ts';
import * as gemini from '../../../src/agents/gemini/transcript.ts';
import * as grok from '../../../src/agents/grok/transcript.ts';
import { agentNamed } from '../../../src/agents/index.ts';
import * as opencode from '../../../src/agents/opencode/events.ts';
import { subcommandAt } from '../../../src/agents/prompt.ts';
import { world } from '../../lab/index.ts';

const said = (text: string, timestamp = new Date(Date.now() + 1000).toISOString(), more = {}) =>
  `${JSON.stringify({ type: 'assistant', timestamp, message: { content: [{ type: 'text', text }] }, ...more })}\n`;

test('only whole, new lines of the main conversation are told, and each once', () => {
  const w = world();
  const old = w.write('.claude/projects/app/old.jsonl', said('before the start'));
  symlinkSync('app', join(w.home, '.claude/projects/link'));
  const told: string[] = [];
  const follower = claude.follow(
    { home: w.home },
    (event) => event.text && told.push(`${event.conversation}: ${event.text}`),
  );
  const line = Buffer.from(said('日本'));
  const cut = line.indexOf('本') + 1;
  appendFileSync(old, line.subarray(0, cut));
  follower.catchUp();
  expect(told).toEqual([]);
  appendFileSync(old, line.subarray(cut));
  appendFileSync(
    old,
    `not json\n${'x'.repeat(9 << 20)}\n${said('of a subagent', undefined, { isSidechain: true })}${said('last')}`,
  );
  w.write('.claude/projects/new/fork.jsonl', said('copied history', '2020-01-01T00:00:00Z') + said('forked'));
  for (const _ of [1, 2]) follower.catchUp();
  expect(told).toEqual(['old: 日本', 'old: last', 'fork: forked']);
});

test('no record makes a reader throw, or give an entry that is no text', () => {
  const names =
    'type payload item content message text params update sessionUpdate toolCalls properties part info source error state';
  const words =
    'user assistant gemini event_msg session_meta item_completed CommandExecution task_complete tool_call tool text message.part.updated session.error __proto__ constructor';
  const { record } = fc.letrec((tie) => ({
    record: fc.dictionary(fc.constantFrom(...names.split(' ')), tie('value'), { minKeys: 2 }),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(...words.split(' '), null, 1),
      tie('record'),
      fc.array(tie('value'), { maxLength: 2 }),
    ),
  }));
  fc.assert(
    fc.property(fc.array(record, { maxLength: 4 }), (records) => {
      const readers = [
        (it) => claude.readRecord(it, 'c'),
        (it) => grok.readRecord(it, 'c'),
        codex.reader('c'),
        gemini.reader('c'),
        opencode.reader(),
      ];
      const events = readers.flatMap((read) => records.flatMap((it) => read(it)));
      expect(
        events.filter(({ kind, text }) => !['state', 'change'].includes(kind) && typeof text !== 'string'),
      ).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each([
  ['\x1b[39m❯\u00a0\x1b[2mTry "mend it"\x1b[0m', '❯\u00a0'],
  ['❯\u00a0\x1b[7mr\x1b[0;2mun the tests\x1b[0m', '❯\u00a0'],
  ['❯\u00a0draft\x1b[2m hint\x1b[0m', '❯\u00a0draft hint'],
])("Claude Code's input box %j reads as %j", (styled, plain) => {
  expect(withoutSuggestion(styled)).toBe(plain);
});

test("a long draft in Codex's input box is read at once", async () => {
  const screen = `› first\n${'  a line of several words\n'.repeat(40)}`;
  const inside = await agentNamed('codex').inside();
  const pane = (end: string) => ({ screen: async () => screen + end });
  expect([await inside.state(pane('')), await inside.state(pane('\n  more\n───\n  GPT · ~/app'))]).toEqual([
    'starting',
    'ready',
  ]);
});

test.each([
  ['exec hello', 0],
  ['-m gpt --search -c a=b e hello', 5],
  ['-m exec hello', undefined],
  ['hello exec', undefined],
  ['-p exec', undefined],
  ['-- exec', undefined],
])('the headless subcommand of codex %s is at %s', (line, at) => {
  expect(subcommandAt(line.split(' '), agentNamed('codex'), 'headless')).toBe(at);
});
