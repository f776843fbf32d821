import { expect, test } from 'vitest';
import { formatEntry, Log } from '../../../src/host/log.ts';
import { Messages } from '../../../src/supervisor/messages.ts';

test('a flood of warnings is capped, and hides no alarm', () => {
  const said: string[] = [];
  const messages = new Messages(new Log((entry) => said.push(formatEntry(entry))));
  for (let count = 0; count < 1000; count++) messages.tell({ kind: 'warning', text: `planted ${count}` });
  messages.tell({ kind: 'alarm', text: 'a mount was lost' });
  expect(said.slice(199).map((line) => line.replace('[sandy] Warning: ', '').trim())).toEqual([
    'planted 199',
    'There are more warnings than sandy will show.',
    'a mount was lost',
  ]);
});
