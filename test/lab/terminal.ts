import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Env } from './process.ts';
import { until } from './until.ts';

export interface TerminalOptions {
  cwd?: string;
  env?: Env;
  columns?: number;
  rows?: number;
}

export interface Terminal {
  /** The visible text, with wrapped lines joined. It stays after the command has exited. */
  screen(): string;
  /** The same, with the escape sequences that colour it. */
  styledScreen(): string;
  waitFor(pattern: RegExp, timeoutMs?: number): Promise<RegExpMatchArray>;
  /** Types literal text. */
  type(text: string): void;
  /** Presses keys by their tmux names: `Enter`, `C-c`, `Escape`. */
  press(...keys: string[]): void;
  resize(columns: number, rows: number): void;
  /** The command's process id. */
  pid: number;
  /** Waits for the command's exit status, 128+n after signal n. */
  exited(timeoutMs?: number): Promise<number>;
  /** Closes the window, as a user would: the command gets SIGHUP. */
  close(): Promise<void>;
}

/** Runs a command on a real terminal: a tmux server of its own, with its socket in `folder`. */
export function openTerminal(folder: string, argv: readonly string[], options: TerminalOptions): Terminal {
  const { cwd, env = {}, columns = 120, rows = 40 } = options;
  const server = ['-u', '-f', '/dev/null', '-S', join(folder, 'tmux')];
  const tmux = (...args: string[]) => execFileSync('tmux', [...server, ...args], { cwd, env, encoding: 'utf8' });
  const show = (format: string) => tmux('display-message', '-p', format).trim();
  const screen = () => tmux('capture-pane', '-p', '-J');

  // The command must not notice that its terminal is a tmux pane.
  const command = ['env', '-u', 'TMUX', '-u', 'TMUX_PANE', 'TERM=xterm-256color', ...argv].map(literal);
  const settings = ['remain-on-exit on', 'remain-on-exit-format ', 'status off'];
  tmux(
    ...settings.flatMap((setting) => ['set', '-gq', ...setting.split(' '), ';']),
    ...['new-session', '-d', '-x', String(columns), '-y', String(rows), ...command],
    // Unless a pane is piped, tmux 3.3 can drop what its command wrote just before it exited.
    ...[';', 'pipe-pane', 'exec cat >/dev/null'],
  );
  const pid = Number(show('#{pane_pid}'));
  let closed = false;

  return {
    pid,
    screen,
    styledScreen: () => tmux('capture-pane', '-p', '-e'),
    waitFor: (pattern, timeoutMs) =>
      until(() => screen().match(pattern), {
        timeoutMs,
        describe: () => `${pattern} on (dead: ${show('#{pane_dead}')}):\n${screen()}`,
      }),
    type: (text) => void tmux('send-keys', '-l', '--', literal(text)),
    press: (...keys) => void tmux('send-keys', ...keys),
    resize: (width, height) => void tmux('resize-window', '-x', String(width), '-y', String(height)),
    async exited(timeoutMs) {
      // tmux can lose a SIGCHLD while it updates utmp, and then never reaps the command.
      const server = Number(show('#{pid}'));
      const [, status, signal] = await until(
        () =>
          process.kill(server, 'SIGCHLD') &&
          show('#{pane_dead_status},#{pane_dead_signal}').match(/^(?!,$)(\d*),(\d*)$/),
        { timeoutMs, describe: () => `the command to exit:\n${screen()}` },
      );
      return signal ? 128 + Number(signal) : Number(status);
    },
    async close() {
      if (closed) return;
      closed = true;
      tmux('kill-server');
      await until(() => !isRunning(pid), { describe: () => `${argv.join(' ')} to end after SIGHUP` });
    },
  };
}

/** tmux takes a trailing semicolon for the end of a command. */
function literal(word: string): string {
  return word.replace(/;$/, '\\;');
}

function isRunning(pid: number): boolean {
  return existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
}
