// The programs on the user's PATH that live outside /usr, for a native sandbox. Only the tools come along, read-only,
// and never their user's settings.
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import type { Context } from '../../host/context.ts';
import type { EnginePlan } from '../../plan/types.ts';
import { namesIn } from '../../shared/files.ts';
import type { FileMount, Mount } from '../../shared/mounts.ts';
import { holderOf, isWithin } from '../../shared/paths.ts';
import { distPath } from '../../shared/release.ts';
import { findProgram } from '../../shared/run.ts';
import * as untrusted from '../../untrusted/index.ts';
import { recordMountPoint } from '../mount-points.ts';
import { agentScriptsOnOwnNode } from './agent-scripts.ts';
import { etcSnapshot } from './etc-snapshot.ts';
import { SYSTEM_PATH } from './system-folders.ts';
import { SUPPLIED_ETC } from './system-view.ts';
import { type Boundary, boundaryOf } from './tools/boundary.ts';
import { peek } from './tools/host-files.ts';
import { managerHomes } from './tools/layouts.ts';
import { type Link, placeTools } from './tools/placement.ts';
import { privateSettings } from './tools/private-parts.ts';
import { Survey } from './tools/survey.ts';
import { type SurveyCache, surveyCacheIn } from './tools/survey-cache.ts';
import { programsNeedingOutsideFiles } from './tools/system-programs.ts';
import type { Inventory } from './tools/types.ts';
import { gemFolders, TOOL_HOMES, toolVariables } from './tools/variables.ts';
import { versionFiles } from './tools/version-files.ts';

/** How programs are found inside. */
export interface SearchPath {
  folders: string[];
  links: Link[];
  variables: Record<string, string>;
  /** The first `node` on the user's PATH is not the distribution's. */
  hasOwnNode: boolean;
}

/** Where npm and its kin keep their global settings when they are installed with the system. */
const SYSTEM_SETTINGS = ['/usr/etc', '/usr/local/etc'];

export function hostToolchains(context: Context, plan: EnginePlan): { mounts: Mount[]; path: SearchPath } {
  const cached = surveyCacheIn(context.home);
  const boundary = boundaryOf(context, plan);
  const inventory = surveyTools(context, plan, boundary, cached);
  const hostPath = inventory.entries.map(({ path }) => path).join(':');
  const real = (name: string): string | undefined => {
    const found = findProgram(name, hostPath);
    return found && boundary.resolve(found)?.path;
  };
  const sandysOwn = [...namesIn(distPath('guest', 'bin')), ...plan.image.agents.map(({ command }) => command)];
  const placed = placeTools(inventory, {
    plan,
    isOvershadowed: (program) =>
      sandysOwn.includes(basename(program)) || (findProgram(basename(program), hostPath) ?? program) !== program,
    isTaken: (source) => untrusted.statAt(source) !== undefined && untrusted.entriesAt(source)?.length !== 0,
  });
  const hasOwnNode = dirname(real('node') ?? '/usr/bin/node') !== '/usr/bin';
  const etc = etcSnapshot(plan, cached, [
    ...SUPPLIED_ETC,
    ...placed.mounts.map(({ target }) => target),
    ...placed.links.map(({ path }) => path),
  ]);
  const settings = versionSettings(context, plan, boundary, inventory);
  const mounts = [
    etc.mount,
    ...(hasOwnNode ? agentScriptsOnOwnNode(context.home, plan) : []),
    ...placed.mounts,
    ...settings.mounts,
    ...userSite(context, plan, real('python3'), placed.inside),
  ];
  recordToolMountPoints(plan, mounts);
  const inside = (folder: string): string | undefined => {
    const found = boundary.resolve(folder);
    const place = found && placed.inside(found.path);
    return place && place === found.path && found.links.every(({ path }) => placed.inside(path) === path)
      ? folder
      : place;
  };
  const variables = { ...toolVariables(context.env, inventory.managers, inside), ...settings.variables };
  return { mounts, path: { folders: placed.folders, links: [...etc.links, ...placed.links], variables, hasOwnNode } };
}

