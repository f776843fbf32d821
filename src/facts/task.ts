// A task gets what its workspace's own sandbox would, with a copy in place of the workspace and no guards on that.
import { join, relative } from 'node:path';
import { verifiedOutside } from '../checkpoints/place.ts';
import type { Context } from '../host/context.ts';
import { relocateGuards } from '../protection/watch/roots.ts';
import { isWithin } from '../shared/paths.ts';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import type { Share } from '../workspace/git/outside.ts';
import type { Located } from '../workspace/identity.ts';
import type { ProtectionFacts } from './protection.ts';

/** The workspace, and its git directory if that lies outside. */
export function copiedFolders({ home }: Context, { workspace }: Located): string[] {
  const outside = verifiedOutside(home, workspace.path);
  return [workspace.path, ...(outside ? [outside.path] : [])];
}

/** No share may lead to the originals. One that holds them is read-only, and only where the copy covers the workspace. */
export function besideCopy({ log }: Context, { workspace }: Located, copied: string[], shares: Share[]): Share[] {
  return shares.flatMap((share) => {
    const { source, target, readOnly } = share;
    if (copied.some((it) => isWithin(it, source))) return [];
    if (!copied.some((it) => isWithin(source, it))) return [share];
    const place = isWithin(source, workspace.path) && join(target, relative(source, workspace.path));
    const isCovered = !place || place === workspace.sandboxPath;
    if (!isCovered || !readOnly)
      log.warn(`${source} holds the project itself, so a task ${isCovered ? 'can only read' : 'goes without'} it.`);
    return isCovered ? [{ ...share, readOnly: true }] : [];
  });
}

export function forTask(context: Context, located: Located, facts: ProtectionFacts): ProtectionFacts {
  const copied = copiedFolders(context, located);
  const isElsewhere = (path: string): boolean => !copied.some((it) => isWithin(it, path));
  const [, outside] = copied;
  const gitCopy = join(sandboxDir(context.home, located.sandbox.id), STATE_DIRS.gitCopy);
  const guards = relocateGuards(
    facts.guards,
    copied.map((from) => ({ from, to: undefined })),
  );
  return {
    ...facts,
    guards: { ...guards, toolEntries: guards.toolEntries?.filter(isElsewhere) },
    shares: facts.shares.flatMap((share) => {
      if (share.source === outside) return [{ ...share, source: gitCopy }];
      return isElsewhere(share.source) ? [share] : [];
    }),
    repositories: facts.repositories.filter(({ workTree }) => isElsewhere(workTree)),
    generatedHooks: facts.generatedHooks.filter(isElsewhere),
    worktreeRecord: undefined,
    warnings: guards.roots.length > 0 ? facts.warnings : [],
  };
}
