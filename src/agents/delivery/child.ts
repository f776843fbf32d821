import { spawn } from 'node:child_process';
import { resolve as resolvePath } from 'node:path';
import { unless } from '../../shared/errors.ts';
import type { Argv } from '../../shared/run.ts';
import { decode } from './body.ts';
import type { Budget } from './budget.ts';

const MAX_OUTPUT_BYTES = 1 << 20;

export interface ChildResult {
  /** All that it had written when it ended or was ended. `undefined` if that is too much or is not UTF-8. */
  stdout: string | undefined;
  stderr: string;
  /** The end of stderr. */
  complaint: string;
  /** It never ran, so it had no effect. */
  notStarted: boolean;
}

/** Runs a program within the budget. What it printed is evidence whatever its status, and its stderr never is. */
export async function runWithin(
  budget: Budget,
  [program, ...args]: Argv,
  env: NodeJS.ProcessEnv,
  { input = '', cwd = '/' }: { input?: string; cwd?: string } = {},
): Promise<ChildResult> {
  // A relative path means the caller's folder, wherever the program then runs.
  const child = spawn(program.includes('/') ? resolvePath(program) : program, args, { env, cwd, detached: true });
  let bytes: Buffer | undefined = Buffer.alloc(0);
  child.stdout.on('data', (chunk: Buffer) => {
    bytes = bytes && bytes.length + chunk.length <= MAX_OUTPUT_BYTES ? Buffer.concat([bytes, chunk]) : undefined;
  });
  let stderr = '';
  child.stderr.on('data', (chunk: Buffer) => {
    if (stderr.length < MAX_OUTPUT_BYTES) stderr += chunk;
  });
  child.stdin.on('error', () => child.stdin.destroy()).end(input);
  child.on('error', (error) => {
    stderr = error.message;
  });
  const ended = await budget.race(new Promise((resolve) => child.once('close', () => resolve(true))));
  // The whole group: behind a wrapper, the real program would go on and could still deliver.
  if (!ended) unless(['ESRCH', 'EPERM'], () => child.pid && process.kill(-child.pid, 'SIGKILL'));
  return {
    stdout: decode(bytes),
    stderr,
    complaint: stderr
      .replace(/^debug1:.*\n/gm, '')
      .trim()
      .slice(-400),
    notStarted: child.pid === undefined,
  };
}
