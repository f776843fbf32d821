import { join, relative, resolve } from 'node:path';
import { foldersGiven } from '../agents/arguments.ts';
import type { ProtectionFacts } from '../facts/protection.ts';
import { SandyError } from '../shared/errors.ts';
import { GUEST_DIR } from '../shared/layout.ts';
import type { BindMount, Mount, MountRole } from '../shared/mounts.ts';
import { expandTilde, foldersAbove, isWithin } from '../shared/paths.ts';
import { shellWord } from '../shared/text.ts';
import { IN_MOUNTS, mountsDir, STATE_DIRS, sandboxDir } from '../store/layout.ts';
import type { Share } from '../workspace/git/outside.ts';
import { gitGuardMounts } from './git-guards.ts';
import type { PlanInput } from './index.ts';
import { sandboxNote } from './note.ts';
import type { PlanPart } from './types.ts';

/** The guest writes these at set-up, so no directory of the host's may be mounted over them. */
const SEEDED = ['.gitconfig', '.profile', '.ssh', '.config/gh'];

/** What the workspace brings from outside itself, and the guards on both. `others` are the rest of the mounts. */
export function planProtection(input: PlanInput, others: Mount[]): PlanPart {
  const { workspace, protection, sandboxHome } = input.facts;
  if (!protection) return {};
  const seeded = SEEDED.map((name) => join(sandboxHome, name));
  const taken = [...seeded, ...others.map(({ target }) => target).filter((it) => it !== workspace.sandboxPath)];
  const clashes = ({ target }: Share): boolean =>
    target === workspace.sandboxPath ||
    taken.some((it) => isWithin(target, it)) ||
    seeded.some((it) => isWithin(it, target));
  const wanted = protection.shares;
  const shares = wanted.filter((share) => !clashes(share));
  // One path of the host can show in several places, and needs its guard in each.
  const views = [{ source: workspace.path, target: workspace.sandboxPath }, ...shares];
  const { venv } = protection;
  return {
    mounts: [
      ...shares.map((share) => bind('workspace', share.source, share.target, share.readOnly === true)),
      ...guardMounts(input, protection, views),
      ...gitGuardMounts(input, protection, (path) => pathInView(views, path)),
    ],
    env: venv && { SANDY_VENV_OVERLAY_ACTIVE: '1', ...(venv.python && { SANDY_VENV_PYTHON_VERSION: venv.python }) },
    path: venv ? [`${GUEST_DIR}/venv-bin`] : [],
    note: sandboxNote(input, protection, shares),
    warnings: [
      ...protection.warnings,
      ...unmountedFolders(input, views),
      ...wanted.filter(clashes).map((it) => `${it.source} is not mounted: the sandbox needs ${it.target} for itself.`),
    ],
  };
}

/** Throws if a mount would show SANDY_HOME. The workspace may hold it, masked. */
export function requireHomeUnexposed({ facts: { home, workspace } }: PlanInput, mounts: Mount[]): void {
  for (const mount of mounts) {
    if (mount.kind !== 'bind' || !isWithin(mount.source, home) || isWithin(workspace.path, mount.source)) continue;
    throw new SandyError(
      'unsafe_path',
      `${mount.source} cannot be mounted, because SANDY_HOME lies in it.`,
      'Name a folder that does not hold it.',
    );
  }
}

