// Makes the patch for `--patch`, in the format of `git format-patch`. It changes nothing in the repository.
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, statSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { MAX_ATTACHED_BYTES } from '../../handoff/format/attachments.ts';
import { Refusal } from '../../handoff/format/refusal.ts';
import { errorCode, SandyError } from '../../shared/errors.ts';

/** The user's own settings must not change the format. */
// biome-ignore format: a list of flags
const FORMAT = [
  'format-patch', '--stdout', '--binary', '--full-index', '--unified=3', '--src-prefix=a/', '--dst-prefix=b/', '--relative',
  '--no-cover-letter', '--no-signature', '--no-signoff', '--no-base', '--no-attach', '--no-thread', '--no-to', '--no-cc',
  '--no-notes', '--no-ext-diff', '--no-textconv', '--no-color', '--no-from', '--subject-prefix=PATCH',
];

type Git = (args: string[], env?: NodeJS.ProcessEnv) => Buffer;

/** `range` is empty for the uncommitted work. Paths in the patch start from `workspace`. */
export function makePatch(workspace: string, range: string, subject: string): Buffer {
  const git = gitIn(workspace);
  git(['rev-parse', '--git-dir']);
  const patch = range === '' ? uncommitted(git, workspace, subject) : commits(git, range);
  if (patch.includes('\ndiff --git ')) return patch;
  throw new SandyError(
    'invalid_argument',
    range === '' ? 'There is no uncommitted work to send.' : `${range} has no commit that changes a file.`,
    range === '' ? 'For commits, give their range, as in --patch HEAD~2..HEAD' : 'For uncommitted work, give no range.',
  );
}

function commits(git: Git, given: string): Buffer {
  // As for `git format-patch`, one revision means all that came after it.
  const range = /\.\.|\^[!-]/.test(given) ? given : `${given}..HEAD`;
  if (git(['rev-list', '--merges', '--max-count=1', '--end-of-options', range, '--']).length > 0)
    throw new SandyError(
      'invalid_argument',
      `${range} has a merge commit, which a patch would leave out.`,
      'Rebase the commits, or give a range without it.',
    );
  return git([...FORMAT, '--end-of-options', range, '--']);
}

/** Staged, unstaged and new files become one commit, in an index and an object store that are thrown away. */
function uncommitted(git: Git, workspace: string, subject: string): Buffer {
  const pathOf = (name: string): string =>
    resolve(workspace, String(git(['rev-parse', '--git-path', name])).slice(0, -1));
  const scratch = mkdtempSync(join(tmpdir(), 'sandy-patch-'));
  try {
    const env = {
      GIT_INDEX_FILE: join(scratch, 'index'),
      GIT_OBJECT_DIRECTORY: join(scratch, 'objects'),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(pathOf('objects')),
      // The user may have no name set, and the receiver's copy needs an author.
      ...{ GIT_AUTHOR_NAME: 'sandy', GIT_AUTHOR_EMAIL: 'sandy@localhost' },
      ...{ GIT_COMMITTER_NAME: 'sandy', GIT_COMMITTER_EMAIL: 'sandy@localhost' },
    };
    mkdirSync(env.GIT_OBJECT_DIRECTORY);
    const index = pathOf('index');
    if (existsSync(index)) {
      copyFileSync(index, env.GIT_INDEX_FILE);
      // git goes by this time to notice a file that changed in the same instant as the index.
      utimesSync(env.GIT_INDEX_FILE, statSync(index).atime, statSync(index).mtime);
    }
    const word = (args: string[]): string => String(git(args, env)).trim();
    git(['-c', 'core.splitIndex=false', 'add', '--all', '.'], env);
    const head = word(['rev-list', '--ignore-missing', '--max-count=1', 'HEAD', '--']);
    const commit = word([
      'commit-tree',
      '--no-gpg-sign',
      '-m',
      subject,
      ...(head ? ['-p', head] : []),
      word(['write-tree']),
    ]);
    return git([...FORMAT, '--root', head ? `${head}..${commit}` : commit, '--'], env);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function gitIn(cwd: string): Git {
  return (args, env) => {
    const options = { cwd, env: { ...process.env, ...env }, maxBuffer: MAX_ATTACHED_BYTES };
    const { status, stdout, stderr, error } = spawnSync('git', args, options);
    if (errorCode(error) === 'ENOBUFS')
      throw new Refusal('too_large', `The patch is over ${MAX_ATTACHED_BYTES >> 20} MiB. Send fewer changes.`);
    if (status === 0) return stdout;
    throw new SandyError(
      'invalid_argument',
      `git could not make the patch: ${error?.message ?? String(stderr).trim()}`,
      '--patch needs a git repository, and a range such as main..HEAD. A file goes with --attach.',
    );
  };
}
