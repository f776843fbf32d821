import type { Duplex } from 'node:stream';
import type { Command, TerminalSize } from '../link/protocol.ts';

/** The operator's stdio. The CLI supplies it to the operations that run something in the foreground. */
export interface Terminal {
  /** Throws unless stdin and stdout are a terminal. */
  require(): void;
  size(): TerminalSize;
  /** Says whether the command gets a pseudo-terminal, and of what kind. */
  describe(run: Command['run']): Command;
  /** Joins stdio to a command's channel. Gives its status, or `undefined` if the channel broke first. */
  relay(channel: Duplex, command: Command, signal: AbortSignal): Promise<number | undefined>;
  /** Raises a desktop notification, and leaves the screen alone. */
  notify(text: string): void;
  /** With nobody to ask, the answer is no. */
  confirm(question: string): Promise<boolean>;
}
