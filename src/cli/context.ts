import type { Context } from '../host/context.ts';
import { createContext } from '../host/context.ts';
import { formatEntry, Log, type LogEntry } from '../host/log.ts';
import { unless } from '../shared/errors.ts';
import { StepDisplay } from './step-display.ts';

/** Writes to stderr, and times its steps from the start of the process. */
export function stderrLog(): Log {
  const write = (text: string): void => void process.stderr.write(text);
  let display: StepDisplay | undefined;
  const log = new Log((entry) => {
    const isTerminal = process.stderr.isTTY;
    const format = (shown: LogEntry): string =>
      formatEntry(shown, { isTerminal, colour: isTerminal && !process.env.NO_COLOR });
    // With -v a builder's own output scrolls by, and no line could be redrawn in place.
    if (entry.step && isTerminal && process.env.TERM !== 'dumb' && log.verbosity === 0)
      display ??= new StepDisplay({ write, format, columns: () => process.stderr.columns });
    if (display) display.show(entry);
    else write(format(entry));
  }, 0);
  return log;
}

/** This process's environment and current directory, which may have been deleted. */
export function processContext(log = stderrLog()): Context {
  const cwd = unless(['ENOENT'], () => process.cwd());
  return { ...createContext(process.env, log, cwd), entryScript: process.argv[1] };
}
