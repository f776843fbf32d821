// The screens that open over the list: a text to read, a choice, and a line to type.

import type { Style } from '../terminal/styles.ts';
import type { Frame } from './list-view.ts';
import { GUTTER, inert, padded, quoted } from './text.ts';
import { Input, wrapTextWithAnsi } from './toolkit.ts';

export interface Dialog {
  /** sandy's own words. */
  title: string;
  keys: [key: string, does: string][];
  takesText?: true;
  body(frame: Frame): string[];
  /** `key` is the name of what `data` encodes. */
  press(key: string | undefined, data: string): void;
}

export interface Page {
  title: string;
  /** sandy's own words, above the quote. */
  notes?: string[];
  /** What comes from a sandbox, or may hold something that does. */
  quote?: string[];
  /** By the place in `quote`. */
  styleOf?(index: number): Style | undefined;
}

/** `done` gets one of the letters in `choices`, or `undefined` for Escape. */
export function pager(page: Page, choices: Record<string, string>, done: (letter?: string) => void): Dialog {
  let top = 0;
  let pageHeight = 1;
  let wrapped: { width: number; lines: [Style | undefined, string][] } | undefined;
  const wrap = (width: number): [Style | undefined, string][] => [
    ...(page.notes ?? [])
      .flatMap((note) => wrapTextWithAnsi(inert(note), width))
      .map((line): [undefined, string] => [undefined, line]),
    ...(page.quote ?? []).flatMap((text, index) =>
      quoted(text, width).map((line): [Style | undefined, string] => [page.styleOf?.(index), line]),
    ),
  ];
  return {
    title: page.title,
    keys: [...Object.entries(choices), ['↑↓', 'scroll'], ['esc', 'back']],
    body({ width, height, paint }) {
      if (wrapped?.width !== width) wrapped = { width, lines: wrap(width) };
      const { lines } = wrapped;
      pageHeight = Math.max(1, height - 1);
      top = Math.max(0, Math.min(top, lines.length - pageHeight));
      const shown = lines.slice(top, top + pageHeight).map(([style, line]) => paint(style, line));
      const below = lines.length - top - shown.length;
      return below > 0 ? [...shown, paint('yellow', `${below} more below`)] : shown;
    },
    press(key = '') {
      const moves = {
        up: -1,
        k: -1,
        down: 1,
        j: 1,
        pageUp: -pageHeight,
        pageDown: pageHeight,
        space: pageHeight,
        home: -top,
        end: 1e9,
      };
      if (Object.hasOwn(choices, key)) done(key);
      else if (key === 'escape' || key === 'q') done();
      else top += moves[key as keyof typeof moves] ?? 0;
    },
  };
}

/** The items are untrusted. `done` gets the place of the chosen one. */
export function picker(title: string, items: string[], done: (index?: number) => void): Dialog {
  let at = 0;
  return {
    title,
    keys: [
      ['↑↓', 'select'],
      ['enter', 'choose'],
      ['esc', 'back'],
    ],
    body: ({ width, height, paint }) =>
      items
        .map((item, index) =>
          paint(
            index === at ? 'inverse' : undefined,
            padded(`${index === at ? '>' : ' '} ${GUTTER}${inert(item)}`, width),
          ),
        )
        .slice(Math.max(0, at + 1 - height)),
    press(key) {
      if (key === 'enter') done(at);
      else if (key === 'escape' || key === 'q') done();
      else at = moved(at, key, items.length);
    },
  };
}

/** The field has one line, so it shows each line break of a paste as this. */
const BREAK = '↵';

export function textField(title: string, initial: string, done: (text?: string) => void): Dialog {
  const onSubmit = (text: string): void => done(text.replaceAll(BREAK, '\n'));
  const input = Object.assign(new Input(), { focused: true, onSubmit, onEscape: done });
  input.setValue(initial.replaceAll('\n', BREAK));
  return {
    title,
    takesText: true,
    keys: [
      ['enter', 'done'],
      ['esc', 'back'],
    ],
    body: ({ width }) => ['', ...input.render(width)],
    press: (_key, data) => input.handleInput(data.startsWith('\x1b[200~') ? data.replace(/\r\n?|\n/g, BREAK) : data),
  };
}

/** The place in a list after a key. */
export function moved(at: number, key: string | undefined, length: number): number {
  const moves = { up: -1, k: -1, down: 1, j: 1, pageUp: -10, pageDown: 10, home: -length, end: length };
  return Math.max(0, Math.min(length - 1, at + (moves[key as keyof typeof moves] ?? 0)));
}