function guardMounts({ facts }: PlanInput, { guards, venv, worktreeRecord }: ProtectionFacts, views: Share[]): Mount[] {
  const { home, workspace } = facts;
  const ownVenv = venv ? [{ path: venv.path, store: join(sandboxDir(home, facts.sandbox.id), STATE_DIRS.venv) }] : [];
  const overlays = [...(guards.overlays ?? []), ...ownVenv];
  const run = mountsDir(home, facts.sandbox.id, facts.runId);
  const replaced = new Set([...guards.copied, ...[...guards.masked, ...overlays].map(({ path }) => path)]);
  const sealed = new Set([...replaced, ...guards.readOnly.map(({ path }) => path)]);
  const at = (path: string, covers: Set<string>, mount: (target: string, view: Share) => Mount): Mount[] =>
    views.flatMap((view) => {
      const { source, target } = view;
      // Where another share lies over this part of the view, that one's guards hold.
      if (!isWithin(source, path) || (view.readOnly && isCoveredByAnother(views, view, path))) return [];
      if (foldersAbove(path).some((cover) => covers.has(cover) && isWithin(source, cover))) return [];
      return [mount(join(target, relative(source, path)), view)];
    });
  const own = (role: MountRole, source: string, target: string, readOnly: boolean): BindMount => ({
    ...bind(role, source, target, readOnly),
    create: 'folder',
  });
  const record = worktreeRecord && workspace.sandboxPath !== workspace.path && join(worktreeRecord, 'gitdir');
  const isInSealedFolder = ({ source }: Share): boolean => guards.readOnly.some(({ path }) => isWithin(path, source));
  // On one target the later mount wins, so these run from the weakest to the strongest.
  return [
    ...guards.pinned.flatMap((path) =>
      at(path, sealed, (target, view) => bind('guard', path, target, view.readOnly === true)),
    ),
    ...views
      .slice(1)
      .filter(isInSealedFolder)
      .map(({ source, target }) => bind('guard', source, target, true)),
    ...guards.readOnly.flatMap(({ path }) => at(path, sealed, (target) => bind('guard', path, target, true))),
    // The host's path for this worktree is not there inside, so `git worktree prune` would erase its record.
    ...(record
      ? at(record, sealed, (target) => ({
          kind: 'file',
          role: 'guard',
          target,
          content: `${workspace.sandboxPath}/.git\n`,
        }))
      : []),
    ...overlays.flatMap(({ path, store }) => at(path, sealed, (target) => own('state', store, target, false))),
    ...guards.copied.flatMap((path, index) =>
      at(path, replaced, (target) => ({
        ...own('guard', join(run, IN_MOUNTS.settingsCopy(index)), target, true),
        copy: { of: path, without: ['.secrets', ...maskedIn(path, guards.masked)] },
      })),
    ),
    ...guards.masked.flatMap(({ path, kind }) =>
      at(path, replaced, (target) =>
        kind === 'file'
          ? { kind, role: 'guard', target, content: '' }
          : own('guard', join(run, IN_MOUNTS.empty), target, true),
      ),
    ),
  ];
}

function isCoveredByAnother(views: Share[], view: Share, path: string): boolean {
  const place = join(view.target, relative(view.source, path));
  return views.some(({ target }) => target !== view.target && isWithin(view.target, target) && isWithin(target, place));
}

function pathInView(views: Share[], path: string): string | undefined {
  const view = views.find(({ source, readOnly }) => !readOnly && isWithin(source, path));
  return view && join(view.target, relative(view.source, path));
}

/** An agent's own flag for further folders works only with folders that the sandbox has. */
function unmountedFolders({ agents, config, request, facts }: PlanInput, views: Share[]): string[] {
  const args = [...config.SANDY_AGENT_ARGS, ...request.agentArgs];
  return [...new Set(agents.flatMap(({ folderFlag }) => (folderFlag ? foldersGiven(args, folderFlag) : [])))]
    .map((folder) => resolve(facts.workspace.sandboxPath, expandTilde(folder, facts.sandboxHome)))
    .filter((path) => !views.some(({ target }) => isWithin(target, path)))
    .map(
      (path) =>
        `The agent was given ${path}, which the sandbox lacks. Add --mount ${shellWord(path)}, with :rw to let it write there.`,
    );
}

function maskedIn(folder: string, masked: { path: string }[]): string[] {
  return masked.filter(({ path }) => isWithin(folder, path)).map(({ path }) => relative(folder, path));
}

function bind(role: MountRole, source: string, target: string, readOnly: boolean): BindMount {
  return { kind: 'bind', role, source, target, readOnly };
}
