import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import { SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { GIT_GUARDS_FILE, type GitGuards } from '../../shared/git/guards.ts';
import type { Repository } from '../../shared/git/repository.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { exitStatus } from '../../shared/run.ts';
import { printable } from '../../shared/text.ts';
import { within } from '../../shared/waiting.ts';
import { argvOf, type CommandLine } from './command-line.ts';

/** One call of the `git` wrapper, inside a work tree. */
export interface Invocation {
  line: CommandLine;
  repository: Repository;
  gitDir: string;
  commonDir: string;
  guards: GitGuards;
}

/** Names the git directory for all that a guarded command starts, so that the wrapper steps aside there. */
export const NESTED = 'SANDY_GIT_GUARDED';
export const WRAPPER = `${GUEST_DIR}/bin/git`;
export const ON_THE_HOST = 'Ask the operator to run it on the host, or to free the path with SANDY_WRITABLE.';
const LINGER_MS = 200;
const MAX_NAMED = 12;
const PASSED_ON: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];

export function readGuards(): GitGuards | undefined {
  const [, json] = readText(GIT_GUARDS_FILE)?.split('\n') ?? [];
  return json ? JSON.parse(json) : undefined;
}

/**
 * Runs the real git on this process's stdio. It outlasts a signal, so that the caller can put the index in order.
 * What matches `noise` is left out of stderr, unless that is a terminal, on which git shows progress.
 */
export async function runRealGit(
  program: string,
  line: CommandLine,
  env: NodeJS.ProcessEnv = {},
  noise?: RegExp,
): Promise<number> {
  const filters = noise !== undefined && !isatty(2);
  const child = spawn(program, argvOf(line), {
    stdio: ['inherit', 'inherit', filters ? 'pipe' : 'inherit'],
    env: { ...process.env, ...env },
  });
  for (const signal of PASSED_ON) process.on(signal, () => child.kill(signal));
  // git writes each message in one call.
  child.stderr?.on('data', (chunk: Buffer) =>
    process.stderr.write(chunk.toString('latin1').replace(noise ?? '', ''), 'latin1'),
  );
  const closed = new Promise((resolve) => child.once('close', resolve));
  const [code, signal] = await once(child, 'exit');
  // A hook may have left a server running that holds the pipe open.
  await within(LINGER_MS, closed);
  child.stderr?.destroy();
  return exitStatus(code, signal);
}

/** The paths, from the top of the work tree, that `git ls-files` gives for what the user typed. */
export function filesMatching(invocation: Invocation, pathspecs: string[], ...flags: string[]): string[] {
  const query = ['ls-files', '-z', '--full-name', ...flags, '--', ...pathspecs];
  return (askHere(programOf(invocation), invocation.line, ...query) ?? '').split('\0').filter(Boolean);
}

export function programOf({ repository }: Invocation): string {
  return repository.git[0] ?? 'git';
}

/** Asks git from where the user stands, with the user's own options. `undefined` if it fails. */
export function askHere(program: string, { options }: CommandLine, ...args: string[]): string | undefined {
  const { status, stdout } = spawnSync(program, [...options, ...args], { encoding: 'utf8', maxBuffer: 256 << 20 });
  return status === 0 ? stdout.replace(/\n$/, '') : undefined;
}

export function refusal(cause: string, fix: string): SandyError {
  return new SandyError('invalid_argument', `[sandy] Refused: ${cause}`, `[sandy] ${fix}`);
}

export function tell(text: string): void {
  process.stderr.write(`[sandy] ${text}\n`);
}

export function named(paths: readonly string[]): string {
  const more = paths.length > MAX_NAMED ? ` and ${paths.length - MAX_NAMED} more` : '';
  return printable(paths.slice(0, MAX_NAMED).join(', ')) + more;
}
