import { SandyError } from '../../shared/errors.ts';
import type { GuestMailbox } from './mailbox.ts';

export interface Command {
  usage: string;
  summary: string;
  /** More lines for `--help`. */
  details?: string;
  /** Options that take a value. */
  options?: string[];
  /** Options that take none. */
  switches?: string[];
  positionals: [least: number, most: number];
  run(call: Call): Output | Promise<Output>;
}

export interface Call {
  mailbox: GuestMailbox;
  positionals: string[];
  /** The last value. That of a switch is empty. */
  option(name: string): string | undefined;
  all(name: string): string[];
  required(name: string): string;
}

export interface Output {
  /** For stdout. Bytes go there as they are, with no line feed after them. */
  text: string | Buffer;
  /** For stdout under `--json`. */
  json?: object;
  /** For stderr. */
  remark?: string;
  failed?: boolean;
}

export function usageError(cause: string, fix = 'See sandy-handoff --help.'): SandyError {
  return new SandyError('invalid_argument', cause, fix, 2);
}
