import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Config } from '../config/keys.ts';
import type { Context } from '../host/context.ts';
import { sandboxDir } from '../host/home.ts';
import { isWithin } from '../shared/paths.ts';
import { distPath } from '../shared/release.ts';
import { entriesAt, textAt } from '../untrusted/absolute.ts';
import { follow } from '../untrusted/index.ts';
import { valuesOf } from '../workspace/git/config.ts';
import { commonFolderOf, gitFolderOf, isRecordOf } from '../workspace/git/folders.ts';
import { type GitIdentity, gitIdentity, hostGitConfig } from '../workspace/git/host.ts';
import { outsideGit, type Share } from '../workspace/git/outside.ts';
import { protectRepositories } from '../workspace/git/protect.ts';
import { GuardList, type Guards } from '../workspace/guards.ts';
import type { Workspace } from '../workspace/identity.ts';
import { OVERLAYS, protectedPaths } from '../workspace/protected-paths.ts';
import { type Scan, scanTree } from '../workspace/scan.ts';
import { type EscapingLink, escapingLinks } from '../workspace/symlinks.ts';

export interface ProtectionFacts {
  guards: Guards;
  gitShares: Share[];
  linkShares: Share[];
  /** Folders of the workspace, each with the name of the sandbox's own that stands in for it. */
  overlays: { path: string; store: string }[];
  /** Present when the host's `.venv` is overlaid. */
  venv?: { python: string | undefined };
  git: { identity: GitIdentity; signs: boolean /** When the workspace is a linked worktree. */; record?: string };
  warnings: string[];
}

/** The operator's say on what lies outside the workspace. */
export interface Gatekeeper {
  toGitFolders(folders: string[]): Promise<boolean>;
  toLinks(links: EscapingLink[]): Promise<EscapingLink[]>;
}

export async function protectionFacts(
  context: Context,
  workspace: Workspace,
  config: Config,
  consent: Gatekeeper,
): Promise<ProtectionFacts> {
  const { home, userHome } = context;
  const host = hostGitConfig(context);
  const identity = gitIdentity(context, workspace.path, host.settings);
  const scan = scanTree(workspace.path, { home, hide: config.SANDY_HIDE });
  const links = await consent.toLinks(escapingLinks(context, workspace, scan.links));
  const linkShares = links.flatMap(({ source, target }) => (target ? [{ source, target }] : []));
  const gitShares = await sharedGitFolders(context, workspace, consent);

  const linked = [...new Set(linkShares.map(({ source }) => source))];
  const list = new GuardList([workspace.path, ...gitShares.map(({ source }) => source), ...linked]);
  const scans = [scan, ...linked.map((root) => scanTree(root, { home, hide: [] }))];
  const own = protectRepositories(list, scans, { workspace, userHome, host });
  // The repository's own folder was found by following `.git`.
  const listed = protectedPaths(config.SANDY_ALLOW_WORKFLOW_EDIT).filter((path) => !/^\.(git\/|sandy$)/.test(path));
  for (const path of listed) {
    list.protect(workspace.path, path, 'report');
    for (const root of linked) list.protect(root, path);
  }
  protectSettings(list, context, workspace, scans);
  protectSandy(list);
  // The broker reads these while the sandbox runs, and trusts them with the real keys.
  for (const file of [config.SANDY_CA_CERTS, context.env.NODE_EXTRA_CA_CERTS]) if (file) list.protect('/', file);
  for (const path of scan.hidden) list.mask(dirname(path), basename(path));

  const overlays = overlaysOf(list, context, workspace);
  const venv = config.SANDY_VENV_OVERLAY ? venvOf(context, workspace) : undefined;
  if (venv) overlays.push({ path: join(workspace.path, '.venv'), store: 'venv' });
  const signs = ['commit.gpgsign', 'tag.gpgsign'].some((key) => valuesOf(own, key).length > 0);
  const git = { identity: await identity, signs, record: worktreeRecord(workspace) };
  return { guards: list.guards, gitShares, linkShares, overlays, venv, git, warnings: list.warnings };
}

async function sharedGitFolders({ home, log }: Context, workspace: Workspace, consent: Gatekeeper): Promise<Share[]> {
  const { shares, pointsBack } = outsideGit(workspace);
  const folders = shares.map(({ source }) => source);
  if (folders.some((folder) => isWithin(folder, home) || isWithin(home, folder))) {
    log.warn('.git would expose SANDY_HOME, so its folder is not mounted and git will not work inside.');
    return [];
  }
  return shares.length === 0 || pointsBack || (await consent.toGitFolders(folders)) ? shares : [];
}

function worktreeRecord({ path }: Workspace): string | undefined {
  const folder = gitFolderOf(path)?.path;
  const common = folder && commonFolderOf(folder)?.path;
  return common && isRecordOf(common, folder) ? folder : undefined;
}

/** The host's settings can lie in the workspace too: in SANDY_HOME, or behind a dotfiles manager's links. */
function protectSettings(list: GuardList, { home }: Context, workspace: Workspace, scans: Scan[]): void {
  if (list.reaches(home)) list.guards.masked.push({ path: home, kind: 'folder' });
  const folders = new Set([home]);
  for (const entry of new Set([join(workspace.path, '.sandy'), ...scans.flatMap((scan) => scan.settingsFolders)])) {
    const { path, kind } = list.fixWay(dirname(entry), '.sandy');
    if (folders.has(path)) continue;
    if (kind === 'folder' && list.reaches(path) && !isWithin(path, workspace.path)) list.guards.copied.push(path);
    else list.protect(dirname(entry), '.sandy', 'report');
    if (kind === 'folder') folders.add(path);
  }
  for (const folder of folders) {
    list.protect(folder, 'config');
    list.fixWay(folder, '.secrets');
    list.mask(folder, '.secrets');
  }
}

function protectSandy(list: GuardList): void {
  for (const path of [distPath(), process.execPath, process.argv[1] ?? process.execPath]) list.protect('/', path);
  const checkout = dirname(distPath());
  if (list.reaches(checkout) && existsSync(join(checkout, 'src'))) {
    list.warn(
      `This sandy is built from ${checkout}, which the agent can change. Review its changes before you run sandy again.`,
    );
  }
}

function overlaysOf(list: GuardList, { home }: Context, workspace: Workspace): ProtectionFacts['overlays'] {
  return Object.entries(OVERLAYS).flatMap(([name, store]) => {
    const { path, kind, links } = follow(workspace.path, name);
    const canBeMade = !kind && ['folder', undefined].includes(follow(workspace.path, dirname(name)).kind);
    const isKept = (): boolean => Boolean(entriesAt(follow(sandboxDir(home, workspace.name), store).path)?.length);
    if (links.length === 0 && (kind === 'folder' || (canBeMade && isKept()))) return [{ path, store }];
    list.protect(workspace.path, name, 'report');
    return [];
  });
}

function venvOf({ log }: Context, { path }: Workspace): ProtectionFacts['venv'] {
  const { kind, links } = follow(path, '.venv');
  if (links.length > 0) log.info('.venv is a symlink, so the sandbox gets no .venv of its own.');
  if (kind !== 'folder' || links.length > 0) return undefined;
  const pinned = /^\s*(\d+\.\d+)/.exec(textAt(join(path, '.python-version')) ?? '');
  const made = /^version(?:_info)? *= *(\d+\.\d+)/m.exec(textAt(join(path, '.venv/pyvenv.cfg')) ?? '');
  return { python: (pinned ?? made)?.[1] };
}
