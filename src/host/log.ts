import { printableLines, shellWord } from '../shared/text.ts';

export interface LogEntry {
  /**
   * `output` is what a build or an install printed: all of it with `SANDY_VERBOSE`, else its end if it failed. `replay`
   * is text that a background supervisor saved earlier.
   */
  level: 'info' | 'warning' | 'error' | 'detail' | 'output' | 'replay';
  /** It may quote a sandbox, control characters included. */
  text: string;
  /** On the `info` entries with which a step of a build or an install starts and ends. Steps can overlap. */
  step?: { number: number; of: number; state: 'started' | 'done' | 'failed' | 'cancelled' };
}

const COLOURS = { info: 36, warning: 33, error: 31, detail: 90 } as const;
const LABELS = { info: '', warning: 'Warning: ', error: 'Error: ', detail: '' };

/** All that sandy says to the operator. Whoever makes the log decides where it goes. */
export class Log {
  /** 1 shows steps with their times, 2 also commands, 3 also the plan. */
  verbosity = 0;
  private readonly sink: (entry: LogEntry) => void;
  private readonly startedAt: number;
  private readonly secrets = new Set<string>();

  /** Steps are timed from `startedAt`, on the clock of `performance.now()`. */
  constructor(sink: Log['sink'] = () => undefined, startedAt = performance.now()) {
    this.sink = sink;
    this.startedAt = startedAt;
  }

  info(text: string): void {
    this.write({ level: 'info', text });
  }

  warn(text: string): void {
    this.write({ level: 'warning', text });
  }

  error(cause: string, fix?: string): void {
    this.write({ level: 'error', text: fix ? `${cause}\n${fix}` : cause });
  }

  step(text: string): void {
    if (this.verbosity >= 1) this.detail(1, `${Math.round(performance.now() - this.startedAt)} ms  ${text}`);
  }

  command(argv: readonly string[]): void {
    if (this.verbosity >= 2) this.detail(2, `$ ${argv.map(shellWord).join(' ')}`);
  }

  detail(level: number, text: string): void {
    if (this.verbosity >= level) this.write({ level: 'detail', text });
  }

  output(text: string): void {
    this.write({ level: 'output', text });
  }

  replay(text: string): void {
    if (text) this.write({ level: 'replay', text });
  }

  /** From now on these values are redacted, wherever they turn up. */
  hide(values: Iterable<string>): void {
    for (const value of values) if (value.length >= 8) this.secrets.add(value);
  }

  hidden(): string[] {
    return [...this.secrets];
  }

  redact(text: string): string {
    return [...this.secrets].reduce((shown, secret) => shown.replaceAll(secret, '[redacted]'), text);
  }

  write(entry: LogEntry): void {
    this.sink({ ...entry, text: this.redact(entry.text) });
  }
}

/** An entry as the operator reads it, with control characters made visible. */
export function formatEntry({ level, text }: LogEntry, { isTerminal = false, colour = false } = {}): string {
  if (level === 'output') return text;
  if (level === 'replay') return printableLines(text);
  const prefix = colour ? `\x1b[${COLOURS[level]}m[sandy]\x1b[0m` : '[sandy]';
  // The terminal may be in raw mode, where a line feed alone does not return the cursor.
  const end = isTerminal ? '\r\n' : '\n';
  return `${prefix} ${printableLines(LABELS[level] + text).replaceAll('\n', `${end}        `)}${end}`;
}
