// The terminal while the dashboard has it: what is drawn, and where keys go.
import type { Overview, Row } from '../../api/overview.ts';
import type { Paint } from '../terminal/styles.ts';
import { type Dialog, moved, type Page, pager, picker, textField } from './dialogs.ts';
import { type Frame, listView } from './list-view.ts';
import { GUTTER, inert, keyLines } from './text.ts';
import {
  type Component,
  ProcessTerminal,
  parseKey,
  setCapabilities,
  TuiAltScreen,
  truncateToWidth,
} from './toolkit.ts';

export interface ListKeys {
  shown: [key: string, does: string][];
  /** `row` is the selected one, among those of the last frame. */
  press(key: string, row: Row | undefined): void;
}

/** tmux and the Linux console send these, and the library has no name for them. */
const VT220_KEYS = new Map([
  ['\x1b[1~', 'home'],
  ['\x1b[4~', 'end'],
]);

export class Screen implements Component {
  readonly capturesViewportInput = true;
  isOpen = false;
  private readonly terminal = new ProcessTerminal();
  private readonly tui = new TuiAltScreen(this.terminal, false, undefined, { mouse: false });
  private readonly overview: Overview;
  private readonly keys: ListKeys;
  private readonly paint: Paint;
  private dialog: Dialog | undefined;
  /** What the last frame showed. A key acts on that, whatever has changed since. */
  private drawn: { dialog?: Dialog; rows: Row[] } = { rows: [] };
  private selected: Row | undefined;
  private status: { text: string; quote?: string } = { text: '' };

  constructor(overview: Overview, keys: ListKeys, paint: Paint) {
    this.overview = overview;
    this.keys = keys;
    this.paint = paint;
    // Otherwise the library would run tmux to ask about images and links, and the dashboard has neither.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });
    this.tui.setLayoutRoot(this);
    this.tui.setFocus(this);
  }

  open(): void {
    this.isOpen = true;
    this.tui.start();
    this.tui.requestRender(true);
  }

  /** Gives the terminal back as it was. */
  close(): void {
    if (this.isOpen) this.tui.stop({ preserveScreen: true });
    this.isOpen = false;
  }

  redraw(): void {
    if (this.isOpen) this.tui.requestRender();
  }

  /** Sets the line above the keys. `quote` may hold a sandbox's words. */
  say(text: string, quote?: string): void {
    this.status = { text, quote };
    this.redraw();
  }

  /** Gives the letter that was pressed, or `undefined` for none of them. */
  read(page: Page, choices: Record<string, string> = {}): Promise<string | undefined> {
    return this.show((done) => pager(page, choices, done));
  }

  async confirm(page: Page): Promise<boolean> {
    return (await this.read(page, { y: 'yes', n: 'no' })) === 'y';
  }

  async choose<T>(title: string, items: T[], labelOf: (item: T) => string): Promise<T | undefined> {
    return items[
      items.length === 1 ? 0 : ((await this.show<number>((done) => picker(title, items.map(labelOf), done))) ?? -1)
    ];
  }

  ask(title: string, initial = ''): Promise<string | undefined> {
    return this.show((done) => textField(title, initial, done));
  }

  render(width: number): string[] {
    const { dialog, paint, status } = this;
    const keys = keyLines(dialog?.keys ?? this.keys.shown, width, paint);
    const frame = { width, height: Math.max(1, this.terminal.rows - keys.length - 1), paint };
    const body = dialog
      ? [paint('bold', dialog.title), ...dialog.body({ ...frame, height: frame.height - 1 })]
      : this.renderList(frame);
    this.drawn.dialog = dialog;
    const quote = status.quote ? ` ${GUTTER}${inert(status.quote.replace(/\s+/g, ' ').trim())}` : '';
    const lines = [
      ...Array.from({ length: frame.height }, (_, index) => body[index] ?? ''),
      paint('bold', status.text) + quote,
      ...keys,
    ];
    return lines.map((line) => truncateToWidth(line, width, '…'));
  }

  handleInput(data: string): void {
    const { dialog, drawn } = this;
    const key = parseKey(data) ?? VT220_KEYS.get(data);
    if (key === 'ctrl+c') this.keys.press(key, undefined);
    // A key that was typed ahead must not answer a question that nobody has seen.
    else if (dialog && (dialog === drawn.dialog || dialog.takesText)) dialog.press(key, data);
    else if (!dialog && key) {
      this.status = { text: '' };
      this.selected = drawn.rows[moved(drawn.rows.indexOf(this.selected as Row), key, drawn.rows.length)];
      this.keys.press(key, this.selected);
    }
    this.redraw();
  }

  invalidate(): void {
    this.redraw();
  }

  private renderList(frame: Frame): string[] {
    const rows = this.overview.rows();
    // The selection stays with its sandbox as the order changes. If that has gone, the one in its place gets it.
    const place = Math.min(rows.length - 1, Math.max(0, this.drawn.rows.indexOf(this.selected as Row)));
    this.selected = rows.find((row) => row === this.selected) ?? rows[place];
    this.drawn = { rows };
    const { lines, shown } = listView(rows, this.selected, frame);
    setImmediate(() => {
      for (const row of shown) this.overview.loadDetails(row);
    });
    return lines;
  }

  private show<T>(make: (done: (result?: T) => void) => Dialog): Promise<T | undefined> {
    return new Promise((resolve) => {
      this.dialog = make((result) => {
        this.dialog = undefined;
        resolve(result);
      });
      this.status = { text: '' };
      this.redraw();
    });
  }
}
