import { createInterface } from 'node:readline';
import { isatty } from 'node:tty';
import type { ApprovalRequest } from '../api/planning/approval-types.ts';
import type { Context } from '../host/context.ts';
import { Interrupted, SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import type { Invocation } from './flags.ts';

const YES = /^y(es)?$/i;

/** A person is there to answer. */
export function canAsk(): boolean {
  return isatty(0) && isatty(2);
}

/** Asks on stderr. Anything but a yes is a no. */
export async function confirm(question: string): Promise<boolean> {
  return YES.test(await answerTo(`${question} [y/N]`));
}

export async function askApproval(
  { log }: Context,
  { details, question, allowsReadOnly }: ApprovalRequest,
): Promise<boolean | 'read'> {
  log.info(details.join('\n  '));
  if (!allowsReadOnly) return confirm(question);
  const answer = await answerTo(`${question} [y/N, or r for read-only]`);
  return /^r(o|ead(-?only)?)?$/i.test(answer) ? 'read' : YES.test(answer);
}

function answerTo(question: string): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<string>((resolve, reject) => {
    lines.once('close', () => resolve(''));
    lines.once('SIGINT', () => reject(new Interrupted('SIGINT', 130)));
    lines.question(`[sandy] ${question} `, (answer) => resolve(answer.trim()));
  }).finally(() => lines.close());
}

/** Shows what a destructive command would do, and says whether to go ahead. */
export async function confirmPlan(
  { log }: Context,
  { flags }: Invocation,
  { heading, items, nothing }: { heading: string; items: string[]; nothing: string },
): Promise<boolean> {
  const lines = items.length > 0 ? [heading, ...items.map((item) => `  ${item}`)] : [nothing];
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
  if (items.length === 0 || flags.has('--dry-run')) return false;
  if (flags.has('--yes')) return true;
  if (!canAsk())
    throw new SandyError('no_terminal', 'There is no terminal to confirm this on.', 'To go ahead, pass --yes.');
  if (await confirm('Go ahead?')) return true;
  log.info('Nothing was changed.');
  return false;
}
