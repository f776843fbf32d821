import { existsSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Config } from '../config/keys.ts';
import { npmSettings } from '../config/npm-settings.ts';
import type { Context } from '../host/context.ts';
import { heldPaths } from '../protection/git/holds.ts';
import { protectRepositories } from '../protection/git/protect.ts';
import { GuardList } from '../protection/guards.ts';
import { MAX_OVERLAY, wasSynced } from '../protection/overlays.ts';
import { protectedPaths } from '../protection/protected-paths.ts';
import { type Scan, scanTree } from '../protection/scan.ts';
import { ToolFileFinder } from '../protection/tool-files.ts';
import { isWithin, isWithinAny } from '../shared/paths.ts';
import { distPath } from '../shared/release.ts';
import { OVERLAY_DIRS, sandboxDir } from '../store/layout.ts';
import type { Guards, Overlay } from '../store/schemas/guards.ts';
import * as untrusted from '../untrusted/index.ts';
import { commonFolderOf, gitFolderOf, isWorktreeOf } from '../workspace/git/folders.ts';
import { effectiveSettings, hostGitConfig } from '../workspace/git/host.ts';
import type { Share } from '../workspace/git/outside.ts';
import type { Located, Workspace } from '../workspace/identity.ts';
import type { Placement } from '../workspace/placement.ts';
import { isMadeInside } from '../workspace/venv.ts';
import { type GitFacts, gitFacts } from './git.ts';
import { gatherShares, type ShareApprover } from './shares.ts';
import { forTask } from './task.ts';

export interface ProtectionFacts {
  guards: Guards;
  /** All that is mounted from outside the workspace. */
  shares: Share[];
  /** Of those, what the operator asked for. */
  mounted: Share[];
  /** The work trees whose git directory the sandbox can write. `hasInfo`: that directory has, or may get, an `info`. */
  repositories: { workTree: string; gitDir: string; hasInfo: boolean; isInfoFree: boolean }[];
  /** Hook directories that a hook manager generates, and rewrites at each install. */
  generatedHooks: string[];
  /** Present when the host's `.venv` is overlaid. */
  venv?: { path: string; python: string | undefined };
  git: GitFacts;
  /** When the workspace is a linked worktree: its directory in the repository. */
  worktreeRecord: string | undefined;
  warnings: string[];
}

export async function protectionFacts(
  context: Context,
  placement: Placement,
  config: Config,
  approver: ShareApprover,
): Promise<ProtectionFacts> {
  const { home, userHome } = context;
  const { workspace } = placement;
  const host = hostGitConfig(context);
  const userSettings = effectiveSettings(context, workspace.path, host.settings);
  const scan = scanTree(workspace.path, { home, hide: config.SANDY_HIDE });
  const { git, mounted, linked, interpreters } = await gatherShares(context, placement, {
    config,
    approver,
    links: scan.links,
  });
  const sourcesOf = (shares: Share[], readOnly: boolean): string[] => [
    ...new Set(shares.filter((it) => !it.readOnly !== readOnly).map(({ source }) => source)),
  ];
  const [added, targets] = [sourcesOf(mounted, false), sourcesOf(linked, false)];
  const scanOf = (root: string): Scan =>
    scanTree(root, { home, hide: mounted.some(({ source }) => source === root) ? config.SANDY_HIDE : [] });

  const list = new GuardList([workspace.path, ...sourcesOf(git, false), ...added, ...targets], config.SANDY_WRITABLE);
  const scans = [scan, ...[...added, ...targets].map(scanOf)];
  const own = protectRepositories(list, scans, { workspace, userHome, host });
  // The repository's own folder was found by following `.git`.
  const listed = protectedPaths(config.SANDY_ALLOW_WORKFLOW_EDIT).filter((path) => !/^\.(git\/|sandy$)/.test(path));
  for (const path of listed) list.protect(workspace.path, path, 'report');
  for (const path of [...listed, ...Object.keys(OVERLAY_DIRS)]) {
    for (const root of added.filter((it) => untrusted.statAt(it)?.kind === 'folder'))
      list.protect(root, path, 'report');
    for (const root of targets) list.protect(root, path);
  }
  protectToolFiles(list, scans, [workspace.path, ...added]);
  protectSettings(list, context, workspace, scans);
  protectSandy(list, context);
  // The broker reads these while the sandbox runs, and trusts them with the real keys.
  for (const file of [config.SANDY_CA_CERTS, context.env.NODE_EXTRA_CA_CERTS]) if (file) list.protectAlways('/', file);
  // They decide which registries strict mode allows at the next launch.
  for (const file of npmSettings(context).files) list.protectAlways('/', file);
  for (const path of scans.flatMap(({ hidden }) => hidden)) list.mask(dirname(path), basename(path));
  for (const root of sourcesOf([...mounted, ...linked], true)) guardReadOnlyShare(list, root, scanOf(root));
  list.guards.overlays = overlaysOf(list, context, placement);

  const shares = [...git, ...interpreters, ...linked, ...mounted];
  const isVisible = (path: string): boolean =>
    isWithin(workspace.path, path) || shares.some(({ source }) => isWithin(source, path));
  const facts: ProtectionFacts = {
    guards: list.guards,
    shares,
    mounted,
    repositories: repositoriesIn(list),
    generatedHooks: generatedHooksIn(list.guards),
    venv: config.SANDY_VENV_OVERLAY && placement.sandbox.task === undefined ? venvOf(context, placement) : undefined,
    git: await gitFacts(context, workspace, { user: await userSettings, own, isVisible }),
    worktreeRecord: worktreeRecord(workspace),
    warnings: list.warnings,
  };
  return placement.sandbox.task === undefined ? facts : forTask(context, placement, facts);
}

