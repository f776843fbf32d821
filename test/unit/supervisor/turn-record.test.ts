import { expect, test } from 'vitest';
import { TurnRecord } from '../../../src/supervisor/activity/turn-record.ts';

test.each([
  ['its own answer', 'prompt:ours tool:ls message:Done', { answer: 'Done' }],
  ['nothing of the turn before', 'prompt:other message:Theirs prompt:ours message:Done', { answer: 'Done' }],
  [
    'nothing of a turn that follows at once',
    'prompt:ours message:Done prompt:notice tool:ls message:Noted',
    { answer: 'Done' },
  ],
  [
    'its own failure, though the next turn succeeds',
    'prompt:ours error:Overloaded prompt:notice message:Noted',
    { answer: '', failure: 'Overloaded' },
  ],
  [
    'its own answer, though the next turn fails',
    'prompt:ours message:Done prompt:notice error:Overloaded',
    { answer: 'Done' },
  ],
  [
    'the answer after a prompt that steered it',
    'prompt:ours message:Looking tool:ls prompt:also message:Both',
    { answer: 'Both' },
  ],
])('a sent prompt gets %s', (_, entries, result) => {
  const turn = new TurnRecord('ours');
  for (const [kind, text] of entries.split(' ').map((it) => it.split(':')))
    turn.add({ agent: 'codex', conversation: 'c', kind, text });
  expect(turn.result('idle')).toEqual(result);
});
