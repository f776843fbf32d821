import { spawnSync } from 'node:child_process';
import { isatty } from 'node:tty';
import type { Command, TerminalSize } from '../../link/protocol.ts';
import { pickVariables, TERMINAL_VARIABLES } from '../../shared/user-settings.ts';

export function hasTerminal(): boolean {
  return isatty(0) && isatty(1);
}

export function terminalSize(): TerminalSize {
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

export function describeTerminal(): NonNullable<Command['terminal']> {
  return { ...terminalSize(), env: pickVariables(process.env, TERMINAL_VARIABLES), separateStderr: !isatty(2) };
}

/** Passes every byte through unchanged, both ways. Returns a function that undoes it. */
export function enterRawMode(): () => void {
  process.stdin.setRawMode(true);
  // Node's raw mode still turns each line feed into two bytes, which would shift a full-screen program's cursor.
  spawnSync('/bin/stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
  return () => process.stdin.setRawMode(false);
}
