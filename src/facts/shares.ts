// All that a sandbox gets from outside its workspace, each with the operator's consent.

import { dirname } from 'node:path';
import type { Config } from '../config/keys.ts';
import type { Context } from '../host/context.ts';
import { isWithin } from '../shared/paths.ts';
import * as untrusted from '../untrusted/index.ts';
import { outsideGit, type Share } from '../workspace/git/outside.ts';
import { interpreterShares } from '../workspace/interpreters.ts';
import { parseMount, sharesFor } from '../workspace/mounts.ts';
import type { Placement } from '../workspace/placement.ts';
import { dropFromSearchPath } from '../workspace/search-path.ts';
import { type Access, type EscapingLink, escapingLinks } from '../workspace/symlinks.ts';
import { besideCopy, copiedFolders } from './task.ts';

/** Asks the operator before anything outside the workspace is mounted. */
export interface ShareApprover {
  toGitFolders(folders: string[]): Promise<boolean>;
  /** For the repository of which the workspace is a subfolder. */
  toRepository(workTree: string): Promise<Access | undefined>;
  toLinks(links: EscapingLink[]): Promise<(EscapingLink & { access: Access })[]>;
}

export interface Shares {
  /** The git directories of a worktree or a submodule. */
  git: Share[];
  /** What the operator named, and the repository around the workspace. */
  mounted: Share[];
  /** The targets of approved symlinks. */
  linked: Share[];
  interpreters: Share[];
}

/** `links` are all the symlinks of the workspace. */
export async function gatherShares(
  context: Context,
  placement: Placement,
  { config, approver, links }: { config: Config; approver: ShareApprover; links: string[] },
): Promise<Shares> {
  const { workspace } = placement;
  const requests = config.SANDY_MOUNTS.map((text) => parseMount(text, workspace.path, context.userHome));
  const copied = placement.sandbox.task === undefined ? undefined : copiedFolders(context, placement);
  const allowed = (shares: Share[]): Share[] => (copied ? besideCopy(context, placement, copied, shares) : shares);
  const mounted = allowed(sharesFor(context, placement, requests));
  const isMounted = (path: string): boolean => mounted.some(({ source }) => isWithin(source, path));
  const above = untrusted.follow(workspace.path, '.git').kind
    ? undefined
    : enclosingRepository(context, workspace.path);
  const access = above && !isMounted(above) && (await approver.toRepository(above));
  if (above && access)
    mounted.push(...allowed(sharesFor(context, placement, [{ path: above, readOnly: access === 'read' }])));
  for (const { source } of mounted.filter((it) => !it.readOnly)) dropFromSearchPath(context, source);

  const interpreters = new Map(links.map((link) => [link, interpreterShares(context, link)]));
  const others = links.filter((link) => !interpreters.get(link));
  const approved = await approver.toLinks(escapingLinks(context, workspace, others, isMounted));
  const top = mounted.find(({ source }) => source === above);
  const git = await gitShares(context, top ? { path: top.source, sandboxPath: top.target } : workspace, approver);
  return {
    git: git.map((share) => ({
      ...share,
      readOnly: copied ? !copied.some((it) => isWithin(it, share.source)) : top?.readOnly,
    })),
    mounted,
    linked: approved.flatMap(({ source, target, access }) =>
      target ? allowed([{ source, target, readOnly: access === 'read' }]) : [],
    ),
    interpreters: [...interpreters.values()].flatMap((shares) => shares ?? []),
  };
}

/** The repository above the workspace, if any. One that holds the home is for dotfiles, and does not count. */
function enclosingRepository({ userHome, home }: Context, workspace: string): string | undefined {
  for (
    let folder = dirname(workspace);
    ![userHome, home].some((it) => isWithin(folder, it));
    folder = dirname(folder)
  ) {
    if (untrusted.follow(folder, '.git').kind) return folder;
  }
  return undefined;
}

async function gitShares(
  { home, log }: Context,
  workTree: { path: string; sandboxPath: string },
  approver: ShareApprover,
): Promise<Share[]> {
  const { shares, pointsBack } = outsideGit(workTree);
  const folders = shares.map(({ source }) => source);
  if (folders.some((folder) => isWithin(folder, home) || isWithin(home, folder))) {
    log.warn('.git would expose SANDY_HOME, so its folder is not mounted and git will not work inside.');
    return [];
  }
  return shares.length === 0 || pointsBack || (await approver.toGitFolders(folders)) ? shares : [];
}
