import fc from 'fast-check';
import { expect, test } from 'vitest';
import { painter } from '../../../src/cli/terminal/styles.ts';
import { pager } from '../../../src/cli/top/dialogs.ts';
import { listView } from '../../../src/cli/top/list-view.ts';
import { brief, graph } from '../../../src/cli/top/text.ts';
import { visibleWidth } from '../../../src/cli/top/toolkit.ts';

const HOSTILE = fc
  .array(
    fc.constantFrom(
      'MARK',
      '\x1b[2J',
      '\x9b',
      '\r',
      '\n',
      '\t',
      '\u202e',
      '\u200b',
      '\u0301'.repeat(9),
      '広',
      '👩‍👩‍👧',
      ' ',
      'x'.repeat(70),
    ),
  )
  .map((pieces) => pieces.join(''));

test("a sandbox's text holds no control character, and stands only to the right of the gutter", () => {
  fc.assert(
    fc.property(HOSTILE, fc.integer({ min: 40, max: 160 }), (text, width) => {
      const frame = { width, height: 30, paint: painter(false) };
      const vitals = {
        agents: [{ agent: 'claude', activity: 'idle', said: text }],
        refused: [text],
        tokens: 1,
        trafficBytes: 1,
      };
      const row = {
        id: 'a',
        workspace: '/app',
        state: 'background',
        agents: ['claude'],
        samples: [],
        vitals,
        details: { files: [{ path: text }] },
      };
      const page = pager({ title: 'Title', quote: [text] }, {}, () => undefined).body(frame);
      for (const line of [...listView([row], row, frame).lines, ...page]) {
        expect(line).not.toMatch(/[\p{Cc}\u202e\u200b]|\p{M}{4}/u);
        expect(line.split('│')[0]).not.toMatch(/MARK|広/);
      }
      expect(page.filter((line) => visibleWidth(line) > width)).toEqual([]);
    }),
    { seed: 1 },
  );
});

test('figures keep to four columns, and noise stays flat', () => {
  expect([0, 999, 999.7, 1234, 9960, 999_999, 5e9].map(brief)).toEqual([
    '0',
    '999',
    '1.0k',
    '1.2k',
    '10k',
    '1.0M',
    '5.0G',
  ]);
  expect([graph([1, 2], 3, 100), graph([0, 0, 100, 200], 3, 100)]).toEqual([' ▁▁', '▁▅█']);
});
