import { createInterface } from 'node:readline';
import { isatty } from 'node:tty';
import { Interrupted } from '../shared/errors.ts';

/** A person is there to answer. */
export function canAsk(): boolean {
  return isatty(0) && isatty(2);
}

/** Asks on stderr. Anything but a yes is a no. */
export function confirm(question: string): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<boolean>((resolve, reject) => {
    lines.once('close', () => resolve(false));
    lines.once('SIGINT', () => reject(new Interrupted('SIGINT', 130)));
    lines.question(`[sandy] ${question} [y/N] `, (answer) => resolve(/^y(es)?$/i.test(answer.trim())));
  }).finally(() => lines.close());
}
