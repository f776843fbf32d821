// What a sandbox records about itself, in the bash sandy's formats.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { recordEngine } from '../engines/index.ts';
import type { Engine } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { sandboxDir, sandboxesDir } from '../host/home.ts';
import type { Plan } from '../plan/types.ts';
import { ifExists, SandyError } from '../shared/errors.ts';
import { readRecord, readText, replaceFile } from '../shared/files.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import { SESSION_MARKER } from '../shared/layout.ts';
import { isOlder, MIN_COMPATIBLE, VERSION } from '../shared/release.ts';
import { shellWord } from '../shared/text.ts';
import { holdsFirstAgent, migrateFirstLayout } from './first-layout.ts';
import { nameOldStubs } from './old-stubs.ts';
import { migratePackState } from './pack-state.ts';

export const WORKSPACE_RECORD = 'WORKSPACE.json';
export const CREATED_VERSION = '.sandy_created_version';
export const LAST_VERSION = '.sandy_last_version';
/** What the last launch ran, so that `--gc` keeps it and `--list` can name its agents. */
export const LAST_IMAGE = '.sandy_image.json';

/** For the holder of the lock: brings a sandbox's folder up to date, and records this launch in it. */
export function openSandbox(context: Context, plan: Plan, engine: Engine): void {
  checkVersion(context, plan);
  migrateFirstLayout(context, plan.sandboxDir);
  migratePackState(context, plan);
  warnOfDuplicates(context, plan);
  recordEngine(plan.sandboxDir, engine);
  recordLaunch(plan);
}

function checkVersion(context: Context, { sandboxDir, workspace }: Plan): void {
  const created = readText(join(sandboxDir, CREATED_VERSION))?.trim() ?? '';
  const recreate = `sandy --remove-sandbox --workspace ${shellWord(workspace.path)}`;
  if (isOlder(created, MIN_COMPATIBLE)) {
    throw new SandyError(
      `This sandbox was made by sandy ${created}, and the oldest layout that still opens is ${MIN_COMPATIBLE}.`,
      `Copy what you need from ${sandboxDir}, then start anew with: ${recreate}`,
    );
  }
  if (!/^v?\d+\.\d+\.\d+/.test(created) && holdsFirstAgent(sandboxDir)) {
    context.log.warn(`This sandbox does not say which sandy made it. If it misbehaves, start anew with: ${recreate}`);
  }
  const isFirstOpening = (): boolean => isOlder(readText(join(sandboxDir, LAST_VERSION))?.trim() || created, '1.8.0');
  if (isOlder(created, '0.13.0') && isFirstOpening()) nameOldStubs(context, workspace.path);
}

/** A path typed in another case, or through a link, once gave a project a second sandbox. */
function warnOfDuplicates({ home, log }: Context, { workspace }: Plan): void {
  const stem = (name: string): string => name.replace(/-[0-9a-f]{8}$/, '-').toLowerCase();
  for (const name of sandboxNames(home).filter(
    (other) => other !== workspace.name && stem(other) === stem(workspace.name),
  )) {
    const recorded = recordedWorkspace(sandboxDir(home, name));
    if (recorded && recorded !== workspace.path) continue;
    log.warn(
      `The sandbox ${name} may be a duplicate of this one. Look at it, then: sandy --remove-sandbox --sandbox ${name}`,
    );
  }
}

export function sandboxNames(home: string): string[] {
  return (ifExists(() => readdirSync(sandboxesDir(home), { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isDirectory() && !/^\..*\.lock(\.reap\.\d+)?$/.test(entry.name))
    .map(({ name }) => name);
}

export function recordedWorkspace(folder: string): string | undefined {
  const path = parseObject(readRecord(`${folder}/${WORKSPACE_RECORD}`))?.workspace_path;
  return typeof path === 'string' && path !== '' ? path : undefined;
}

function recordLaunch(plan: Plan): void {
  const { workspace, sandboxDir, launchedAt } = plan;
  const write = (name: string, content: string): void => replaceFile(join(sandboxDir, name), content, 0o644);
  const before = parseObject(readText(join(sandboxDir, WORKSPACE_RECORD)));
  if (!existsSync(join(sandboxDir, CREATED_VERSION))) write(CREATED_VERSION, `${VERSION}\n`);
  write(LAST_VERSION, `${VERSION}\n`);
  // The bash sandy reads this one line by line, so it keeps one key a line.
  write(
    WORKSPACE_RECORD,
    prettyJson({
      schema_version: 1,
      sandbox_name: workspace.name,
      workspace_path: workspace.path,
      workspace_path_uncanonicalized: workspace.typedPath === workspace.path ? undefined : workspace.typedPath,
      first_seen_at: before?.first_seen_at ?? launchedAt,
      last_seen_at: launchedAt,
      sandy_version_first: before?.sandy_version_first ?? VERSION,
      sandy_version_last: VERSION,
    }),
  );
  write(LAST_IMAGE, prettyJson({ format: 1, image: plan.image }));
  const marker = plan.mounts.find(({ target }) => target === SESSION_MARKER);
  if (marker?.kind === 'file') write('sandy-session.json', marker.content);
}
