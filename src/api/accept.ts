// Shows and takes the changes to protected files.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Context } from '../host/context.ts';
import { type PendingChange, type Places, settlePlaces } from '../protection/pending.ts';
import { itemsAside, restorations } from '../protection/set-aside.ts';
import { SandyError } from '../shared/errors.ts';
import { makeFolder, removeTree } from '../shared/files.ts';
import { isWithin } from '../shared/paths.ts';
import { shellWord } from '../shared/text.ts';
import { cacheDir, sandboxDir } from '../store/layout.ts';
import { sandboxIds } from '../store/sandbox-records.ts';
import { callSupervisor } from '../supervisor/control/socket.ts';
import type { Named } from '../supervisor/lock.ts';
import { type Content, contentAt, fingerprint, putContent, SYMLINK_MODE } from '../untrusted/content.ts';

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

/** What the guards have set aside in this workspace or for it. A worktree's sandbox guards the main repository too. */
export function changesSetAside({ home }: Context, { name, path }: Named): PendingChange[] {
  const items = sandboxIds(home).flatMap((other) =>
    itemsAside(sandboxDir(home, other)).filter((item) => other === name || isWithin(path, item.path)),
  );
  return restorations(items.sort((a, b) => a.atMs - b.atMs));
}

/** Restores what was set aside. A live sandbox's supervisor does the writing, so that its guards let the result be. */
export async function restoreProposals({ home }: Context, proposals: Proposal[]): Promise<{ isLive: boolean }> {
  const ownerOf = ({ change }: Proposal): string => basename(dirname(dirname(change.setAside?.files[0] ?? '')));
  const all = inOrder(proposals);
  let isLive = false;
  for (const name of new Set(all.map(ownerOf))) {
    const own = all.filter((proposal) => ownerOf(proposal) === name);
    const changes = own.map(({ change, result }) => ({
      path: change.path,
      mode: result?.mode,
      base64: result?.bytes.toString('base64'),
    }));
    if (await callSupervisor(home, name, 'restore', { changes })) isLive = true;
    else for (const { change, result } of own) putContent('/', change.path.slice(1), result, 'stopped');
    for (const file of own.flatMap(({ change }) => change.setAside?.files ?? [])) removeTree(file);
  }
  return { isLive };
}

/** For the holder of the lock. If it is cut off, the files that it has written count as accepted. */
export async function takeProposals(context: Context, places: Places, proposals: Proposal[]): Promise<void> {
  for (const { change, result } of inOrder(proposals)) {
    const root = [...places.workTrees].filter((it) => isWithin(it, change.path)).sort()[0] ?? '/';
    if (fingerprint(result) !== fingerprint(change.current))
      putContent(root, change.path.slice(root.length).replace(/^\//, ''), result, 'stopped');
    await (change.editedFrom && settlePlaces(context.env, places, [change.path]));
  }
  await settlePlaces(
    context.env,
    places,
    proposals.map(({ change }) => change.path),
  );
}

/** Removals first, since a file can take the place of a directory. Throws if a file has changed since it was shown. */
function inOrder(proposals: Proposal[]): Proposal[] {
  const stale = proposals.find(({ change }) => fingerprint(contentAt(change.path)) !== fingerprint(change.current));
  if (stale)
    throw new SandyError(
      'changed_meanwhile',
      `${stale.change.path} has changed meanwhile.`,
      'Run sandy --accept again.',
    );
  return proposals.toSorted((a, b) => Number(!!a.result) - Number(!!b.result));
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
  if (!editedFrom || !current) return { result: wanted };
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
  makeFolder(cacheDir(home));
  const folder = mkdtempSync(join(cacheDir(home), 'accept-'));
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