export function surveyTools(
  { env, userHome }: Context,
  plan: EnginePlan,
  boundary: Boundary,
  cached: SurveyCache,
): Inventory {
  const survey = new Survey(boundary, userHome);
  const homes = managerHomes(env, userHome);
  const userPath = (env.PATH ?? '').split(':').filter((folder) => isAbsolute(folder));
  // rustup's default toolchain is there even for a user who has not put its proxies on PATH.
  const rust =
    plan.image.toolchains.includes('rust') && !findProgram('cargo', env.PATH)
      ? defaultRust(boundary, homes.rustup)
      : [];
  for (const folder of new Set([...userPath, ...SYSTEM_PATH.split(':'), ...rust])) survey.addPathEntry(folder);
  for (const folder of new Set(survey.inventory().entries.map(({ path }) => path))) {
    if (boundary.isShown(folder))
      for (const program of programsNeedingOutsideFiles(folder, userHome, cached)) survey.addProgram(program);
  }
  const inUse = Object.entries(homes).flatMap(([manager, home]) => (findProgram(manager, env.PATH) ? [home] : []));
  for (const home of [...inUse, ...TOOL_HOMES.flatMap((name) => env[name] || []), ...gemFolders(env)])
    survey.addHome(home);
  for (const folder of SYSTEM_SETTINGS) {
    if (boundary.resolve(folder)?.path === folder) survey.mask(privateSettings(folder));
  }
  return survey.inventory();
}

function defaultRust(boundary: Boundary, rustup = ''): string[] {
  const settings = boundary.resolve(join(rustup, 'settings.toml'));
  const chosen = settings && /^default_toolchain *= *"([\w.-]+)"/m.exec(peek(settings.path).text)?.[1];
  const name = chosen && namesIn(join(rustup, 'toolchains')).find((one) => one.startsWith(chosen));
  return name ? [join(rustup, 'toolchains', name, 'bin')] : [];
}

/** What tells the version managers which versions the user has chosen. */
function versionSettings(
  { env, userHome }: Context,
  plan: EnginePlan,
  boundary: Boundary,
  { managers }: Inventory,
): { mounts: FileMount[]; variables: Record<string, string> } {
  if (Object.keys(managers).length === 0) return { mounts: [], variables: {} };
  const place = (path: string): string =>
    isWithin(userHome, path) ? join(plan.guest.home, relative(userHome, path)) : path;
  const miseFolder =
    managers.MISE_DATA_DIR && (env.MISE_CONFIG_DIR || join(env.XDG_CONFIG_HOME || join(userHome, '.config'), 'mise'));
  const planned = new Map(plan.mounts.map((mount) => [mount.target, mount]));
  const mounts = versionFiles(boundary, plan.workspace.path, miseFolder)
    .map(({ path, content }): FileMount => ({ kind: 'file', role: 'tool', target: place(path), content }))
    .filter(({ target }) => !boundary.isShown(target) && !planned.has(target))
    .filter(({ target }) => (holderOf(planned, target)?.kind ?? 'tmpfs') === 'tmpfs');
  // mise asks before it runs a project's settings, which the sandbox makes needless, and its answers stay on the host.
  return {
    mounts,
    variables: miseFolder ? { MISE_CONFIG_DIR: place(miseFolder), MISE_TRUSTED_CONFIG_PATHS: '/' } : {},
  };
}

/** The sandbox has a user site of its own. A `.pth` file there adds what `pip install --user` put on the host. */
function userSite(
  { userHome }: Context,
  { guest }: EnginePlan,
  python: string | undefined,
  inside: (path: string) => string | undefined,
): FileMount[] {
  const site = `lib/${basename(python ?? 'none')}/site-packages`;
  const hosts = join(userHome, '.local', site);
  const place = untrusted.statAt(hosts)?.kind === 'folder' && inside(hosts);
  const base = guest.env.PYTHONUSERBASE;
  return place && base
    ? [{ kind: 'file', role: 'generated', target: join(base, site, 'host.pth'), content: `${place}\n` }]
    : [];
}

/** A mount point left in the sandbox's state would look like a broken tool to uv, so each is removed at exit. */
function recordToolMountPoints(plan: EnginePlan, mounts: Mount[]): void {
  const all = new Map([...plan.mounts, ...mounts].map((mount) => [mount.target, mount]));
  for (const { target } of mounts) {
    const holder = holderOf(all, target);
    if (holder?.kind !== 'bind' || holder.readOnly) continue;
    const points: string[] = [];
    for (let at = target; at !== holder.target; at = dirname(at))
      points.unshift(join(holder.source, relative(holder.target, at)));
    for (const point of points) recordMountPoint(plan, point);
  }
}
