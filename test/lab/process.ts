import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { until } from './until.ts';

/** `undefined` removes a variable. */
export type Env = Record<string, string | undefined>;

export interface RunOptions {
  cwd?: string;
  env?: Env;
  input?: string | Buffer;
}

export interface Result {
  /** 128+n after signal n. */
  code: number;
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  pid: number;
  stdout(): string;
  stderr(): string;
  /** Waits for a match in stdout or stderr. */
  waitFor(pattern: RegExp, timeoutMs?: number): Promise<RegExpMatchArray>;
  kill(signal?: NodeJS.Signals): void;
  done: Promise<Result>;
  /** SIGTERM, then SIGKILL if that is ignored. */
  stop(): Promise<void>;
}

/** Starts a program with exactly `env`. Its stdin stays open unless there is `input`. */
export function start([program = '', ...args]: readonly string[], { cwd, env = {}, input }: RunOptions): Running {
  const child = spawn(program, args, { cwd, env });
  const out: Buffer[] = [];
  const err: Buffer[] = [];
  child.stdout.on('data', (chunk) => out.push(chunk));
  child.stderr.on('data', (chunk) => err.push(chunk));
  child.stdin.on('error', () => child.stdin.destroy()); // it may exit without reading
  if (input !== undefined) child.stdin.end(input);

  const stdout = () => Buffer.concat(out).toString();
  const stderr = () => Buffer.concat(err).toString();
  const done = new Promise<Result>((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (status, signal) => {
      const code = signal ? 128 + constants.signals[signal] : (status ?? 1);
      resolve({ code, stdout: stdout(), stderr: stderr(), stdoutBytes: Buffer.concat(out) });
    });
  });
  const hasExited = () => child.exitCode !== null || child.signalCode !== null;

  return {
    child,
    pid: child.pid ?? Number.NaN,
    stdout,
    stderr,
    done,
    kill: (signal) => void child.kill(signal),
    waitFor: (pattern, timeoutMs) =>
      until(() => stdout().match(pattern) ?? stderr().match(pattern), {
        timeoutMs,
        describe: () => `${pattern}\nstdout: ${stdout()}\nstderr: ${stderr()}`,
      }),
    async stop() {
      if (hasExited()) return;
      child.kill('SIGTERM');
      await until(hasExited, { timeoutMs: 10_000 }).catch(() => child.kill('SIGKILL'));
    },
  };
}
