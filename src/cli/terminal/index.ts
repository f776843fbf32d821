import { isatty } from 'node:tty';
import type { Terminal } from '../../api/terminal.ts';
import { SandyError } from '../../shared/errors.ts';
import { printable } from '../../shared/text.ts';
import { relayCommand } from './command-stdio.ts';
import { describeTerminal, hasTerminal, terminalSize } from './tty.ts';

/** This process's stdio. */
export const terminal: Terminal = {
  require: requireTerminal,
  size: terminalSize,
  // A headless agent never gets a terminal, so that its output is the same wherever it goes.
  describe: (run) => ({ run, terminal: run !== 'agent' && hasTerminal() ? describeTerminal() : undefined }),
  relay: relayCommand,
  notify: (text) => isatty(1) && process.stdout.write(`\x1b]9;sandy: ${printable(text)}\x07`),
  confirm: async (question) => isatty(0) && isatty(2) && (await import('../prompt.ts')).confirm(question),
};

function requireTerminal(): void {
  if (hasTerminal()) return;
  throw new SandyError(
    'no_terminal',
    'The agent needs a terminal, and stdin or stdout is not one.',
    'Add -p "PROMPT" for one answer, or --start to run it in the background.',
  );
}
