// What a sandbox records about itself, in the bash sandy's formats.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { LAST_IMAGE } from '../engines/index.ts';
import { sandboxesDir } from '../host/home.ts';
import type { Plan } from '../plan/types.ts';
import { ifExists } from '../shared/errors.ts';
import { readRecord, replaceFile } from '../shared/files.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import { SESSION_MARKER } from '../shared/layout.ts';
import { VERSION } from '../shared/release.ts';

export const WORKSPACE_RECORD = 'WORKSPACE.json';
export const CREATED_VERSION = '.sandy_created_version';
export const LAST_VERSION = '.sandy_last_version';

export function sandboxNames(home: string): string[] {
  return (ifExists(() => readdirSync(sandboxesDir(home), { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isDirectory() && !/^\..*\.lock(\.reap\.\d+)?$/.test(entry.name))
    .map(({ name }) => name);
}

export function recordedWorkspace(folder: string): string | undefined {
  const path = parseObject(readRecord(`${folder}/${WORKSPACE_RECORD}`))?.workspace_path;
  return typeof path === 'string' && path !== '' ? path : undefined;
}

export function recordLaunch(plan: Plan): void {
  const { workspace, sandboxDir, launchedAt } = plan;
  const write = (name: string, content: string): void => replaceFile(join(sandboxDir, name), content, 0o644);
  const before = parseObject(readRecord(join(sandboxDir, WORKSPACE_RECORD)));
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