/** Adds the read-only names that are patterns, which only a scan can find, and notes what the watch starts from. */
function protectToolFiles(list: GuardList, scans: Scan[], tops: string[]): void {
  const ignoresCase = scans.some((scan) => scan.ignoresCase);
  const toolEntries = [...new Set(scans.flatMap((scan) => scan.toolEntries))];
  const finder = ToolFileFinder.forDisk(ignoresCase);
  for (const entry of toolEntries.filter((it) => tops.includes(dirname(it)))) {
    for (const { base, path, isPattern, kind } of finder.pathsAt(entry))
      if (kind === 'readOnly' && isPattern) list.protect(base, relative(base, path), 'report');
  }
  Object.assign(list.guards, { toolEntries, ignoresCase });
}

/**
 * Guards a directory that is mounted read-only: hides its secrets, and keeps it read-only where a writable mount also
 * holds it.
 */
function guardReadOnlyShare(list: GuardList, root: string, { hidden, settingsFolders }: Scan): void {
  list.protectAlways('/', root);
  for (const secret of [...hidden, ...settingsFolders.map((folder) => join(folder, '.secrets'))]) {
    const { path, kind } = untrusted.follow('/', secret);
    const isNew = isWithin(root, path) && !list.guards.masked.some((it) => it.path === path);
    if (isNew && (kind === 'file' || kind === 'folder')) list.guards.masked.push({ path, kind });
  }
}

function repositoriesIn(list: GuardList): ProtectionFacts['repositories'] {
  const { workTrees, gitFolders, readOnly } = list.guards;
  const sealed = new Set(readOnly.map(({ path }) => path));
  return workTrees.flatMap((workTree) => {
    const gitDir = gitFolderOf(workTree)?.path;
    if (!gitDir || !gitFolders.includes(gitDir) || isWithinAny(sealed, gitDir)) return [];
    const info = untrusted.statAt(join(gitDir, 'info'))?.kind;
    // A linked worktree has none of its own, unless it is sparse.
    const hasInfo = info !== undefined || !commonFolderOf(gitDir);
    const isInfoFree = info === 'folder' && !sealed.has(join(gitDir, 'info')) && !commonFolderOf(gitDir);
    return (info ?? 'folder') === 'folder' ? [{ workTree, gitDir, hasInfo, isInfoFree }] : [];
  });
}

/** The hook directories named `_`, which husky generates. */
function generatedHooksIn({ readOnly }: Guards): string[] {
  const folders = readOnly.filter(({ path, role }) => role === 'runs' && basename(path) === '_');
  return folders.map(({ path }) => path).filter((path) => untrusted.statAt(path)?.kind === 'folder');
}

