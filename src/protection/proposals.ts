// What taking a pending change to a protected file would do to the copy on the host.

import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { makeFolder, removeTree } from '../shared/files.ts';
import { shellWord } from '../shared/text.ts';
import { cacheDir, IN_CACHE } from '../store/layout.ts';
import type { Content } from '../untrusted/content.ts';
import { SYMLINK_MODE } from '../untrusted/content.ts';
import { isInHistory } from './git/holds.ts';
import type { PendingChange } from './pending.ts';

/** What accepting one change would do. */
export interface Proposal {
  change: PendingChange;
  /** What the host's copy becomes. */
  result: Content | undefined;
  /** The hunks from the host's copy to `result`. They may hold any character. */
  patch: string;
  /** What the operator should know first. */
  remark?: string;
  /** False when sandy leaves this one to the operator. */
  applies: boolean;
}

export function propose(context: Context, change: PendingChange): Proposal {
  const { result, remark, applies = true } = outcomeOf(context, change);
  return { change, result, remark, applies, patch: patchOf(context, change.current, result) };
}

function outcomeOf(
  context: Context,
  change: PendingChange,
): Pick<Proposal, 'result' | 'remark'> & { applies?: boolean } {
  const { path, current, wanted, editedFrom, filter, setAside } = change;
  if (setAside) {
    const discard = `rm ${setAside.files.map(shellWord).join(' ')}`;
    return { result: wanted, remark: `Set aside, since the agent may have written it. To discard it: ${discard}` };
  }
  const byHand = `git checkout --ignore-skip-worktree-bits -- ${shellWord(path)}`;
  if (filter)
    return { result: current, applies: false, remark: `It needs the filter ${filter}. To take it, run: ${byHand}` };
  if (!editedFrom || !current) return { result: wanted, remark: droppedEditsRemark(change) };
  if (!wanted) return { result: current, remark: 'git has removed it. It has edits of yours, so it stays, untracked.' };
  const isText = [current, wanted].every(({ mode, bytes }) => mode !== SYMLINK_MODE && !bytes.includes(0));
  const merged = isText && gitOnCopies(context, [current, editedFrom.content, wanted], MERGE);
  if (!merged || merged.status > 127) {
    const remark = `It has edits of yours that cannot be merged. To give them up, run: ${byHand}`;
    return { result: current, applies: false, remark };
  }
  const remark = `Your own edits are merged in${merged.status > 0 ? ', with conflict markers for you to resolve' : ''}.`;
  return { result: { mode: wanted.mode, bytes: merged.stdout }, remark };
}

/** A `git reset --hard` inside drops the user's uncommitted edits, but a protected file keeps them until it is accepted. */
function droppedEditsRemark({ heldFrom }: PendingChange): string | undefined {
  if (!heldFrom || isInHistory(heldFrom.repository, heldFrom.name, heldFrom.blob)) return undefined;
  const show = `git -C ${shellWord(heldFrom.repository.workTree)} cat-file blob ${heldFrom.blob}`;
  return `This drops edits of yours that no commit or stash has. After an accept, sandy --undo will not bring them back. To print your version: ${show}`;
}

const MERGE = ['merge-file', '--stdout', '-L', 'yours', '-L', 'before', '-L', 'sandbox'];

const DIFF = ['diff', '--no-index', '--no-color', '--no-ext-diff', '--no-textconv', '--text'];

function patchOf(context: Context, before: Content | undefined, after: Content | undefined): string {
  const modes =
    before?.mode === after?.mode || (!before && after?.mode === '100644') || !after ? '' : `mode ${after.mode}\n`;
  if ([before, after].some((content) => content?.bytes.includes(0)))
    return `${modes}(binary, ${after?.bytes.length ?? 0} bytes)\n`;
  const whole = String(gitOnCopies(context, [before, after], DIFF).stdout);
  return modes + (whole.includes('\n@@') ? whole.slice(whole.indexOf('\n@@') + 1) : '');
}

/** Runs git on private copies, outside any repository. */
function gitOnCopies(
  { env, home }: Context,
  contents: (Content | undefined)[],
  args: string[],
): { status: number; stdout: Buffer } {
  const folder = join(cacheDir(home), IN_CACHE.scratch('accept'));
  makeFolder(folder);
  try {
    for (const [index, content] of contents.entries()) writeFileSync(join(folder, String(index)), content?.bytes ?? '');
    const { status, stdout, error } = spawnSync('git', [...args, ...contents.map((_, index) => String(index))], {
      cwd: folder,
      env: { PATH: env.PATH, GIT_DIR: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' },
      maxBuffer: 1 << 30,
    });
    if (error)
      throw new SandyError(
        'host_command_failed',
        `--accept needs git to compare files: ${error.message}`,
        'Install git.',
      );
    return { status: status ?? 255, stdout };
  } finally {
    removeTree(folder);
  }
}
