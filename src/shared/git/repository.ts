import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

/** Enough to run git in one work tree. */
export interface Repository {
  workTree: string;
  /** The program, and the options that come before any command. */
  git: string[];
  env: NodeJS.ProcessEnv;
}

export interface IndexEntry {
  /** Mode and object id, such as `100644 e69de29…`. */
  version: string;
  skipsWorkTree: boolean;
  isUnmerged: boolean;
}

const MAX_OUTPUT_BYTES = 256 << 20;
const TIMEOUT_MS = 120_000;
const LOCK_TRIES = 40;
/** In a sparse checkout git would clear the skip-worktree bit of each file that it finds on disk. */
const KEEP_BITS = ['-c', 'sparse.expectFilesOutsideOfPatterns=true'];

export function runGit(
  { workTree, git: [program = 'git', ...options], env }: Repository,
  args: string[],
  input: string | Buffer = '',
): { ok: boolean; stdout: Buffer; stderr: string } {
  const { status, stdout, stderr, error } = spawnSync(program, [...options, ...KEEP_BITS, '-C', workTree, ...args], {
    cwd: '/',
    env,
    input,
    maxBuffer: MAX_OUTPUT_BYTES,
    timeout: TIMEOUT_MS,
  });
  return { ok: status === 0, stdout: stdout ?? Buffer.alloc(0), stderr: String(stderr ?? error?.message).trim() };
}

/** The output without its last line feed, or `undefined` if git fails. */
export function askGit(repository: Repository, ...args: string[]): string | undefined {
  const { ok, stdout } = runGit(repository, args);
  return ok ? String(stdout).replace(/\n$/, '') : undefined;
}

/** The records of a command that was given `-z`. Throws if git fails. */
export function listGit(repository: Repository, args: string[]): string[] {
  const { ok, stdout, stderr } = runGit(repository, args);
  if (!ok) throw new Error(`git ${args.join(' ').slice(0, 60)} failed: ${stderr}`);
  return String(stdout).split('\0').filter(Boolean);
}

export function isSparse(repository: Repository): boolean {
  return askGit(repository, 'config', '--bool', 'core.sparseCheckout') === 'true';
}

export function literalPathspecs(paths: readonly string[]): string[] {
  return ['--', ...paths.map((path) => `:(literal)${path}`)];
}

/** The index's entries at and below these paths. */
export function indexEntries(repository: Repository, paths: readonly string[]): Map<string, IndexEntry> {
  const records =
    paths.length > 0 ? listGit(repository, ['ls-files', '-z', '-t', '-s', ...literalPathspecs(paths)]) : [];
  return new Map(
    records.map((record) => {
      const [, tag, version = '', stage, path = ''] = /^(\S) (\d+ \w+) (\d)\t(.*)$/s.exec(record) ?? [];
      return [path, { version, skipsWorkTree: tag === 'S', isUnmerged: stage !== '0' }];
    }),
  );
}

/** `git update-index FLAG` for each path. An editor's `git status` holds the index's lock now and then, so it retries. */
export async function updateIndex(repository: Repository, flag: string, paths: readonly string[]): Promise<void> {
  for (let tries = 1; paths.length > 0; tries++) {
    const { ok, stderr } = runGit(repository, ['update-index', '-z', flag, '--stdin'], `${paths.join('\0')}\0`);
    if (ok) return;
    if (!stderr.includes('index.lock') || tries === LOCK_TRIES) throw new Error(`git update-index failed: ${stderr}`);
    await sleep(50);
  }
}

/** A line of an ignore file that matches this one path of the work tree, and all below it. */
export function exactPattern(path: string): string {
  // The format has no escape for a line break.
  return `/${path.replace(/[\\*?[\] ]/g, '\\$&').replace(/[\r\n]/g, '?')}`;
}
