import { stripVTControlCharacters } from 'node:util';
import type { Log } from '../host/log.ts';
import { printable } from '../shared/text.ts';

/** BuildKit ends a failure with some 25 lines of its own, which repeat only the last ten of the step's. */
const KEPT_LINES = 40;
const MAX_LINE_LENGTH = 2000;
const MAX_WARNINGS = 10;
/** How a recipe says that it goes without something. BuildKit puts a step's number and a time before each line. */
const WARNING = /^(?:#\d+ [\d.]+ )?sandy: (.+)/;

/** What a builder or an installer prints. With -v all of it is passed on. Otherwise only its end and its warnings are kept. */
export class StepOutput {
  private readonly log: Log;
  private readonly lines: string[] = [];
  private readonly warnings = new Set<string>();
  private unfinished = '';

  constructor(log: Log) {
    this.log = log;
  }

  add(text: string): void {
    if (this.log.verbosity > 0) this.log.output(text);
    const lines = (this.unfinished + text).split(/[\r\n]/);
    this.unfinished = (lines.pop() ?? '').slice(0, MAX_LINE_LENGTH);
    for (const line of lines) this.keep(line);
  }

  showWarnings(): void {
    for (const warning of this.warnings) this.log.warn(warning);
  }

  showEnd(): void {
    this.keep(this.unfinished);
    if (this.log.verbosity === 0 && this.lines.length > 0) this.log.output(`${this.lines.join('\n')}\n`);
  }

  private keep(raw: string): void {
    const plain = stripVTControlCharacters(raw.slice(0, MAX_LINE_LENGTH)).replaceAll('\t', '  ').trimEnd();
    if (!plain) return;
    const warning = WARNING.exec(plain)?.[1];
    if (warning && this.warnings.size < MAX_WARNINGS) this.warnings.add(warning);
    if (this.lines.push(printable(plain)) > KEPT_LINES) this.lines.shift();
  }
}
