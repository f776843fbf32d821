import { isatty } from 'node:tty';
import type { Log } from '../host/log.ts';
import { printable } from '../shared/text.ts';

export interface Message {
  /** An alarm is a warning that is shown however many came before. */
  kind: 'warning' | 'alarm' | 'announcement';
  text: string;
}

const MAX_KEPT = 200;
const MAX_LENGTH = 2000;

/** What a supervisor has to tell the operator. Each attached terminal has one of these, fed by the supervisor's. */
export class Messages {
  /** The first warnings of the run. A flood of later ones cannot push them out. */
  readonly warnings: string[] = [];
  private readonly listeners = new Set<(message: Message) => void>();
  private readonly log: Log;
  private capped = 0;

  constructor(log: Log) {
    this.log = log;
  }

  tell({ kind, text: whole }: Message): void {
    const text = whole.slice(0, MAX_LENGTH);
    if (kind === 'warning' && ++this.capped > MAX_KEPT + 1) return;
    if (kind !== 'announcement') {
      const fits = kind === 'alarm' || this.capped <= MAX_KEPT;
      this.warnings.push(fits ? text : 'There are more warnings than sandy will show.');
      this.log.warn(this.warnings.at(-1) ?? '');
    }
    for (const listener of this.listeners) listener({ kind, text });
  }

  /** Returns a function that stops the listening. */
  listen(listener: (message: Message) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Makes this terminal raise a notification for each message. Returns a function that stops it. */
  raiseNotifications(): () => void {
    return this.listen(({ text }) => isatty(1) && process.stdout.write(`\x1b]9;sandy: ${printable(text)}\x07`));
  }

  /** The agent can paint over a warning. So meanwhile each raises a notification too, and all are repeated after. */
  async whileScreenIsTaken<T>(action: () => Promise<T>): Promise<T> {
    const stop = this.raiseNotifications();
    const before = this.warnings.length;
    try {
      return await action();
    } finally {
      stop();
      for (const warning of this.warnings.slice(before)) this.log.warn(warning);
    }
  }
}
