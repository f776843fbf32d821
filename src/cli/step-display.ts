import type { LogEntry } from '../host/log.ts';

interface Screen {
  write(text: string): void;
  /** An entry as one or more whole lines. */
  format(entry: LogEntry): string;
  /** 0 when the terminal does not say. */
  columns(): number;
}

const TICK_MS = 1000;
const ENDINGS = { done: '', failed: 'failed after ', cancelled: 'cancelled after ' } as const;
/** `[sandy] `, and room for the `^C` that a terminal echoes. */
const MARGIN = 11;

/** On a terminal: one line for each running step, with its elapsed time, redrawn below whatever else is said. */
export class StepDisplay {
  private readonly screen: Screen;
  private readonly running = new Map<number, { text: string; startedAt: number }>();
  private drawn = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(screen: Screen) {
    this.screen = screen;
  }

  show(entry: LogEntry): void {
    const lasting = this.track(entry);
    this.redraw(lasting === undefined ? '' : this.screen.format({ level: entry.level, text: lasting }));
  }

  /** Notes a step's start or end, and gives the text that is to stay on the screen. */
  private track({ level, text, step }: LogEntry): string | undefined {
    // A background supervisor that dies in a step never reports its end.
    if (level === 'error') this.running.clear();
    if (!step) return text;
    if (step.state === 'started') {
      this.running.set(step.number, { text, startedAt: performance.now() });
      return undefined;
    }
    const ended = this.running.get(step.number);
    this.running.delete(step.number);
    return ended ? `${ended.text} ${ENDINGS[step.state]}${elapsed(ended.startedAt)}` : text;
  }

  /** Replaces the running steps' lines with `lasting`, and draws them again below it. */
  private redraw(lasting: string): void {
    const erase = this.drawn > 0 ? `\r\x1b[${this.drawn}A\x1b[J` : '';
    const lines = [...this.running.values()].map(({ text, startedAt }) => this.fit(text, elapsed(startedAt)));
    this.screen.write(erase + lasting + lines.join(''));
    this.drawn = lines.length;
    clearTimeout(this.timer);
    if (lines.length > 0) this.timer = setTimeout(() => this.redraw(''), TICK_MS).unref();
  }

  /** A line that wrapped would take more rows than the next redraw erases. */
  private fit(text: string, time: string): string {
    const room = Math.max(1, (this.screen.columns() || 80) - MARGIN - time.length);
    const shown = text.length > room ? `${text.slice(0, room - 1)}…` : text;
    return this.screen.format({ level: 'info', text: `${shown} ${time}` });
  }
}

function elapsed(since: number): string {
  return `${Math.round((performance.now() - since) / 1000)} s`;
}
