import { type ChildProcess, spawn } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { constants as os } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { unless } from './errors.ts';

export type Argv = readonly [string, ...string[]];

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string;
  /** The program is killed after this long. Default: 30 s. */
  timeoutMs?: number;
  /** The program is killed when this is aborted. */
  signal?: AbortSignal;
  /** It gets a process group of its own, and a kill reaches all of that. */
  killsGroup?: boolean;
  /** Keeps this many characters from the start of each output. Default: the last 32 million. */
  keepFirst?: number;
}

export interface RunResult {
  /** 127 when the program could not be started, 128+n after a signal. */
  status: number;
  stdout: string;
  stderr: string;
  /** Tells a program that never ran from one that exited with 127. */
  notStarted?: true;
  /** It was killed because `timeoutMs` had passed. */
  timedOut?: true;
}

/** A child, less any output that the caller reads itself. */
type Watched = Pick<ChildProcess, 'once'> & Partial<Pick<ChildProcess, 'stdout' | 'stderr'>>;

const MAX_OUTPUT = 32 << 20;

/** Runs a program to its end. Never rejects: a failure shows in the status. */
export function run([program, ...args]: Argv, options: RunOptions = {}): Promise<RunResult> {
  const { env, cwd, input, timeoutMs = 30_000, signal, killsGroup, keepFirst } = options;
  const child = spawn(program, args, { env, cwd, detached: killsGroup });
  child.stdin.on('error', () => child.stdin.destroy()).end(input);
  const kill = (): void => {
    if (killsGroup) signalGroup(child.pid, 'SIGKILL');
    else child.kill('SIGKILL');
    child.stdout.destroy();
    child.stderr.destroy();
  };
  let isLate = false;
  const timer = setTimeout(
    () => {
      isLate = !signal?.aborted;
      kill();
    },
    signal?.aborted ? 0 : timeoutMs,
  );
  signal?.addEventListener('abort', kill);
  const result = keepFirst === undefined ? finished(child) : collect(child, (text) => text.slice(0, keepFirst));
  return result
    .then((it): RunResult => (isLate ? { ...it, timedOut: true } : it))
    .finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', kill);
    });
}

/** Does nothing when the group is gone. */
export function signalGroup(leader: number | undefined, name: NodeJS.Signals): void {
  if (leader) unless(['ESRCH', 'EPERM'], () => process.kill(-leader, name));
}

/** The status of a child and the end of what it wrote to whichever of its outputs are pipes. */
export function finished(child: Watched, keep = MAX_OUTPUT): Promise<RunResult> {
  return collect(child, (text) => text.slice(-keep));
}

function collect(child: Watched, trim: (text: string) => string): Promise<RunResult> {
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name]?.setEncoding('utf8').on('data', (text: string) => {
      output[name] = trim(output[name] + text);
    });
  }
  return new Promise((resolve) => {
    child.once('error', (error) => resolve({ status: 127, stdout: '', stderr: error.message, notStarted: true }));
    child.once('close', (code, signal) => resolve({ status: exitStatus(code, signal), ...output }));
  });
}

/** The number that a shell would report. */
export function exitStatus(code: number | null, signal: NodeJS.Signals | null): number {
  return signal ? 128 + os.signals[signal] : (code ?? 1);
}

/** Relative entries of the search path are passed over, since they would name the workspace. */
export function findProgram(name: string, searchPath: string | undefined): string | undefined {
  return (searchPath ?? '')
    .split(':')
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .find((path) =>
      unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP'], () => {
        if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
        accessSync(path, constants.X_OK);
        return true;
      }),
    );
}
