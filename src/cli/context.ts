import type { Context } from '../host/context.ts';
import { createContext } from '../host/context.ts';
import { formatEntry, Log } from '../host/log.ts';
import { unless } from '../shared/errors.ts';

/** Writes to stderr, and times its steps from the start of the process. */
export function stderrLog(): Log {
  return new Log((entry) => {
    const isTerminal = process.stderr.isTTY;
    process.stderr.write(formatEntry(entry, { isTerminal, colour: isTerminal && !process.env.NO_COLOR }));
  }, 0);
}

/** This process's environment and current directory, which may have been deleted. */
export function processContext(log = stderrLog()): Context {
  const cwd = unless(['ENOENT'], () => process.cwd());
  return { ...createContext(process.env, log, cwd), entryScript: process.argv[1] };
}
