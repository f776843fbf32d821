// Keeps `git status` right, inside and on the host, while protected files differ from git's versions. Lists those at exit.

import { dirname, join, relative } from 'node:path';
import type { Context } from '../../host/context.ts';
import type { RunPlace } from '../../plan/types.ts';
import { excludeRemoved, hasHolds, hasVersion, heldPaths } from '../../protection/git/holds.ts';
import { mirrorFolder, stampOf, syncOverlay } from '../../protection/overlays.ts';
import {
  lapsedHoldWarnings,
  type Places,
  pendingChanges,
  savePlaces,
  settlePlaces,
  statusLetter,
} from '../../protection/pending.ts';
import { PathWatcher } from '../../protection/watch/path-watcher.ts';
import { errorMessage, unless } from '../../shared/errors.ts';
import { HOLDS_FILE } from '../../shared/git/holds.ts';
import { askGit, literalPathspecs } from '../../shared/git/repository.ts';
import { PacedJob } from '../../shared/paced-job.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, shellWord } from '../../shared/text.ts';
import { DISK_FULL } from '../../store/reserve.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { Guards, Overlay } from '../../store/schemas/guards.ts';
import type { SandboxState } from '../../untrusted/index.ts';
import * as untrusted from '../../untrusted/index.ts';
import { claimedWorkTree, gitFolderOf, innerGitFolders } from '../../workspace/git/folders.ts';
import { hostRepository, withoutPrograms } from '../../workspace/git/repository.ts';
import type { CrashedRun } from '../recovery/crashed-run.ts';
import type { Session } from '../session.ts';

const EVERY_MS = 3000;
const MAX_LISTED = 30;

/** Must start before the protection service, so that it runs git at exit only once that one has swept. */
export function pendingService(session: Session): void {
  const { plan, context } = session;
  const { guards } = plan;
  if (!guards) return;
  const stamps = new Map<string, string | number | undefined>();
  const hasChanged = (key: string, stamp: string | number | undefined): boolean =>
    stamps.get(key) !== stamp && stamps.set(key, stamp).size > 0;
  const attempt = (what: string, step: () => void): void => {
    try {
      step();
    } catch (error) {
      if (hasChanged(what, errorMessage(error))) session.warn('git', printable(`${what}: ${errorMessage(error)}`));
    }
  };
  const sync = (overlay: Overlay, sandbox: SandboxState): void => {
    const held = guards.workTrees.filter((tree) => isWithin(tree, overlay.path)).flatMap(heldPaths);
    for (const aside of syncOverlay(overlay, sandbox, (path) => held.includes(path)))
      session.warn(
        'git',
        printable(`The host and the agent both changed a file of ${overlay.path}. The agent's is now ${aside}`),
      );
  };
  const refresh = (sandbox: SandboxState): void => {
    for (const overlay of guards.overlays ?? []) {
      attempt(`The sandbox's copy of ${overlay.path} is out of date`, () => {
        if (hasChanged(overlay.path, stampOf(overlay.path))) sync(overlay, sandbox);
      });
    }
    for (const mount of plan.mounts) {
      if (mount.kind !== 'bind' || !mount.copy) continue;
      const { of: path, without } = mount.copy;
      const isLeftOut = (name: string): boolean =>
        without.some((it) => isWithin(it, name) || name.split('/').includes(it));
      attempt(`The sandbox's copy of ${path} is out of date`, () => {
        if (hasChanged(path, stampOf(path)) && sandbox === 'running')
          mirrorFolder({ path, store: mount.source, hidden: [] }, isLeftOut);
      });
    }
    for (const gitDir of guards.gitFolders) {
      attempt(`Removed files could not be listed in the exclude file of ${gitDir}`, () => {
        if (hasChanged(gitDir, untrusted.statAt(join(gitDir, HOLDS_FILE))?.ctimeMs)) excludeRemoved(gitDir, sandbox);
      });
    }
  };
  const places = placesOf(guards);
  attempt('Held files could not be checked', () => {
    for (const text of session.adopted ? [] : lapsedHoldWarnings(context.env, places)) session.warn('git', text);
  });
  refresh(session.adopted ? 'running' : 'stopped');
  savePlaces(plan.sandboxDir, places);
  const job = new PacedJob(() => {
    // Otherwise a workspace that has moved would pass for one whose files were all deleted.
    session.checkWorkspace();
    if (!session.ending.signal.aborted) refresh('running');
  }, EVERY_MS);
  const watched = guards.gitFolders.flatMap((gitDir) => [HOLDS_FILE, 'index'].map((name) => join(gitDir, name)));
  const triggers = new PathWatcher(watched, guards.roots, () => job.ask());
  triggers.refresh();
  session.afterStop(async () => {
    triggers.close();
    await job.stop();
    await reportPending(session.reportingContext('git'), plan, { guardState: session.guardState });
  });
}

