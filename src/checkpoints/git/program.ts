// The host's git, for repositories that sandy made itself. It reads no setting of the user's or of a project's.
import { type ChildProcess, spawn } from 'node:child_process';
import { SandyError } from '../../shared/errors.ts';
import { exitStatus, findProgram } from '../../shared/run.ts';
import { printable } from '../../shared/text.ts';

export interface GitResult {
  status: number;
  stdout: Buffer;
  stderr: string;
}

const MAX_OUTPUT_BYTES = 1 << 30;
const TIMEOUT_MS = 600_000;
const ISOLATED = {
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_ATTR_NOSYSTEM: '1',
  GIT_NO_REPLACE_OBJECTS: '1',
  // An object can claim any size, and a delta can expand to it.
  GIT_ALLOC_LIMIT: '1g',
  GIT_COMMITTER_NAME: 'sandy',
  GIT_COMMITTER_EMAIL: 'sandy@localhost',
  GIT_AUTHOR_NAME: 'sandy',
  GIT_AUTHOR_EMAIL: 'sandy@localhost',
  LC_ALL: 'C',
};

export class GitFailure extends SandyError {
  constructor(args: string[], { status, stderr }: GitResult) {
    const said = printable(stderr.trim().split('\n').slice(0, 3).join('; ').slice(0, 500)) || `status ${status}`;
    // git has its own words for a full disk when it writes a pack or an index.
    const isFull = /No space left|quota exceeded|Out of diskspace/i.test(stderr);
    const failed = `git ${args.find((it) => /^[a-z-]+$/.test(it) && it[0] !== '-')} failed: ${said}`;
    super(
      isFull ? 'disk_full' : 'host_command_failed',
      isFull ? `The disk is full, so ${failed}` : failed,
      isFull ? 'Free some space; sandy --gc reclaims what sandy no longer needs.' : 'Check the repository: git fsck',
    );
  }
}

export class Git {
  private readonly env: NodeJS.ProcessEnv;

  /** `env` needs `PATH` and `GIT_DIR`. */
  constructor(env: NodeJS.ProcessEnv) {
    this.env = { ...ISOLATED, ...env };
  }

  with(env: NodeJS.ProcessEnv): Git {
    return new Git({ ...this.env, ...env });
  }

  /** Throws unless git succeeds. */
  async run(args: string[], input?: Buffer | string): Promise<Buffer> {
    const result = await this.attempt(args, input);
    if (result.status !== 0) throw new GitFailure(args, result);
    return result.stdout;
  }

  /** The output's lines, for output that is ASCII. */
  async lines(args: string[], input?: Buffer | string): Promise<string[]> {
    return (await this.run(args, input)).toString().split('\n').filter(Boolean);
  }

  /** The first line, such as an object's id. */
  async line(args: string[], input?: Buffer | string): Promise<string> {
    return (await this.lines(args, input))[0] ?? '';
  }

  attempt(args: string[], input?: Buffer | string): Promise<GitResult> {
    const { child, result } = this.start(args);
    child.stdin?.end(input);
    return result;
  }

  /** The caller ends the child's stdin. */
  start(args: string[]): { child: ChildProcess; result: Promise<GitResult> } {
    const { env } = this;
    const program = findProgram('git', env.PATH);
    if (!program) throw new SandyError('host_command_failed', 'Checkpoints need git on the host.', 'Install git.');
    // In a group of its own, so that the Ctrl-C which ends a run does not also end its checkpoint.
    const child = spawn(program, args, {
      env,
      cwd: env.GIT_WORK_TREE ?? env.GIT_DIR,
      detached: true,
      timeout: TIMEOUT_MS,
    });
    const chunks: Buffer[] = [];
    let [size, stderr] = [0, ''];
    child.stdin.on('error', () => undefined);
    child.stdout.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) child.kill('SIGKILL');
      else chunks.push(chunk);
    });
    child.stderr.on('data', (chunk) => {
      stderr = (stderr + chunk).slice(0, 4000);
    });
    const result = new Promise<GitResult>((resolve) => {
      child.once('error', ({ message }) => resolve({ status: 127, stdout: Buffer.alloc(0), stderr: message }));
      child.once('close', (code, signal) =>
        resolve({ status: exitStatus(code, signal), stdout: Buffer.concat(chunks), stderr }),
      );
    });
    return { child, result };
  }
}
