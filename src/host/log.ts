import { printableLines, shellWord } from '../shared/text.ts';

const COLOURS = { info: 36, warning: 33, error: 31, detail: 90 } as const;

/** All that sandy says to the operator. It goes to stderr, with control characters made visible. */
export class Log {
  /** 1 shows steps with their times, 2 also commands, 3 also the plan. */
  verbosity = 0;
  private readonly output: { write(text: string): unknown; isTTY?: boolean } | undefined;
  private readonly secrets = new Set<string>();

  constructor(output?: Log['output']) {
    this.output = output;
  }

  info(text: string): void {
    this.say('info', text);
  }

  warn(text: string): void {
    this.say('warning', `Warning: ${text}`);
  }

  error(cause: string, fix?: string): void {
    this.say('error', fix ? `Error: ${cause}\n${fix}` : `Error: ${cause}`);
  }

  step(text: string): void {
    if (this.verbosity >= 1) this.detail(1, `${Math.round(performance.now())} ms  ${text}`);
  }

  command(argv: readonly string[]): void {
    if (this.verbosity >= 2) this.detail(2, `$ ${argv.map(shellWord).join(' ')}`);
  }

  detail(level: number, text: string): void {
    if (this.verbosity >= level) this.say('detail', text);
  }

  /** Passes on what another process's log has written. */
  repeat(text: string): void {
    (this.output ?? process.stderr).write(printableLines(text));
  }

  /** From now on these values are redacted, wherever they turn up. */
  hide(values: Iterable<string>): void {
    for (const value of values) if (value.length >= 8) this.secrets.add(value);
  }

  private say(kind: keyof typeof COLOURS, text: string): void {
    const output = this.output ?? process.stderr;
    let shown = text;
    for (const secret of this.secrets) shown = shown.replaceAll(secret, '[redacted]');
    const prefix = output.isTTY && !process.env.NO_COLOR ? `\x1b[${COLOURS[kind]}m[sandy]\x1b[0m` : '[sandy]';
    // The terminal may be in raw mode, where a line feed alone does not return the cursor.
    const end = output.isTTY ? '\r\n' : '\n';
    output.write(`${prefix} ${printableLines(shown).replaceAll('\n', `${end}        `)}${end}`);
  }
}
