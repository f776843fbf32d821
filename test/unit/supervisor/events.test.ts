import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { EventStream } from '../../../src/supervisor/events.ts';

const parse = (lines) =>
  lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('a flood of warnings is capped, and hides no urgent one', () => {
  const events = new EventStream();
  const said = [];
  events.subscribe((event) => said.push(event.text));
  for (let count = 0; count < 1000; count++) events.warn('guest', `planted ${count}`);
  events.warn('protection', 'a mount was lost', true);
  expect(said.slice(199)).toEqual(['planted 199', 'There are more warnings than sandy will show.', 'a mount was lost']);
});

test('a late reader gets the last thousand events, or those after a number, or only new ones', async () => {
  const events = new EventStream();
  for (let count = 1; count <= 1500; count++) events.emit({ type: 'handoffs-waiting', count });
  const readers = [{ after: 0 }, { after: 1498 }, {}, { after: 0, types: ['ended'] }].map((it) => events.lines(it));
  events.emit({ type: 'ended' });
  const [all, few, fresh, chosen] = (await Promise.all(readers.map(text))).map((it) => parse(it).map(({ seq }) => seq));
  expect([all.length, all[0], all.at(-1)]).toEqual([1001, 501, 1501]);
  expect([few, fresh, chosen]).toEqual([[1499, 1500, 1501], [1501], [1501]]);
});

test('a reader that does not read costs bounded memory, sees the gap, and still learns of the end', async () => {
  const events = new EventStream();
  const reader = events.lines({});
  for (let count = 0; count < 20_000; count++) events.emit({ type: 'handoff-announced', text: 'x'.repeat(1000) });
  events.emit({ type: 'ended' });
  expect(reader.readableLength).toBeLessThan(5 << 20);
  const [beforeLast, last] = parse(await text(reader)).slice(-2);
  expect(beforeLast.seq).toBeLessThan(5000);
  expect(last).toMatchObject({ type: 'ended', seq: 20_001 });
});
