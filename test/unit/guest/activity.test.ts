import { expect, test } from 'vitest';
import { ActivityTracker } from '../../../src/guest/activity/tracker.ts';

/** Each step is 100 ms: a look at the pane, an entry, or `own:STATE`. Gives the activities, without repeats. */
function play(steps: string, expectsPrompt = false): string {
  const tracker = new ActivityTracker();
  tracker.expectsPrompt = expectsPrompt;
  const seen: string[] = [];
  for (const [index, step] of steps.split(' ').entries()) {
    const [, state, conversation = 'a'] = step.split(':');
    if (state) tracker.hear({ kind: 'state', state, conversation }, index * 100);
    else if (['prompt', 'message', 'tool'].includes(step))
      tracker.hear({ kind: step, text: 'x', conversation }, index * 100);
    else tracker.see(step, index * 100);
    if (seen.at(-1) !== tracker.activity) seen.push(tracker.activity);
  }
  return seen.join(' ');
}

test.each([
  ['a turn that no look saw', 'ready prompt message ready ready ready', 'idle working idle'],
  ['a pause between two steps', 'ready prompt busy message ready busy', 'idle working'],
  ['an answer that is not written yet', 'ready prompt ready ready ready ready', 'idle working'],
  ['an interrupted turn, which has no answer', `ready prompt busy${' ready'.repeat(16)}`, 'idle working idle'],
  ['a question', 'ready prompt dialog busy message ready ready ready', 'idle working waiting working idle'],
  ['a screen that hides the work', 'ready own:busy ready ready ready ready', 'idle working'],
  [
    'a conversation that quotes the screen of a busy agent',
    'ready own:busy ready own:ready busy busy busy',
    'idle working idle',
  ],
  [
    'a question that goes with its turn',
    'ready own:busy own:dialog:q ready own:ready ready ready ready',
    'idle waiting idle',
  ],
  ['a page that the user has opened', 'starting ready starting', 'starting idle'],
  ['an exit in a turn', 'ready own:busy ready exited', 'idle working exited'],
])('%s', (_name, steps, activities) => {
  expect(play(steps)).toBe(activities);
});

test.each([
  [
    'is not idle before it takes it',
    'starting ready ready prompt busy message ready ready ready',
    'starting working idle',
  ],
  ['is not idle after a dialog', 'dialog ready ready prompt', 'waiting starting working'],
  ['is idle in the end if that leaves no entry', `starting${' ready'.repeat(101)}`, 'starting idle'],
  ['may exit first', 'ready exited', 'starting exited'],
])('an agent that is started with a prompt %s', (_name, steps, activities) => {
  expect(play(steps, true)).toBe(activities);
});