function worktreeRecord({ path }: Workspace): string | undefined {
  const folder = gitFolderOf(path)?.path;
  const common = folder && commonFolderOf(folder)?.path;
  return common && isWorktreeOf(common, folder) ? folder : undefined;
}

/** The host's settings can lie in the workspace too: in SANDY_HOME, or behind a dotfiles manager's links. */
function protectSettings(list: GuardList, { home }: Context, workspace: Workspace, scans: Scan[]): void {
  if (list.reaches(home)) list.guards.masked.push({ path: home, kind: 'folder' });
  const folders = new Set([home]);
  for (const entry of new Set([join(workspace.path, '.sandy'), ...scans.flatMap((scan) => scan.settingsFolders)])) {
    const { path, kind } = list.pinPath(dirname(entry), '.sandy');
    if (folders.has(path)) continue;
    if (kind === 'folder' && list.reaches(path) && !isWithin(path, workspace.path)) list.guards.copied.push(path);
    else list.protectAlways(dirname(entry), '.sandy', 'report');
    if (kind === 'folder') folders.add(path);
  }
  for (const folder of folders) {
    list.protectAlways(folder, 'config');
    list.pinPath(folder, '.secrets');
    list.mask(folder, '.secrets');
  }
}

/** sandy's own program runs on the host at the next launch, so a workspace that holds it may not change it. */
function protectSandy(list: GuardList, { entryScript = process.execPath }: Context): void {
  for (const path of [distPath(), process.execPath, entryScript]) list.protectAlways('/', path);
  const checkout = dirname(distPath());
  if (list.reaches(checkout) && existsSync(join(checkout, 'src'))) {
    list.warn(
      `This sandy is built from ${checkout}, which the agent can change. Review its changes before you run sandy again.`,
    );
  }
}

function overlaysOf(list: GuardList, { home }: Context, { sandbox, workspace }: Located): Overlay[] {
  const held = heldPaths(workspace.path);
  const masked = list.guards.masked.map(({ path }) => path);
  return Object.entries(OVERLAY_DIRS).flatMap(([name, stored]): Overlay[] => {
    const store = join(sandboxDir(home, sandbox.id), stored);
    const { path, kind, links } = untrusted.follow(workspace.path, name);
    if (list.isFreed(join(workspace.path, name)) || masked.some((it) => isWithin(it, path))) return [];
    const canBeMade = !kind && ['folder', undefined].includes(untrusted.follow(workspace.path, dirname(name)).kind);
    const isWanted =
      links.length === 0 && (kind === 'folder' || (canBeMade && Boolean(untrusted.entriesAt(store)?.length)));
    // A new overlay would lack the changes that git is holding there, and so would look like an edit that undoes them.
    const isBehindGit = held.some((it) => isWithin(path, it)) && !wasSynced(store);
    if (isWanted && !isBehindGit && fitsInOverlay(list, path))
      return [{ path, store, hidden: masked.filter((it) => isWithin(path, it)) }];
    list.protect(workspace.path, name, 'report');
    return [];
  });
}

function fitsInOverlay(list: GuardList, path: string): boolean {
  const { complete, bytes } = untrusted.treeSize('/', path.slice(1), MAX_OVERLAY.entries) ?? {
    complete: true,
    bytes: 0,
  };
  if (complete && bytes <= MAX_OVERLAY.bytes) return true;
  list.warn(`${path} is too large to copy, so it is read-only inside. To free it, list it in SANDY_WRITABLE.`);
  return false;
}

function venvOf({ log, home }: Context, { sandbox, workspace: { path } }: Located): ProtectionFacts['venv'] {
  const { kind, links } = untrusted.follow(path, '.venv');
  if (links.length > 0) log.info('.venv is a symlink, so the sandbox gets no .venv of its own.');
  if (kind !== 'folder' || links.length > 0 || isMadeInside(sandboxDir(home, sandbox.id), path)) return undefined;
  const pinned = /^\s*(\d+\.\d+)/.exec(untrusted.textAt(join(path, '.python-version')) ?? '');
  const made = /^version(?:_info)? *= *(\d+\.\d+)/m.exec(untrusted.textAt(join(path, '.venv/pyvenv.cfg')) ?? '');
  return { path: join(path, '.venv'), python: (pinned ?? made)?.[1] };
}
