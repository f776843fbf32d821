// Makes the patch for `--patch`, in the format of `git format-patch`. Its own index and objects are thrown away.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { MAX_ATTACHED_BYTES, PATCH_BASE } from '../../handoff/format/attachments.ts';
import { Refusal } from '../../handoff/format/refusal.ts';
import { errorCode, SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { isWithin } from '../../shared/paths.ts';
import { readGuards } from '../git/invocation.ts';

/** The user's own settings must not change the format. */
// biome-ignore format: a list of flags
const FORMAT = [
  'format-patch', '--stdout', '--binary', '--full-index', '--unified=3', '--src-prefix=a/', '--dst-prefix=b/', '--relative',
  '--no-cover-letter', '--no-signature', '--no-signoff', '--no-base', '--no-attach', '--no-thread', '--no-to', '--no-cc',
  '--no-notes', '--no-ext-diff', '--no-textconv', '--no-color', '--no-from', '--no-numbered', '--keep-subject', '--root',
];

/** `git am` ends a message at such a line, and would apply a diff that the message only quotes. */
const ENDS_MESSAGE = /^(?=---|diff -|Index: |From \w+ )/gm;
/** The old content of a binary file that is deleted. git applies the patch without it. */
const WAY_BACK = /(?<=^GIT binary patch\nliteral 0\n.*\n\n)literal \d+\n(?:.+\n)*\n/gm;

export interface PatchRequest {
  /** Paths in the patch start from here. */
  workspace: string;
  /** Empty for the uncommitted work. */
  range: string;
  /** For the commit that holds the uncommitted work. */
  subject: string;
  /** Whole paths. */
  except: string[];
}

/** Gives the output with one character for each byte, since names and content need not be UTF-8. */
type Git = (args: string[], input?: string) => string;

export function makePatch({ workspace, range, subject, except }: PatchRequest): Buffer {
  const pathOf = (name: string): string =>
    resolve(
      workspace,
      Buffer.from(gitIn(workspace)(['rev-parse', '--git-path', name]).slice(0, -1), 'latin1').toString(),
    );
  const objects = pathOf('objects');
  const scratch = mkdtempSync(join(tmpdir(), 'sandy-patch-'));
  try {
    const env = {
      GIT_INDEX_FILE: join(scratch, 'index'),
      GIT_OBJECT_DIRECTORY: scratch,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects),
      // The user may have no name set, and the receiver's copy needs an author.
      ...{ GIT_AUTHOR_NAME: 'sandy', GIT_AUTHOR_EMAIL: 'sandy@localhost' },
      ...{ GIT_COMMITTER_NAME: 'sandy', GIT_COMMITTER_EMAIL: 'sandy@localhost' },
    };
    const git = gitIn(workspace, env);
    // It keeps the time, by which git notices a file that changed in the same instant as the index.
    if (existsSync(pathOf('index'))) cpSync(pathOf('index'), env.GIT_INDEX_FILE, { preserveTimestamps: true });
    const ids = range === '' ? [commitWork(git, subject, readText(pathOf(PATCH_BASE)))] : commitsIn(git, range);
    // A hidden file looks empty here.
    const hidden =
      range === '' ? (readGuards()?.trees ?? []).flatMap((it) => it.hidden.map((path) => join(it.workTree, path))) : [];
    const left = [...except, ...hidden].filter((path) => isWithin(workspace, path));
    const paths = ['.', ...left.map((path) => `:(exclude,literal)${relative(workspace, path) || '.'}`)];
    const patch = ids.map((id) => git([...FORMAT, `${withSafeMessage(git, id)}^!`, '--', ...paths])).join('');
    if (patch.includes('\ndiff --git ')) return Buffer.from(patch.replace(WAY_BACK, ''), 'latin1');
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  throw new SandyError(
    'invalid_argument',
    range === '' ? 'There is no uncommitted work to send.' : `${range} has no commit that changes a file.`,
    range === '' ? 'For commits, give their range, as in --patch HEAD~2..HEAD' : 'For uncommitted work, give no range.',
  );
}

/** Oldest first. */
function commitsIn(git: Git, given: string): string[] {
  // As for `git format-patch`, one revision means all that came after it.
  const range = /\.\.|\^[!-]/.test(given) ? given : `${given}..HEAD`;
  const rows = git(['rev-list', '--reverse', '--parents', '--end-of-options', range, '--']).match(/.+/g) ?? [];
  if (rows.every((row) => row.split(' ').length <= 2)) return rows.map((row) => row.replace(/ .*/, ''));
  throw new SandyError(
    'invalid_argument',
    `${range} has a merge commit, which a patch would leave out.`,
    'Rebase the commits, or give a range without it.',
  );
}

/** Staged, unstaged and new files become one commit. `base` has a task's `HEAD` and its files from when it got its patch. */
function commitWork(git: Git, subject: string, base = ''): string {
  const commit = (tree: string, parent: string): string =>
    git(['commit-tree', '--no-gpg-sign', '-m', subject, ...(parent ? ['-p', parent] : []), tree]).trim();
  git(['-c', 'core.splitIndex=false', 'add', '--all', '.']);
  const head = git(['rev-list', '--ignore-missing', '--max-count=1', 'HEAD', '--']).trim();
  const [baseTree = '', baseHead = ''] = base.split('\n');
  return commit(git(['write-tree']).trim(), baseTree && baseHead === head ? commit(baseTree, head) : head);
}

/** Gives a commit like this one, in whose message such lines are indented. */
function withSafeMessage(git: Git, id: string): string {
  const raw = git(['cat-file', 'commit', id]);
  const safe = raw.replace(ENDS_MESSAGE, ' ');
  return safe === raw ? id : git(['hash-object', '-t', 'commit', '-w', '--stdin'], safe).trim();
}

function gitIn(cwd: string, env: NodeJS.ProcessEnv = {}): Git {
  return (args, input) => {
    const options = {
      cwd,
      env: { ...process.env, ...env },
      input: Buffer.from(input ?? '', 'latin1'),
      maxBuffer: MAX_ATTACHED_BYTES,
    };
    const { status, stdout, stderr, error } = spawnSync('git', args, options);
    if (errorCode(error) === 'ENOBUFS')
      throw new Refusal('too_large', `The patch is over ${MAX_ATTACHED_BYTES >> 20} MiB. Send fewer changes.`);
    if (status === 0) return stdout.toString('latin1');
    throw new SandyError(
      'invalid_argument',
      `git could not make the patch: ${error?.message ?? String(stderr).trim()}`,
      '--patch needs a git repository, and a range such as main..HEAD. A file goes with --attach.',
    );
  };
}