/** After every run, also one that crashed. */
export async function reportPending(
  { env, log }: Context,
  { sandboxDir }: RunPlace,
  { guardState }: Pick<CrashedRun, 'guardState'>,
): Promise<void> {
  const { guards, baseline, workspace } = guardState ?? {};
  if (!guards || !baseline || !workspace) return;
  const places = placesOf(guards);
  unless(DISK_FULL, () => savePlaces(sandboxDir, places));
  await settlePlaces(env, places);
  const all = pendingChanges(env, places, 'stopped', ({ message, fix }) => log.warn(`${message}\n${fix}`));
  // An overlay may differ from the host's directory for ever, so it is reported only when this run changed it.
  const isFresh = (stored = '/'): boolean =>
    (untrusted.statAt(stored)?.ctimeMs ?? 0) >= baseline.startedMs ||
    (!untrusted.statAt(stored) && isFresh(dirname(stored)));
  const shown = (lines: string[]): string =>
    [...lines.slice(0, MAX_LISTED), ...(lines.length > MAX_LISTED ? [`and ${lines.length - MAX_LISTED} more`] : [])]
      .map((line) => `\n  ${printable(line)}`)
      .join('');
  if (all.some(({ isHeld, stored }) => isHeld || isFresh(stored))) {
    const lines = all.map((change) => `${statusLetter(change)} ${relative(workspace, change.path)}`);
    log.warn(
      `These protected files have changed in git or in the sandbox, and not on the host:${shown(lines)}\n` +
        `To review and take the changes, run in ${shellWord(workspace)}: sandy --accept\n` +
        (all.some(({ isHeld }) => isHeld)
          ? "Until then, switch and reset with the sandbox's git, as in: sandy --exec git switch -"
          : 'Until then they stay in the sandbox.'),
    );
  }
  const behind = behindHead(env, guards, baseline).filter(
    ({ name }) => !all.some(({ path }) => path === join(workspace, name)),
  );
  const stale = behind.filter(({ isEdited }) => !isEdited).map(({ name }) => name);
  if (stale.length > 0) {
    log.warn(
      `These protected files now differ from HEAD, and git takes that for an edit:${shown(stale)}\n` +
        'To take the version in HEAD: git checkout HEAD -- PATH',
    );
  }
  const edited = behind.filter(({ isEdited }) => isEdited).map(({ name }) => name);
  if (edited.length > 0) {
    log.warn(
      `These protected files have changed in HEAD, and your copies have uncommitted edits:${shown(edited)}\n` +
        'Before you commit one, check that it reverts nothing: git diff HEAD -- PATH',
    );
  }
}

/** With the worktrees that were made during the run, and without the work trees that have no held file. */
function placesOf({ workTrees, gitFolders, roots, overlays = [] }: Guards): Places {
  const made = gitFolders.flatMap(innerGitFolders).flatMap((gitDir) => {
    const tree = gitFolders.includes(gitDir) ? undefined : claimedWorkTree(gitDir);
    return tree && gitFolderOf(tree)?.path === gitDir && roots.some((root) => isWithin(root, tree)) ? [tree] : [];
  });
  const isMounted = (tree: string): boolean => gitFolders.includes(gitFolderOf(tree)?.path ?? '');
  return { workTrees: [...new Set([...workTrees.filter(hasHolds).filter(isMounted), ...made])], overlays };
}

/**
 * Protected files that changed in HEAD behind the git wrapper's back, as when jj or libgit2 moved HEAD. One that is not
 * as the run's first commit had it either has edits of the user's, which a checkout would destroy.
 */
function behindHead(
  env: NodeJS.ProcessEnv,
  { roots: [workspace = '/'], readOnly }: Guards,
  { commit }: Baseline,
): { name: string; isEdited: boolean }[] {
  const paths = readOnly.map(({ path }) => relative(workspace, path)).filter((it) => !/^\.(\.|git)(\/|$)/.test(it));
  const plain = commit && paths.length > 0 ? hostRepository(env, workspace) : undefined;
  const query = ['diff-tree', '-r', '-z', '--no-renames', commit ?? '', 'HEAD', ...literalPathspecs(paths)];
  const changes = [...((plain && askGit(plain, ...query)) ?? '').matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)/g)];
  if (!plain || changes.length === 0) return [];
  const repository = withoutPrograms(plain);
  return changes.flatMap(([, oldMode, newMode, oldId, newId, name = '']) => {
    const has = (mode = '', id = ''): boolean =>
      hasVersion(repository, name, Number(mode) === 0 ? '' : `${mode} ${id}`);
    return has(newMode, newId) ? [] : [{ name, isEdited: !has(oldMode, oldId) }];
  });
}
