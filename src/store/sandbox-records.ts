// What a sandbox records about itself, in the bash sandy's formats.
import { readdirSync } from 'node:fs';
import { ifExists } from '../shared/errors.ts';
import { readRecord } from '../shared/files.ts';
import { parseObject } from '../shared/json.ts';
import { sandboxesDir } from './layout.ts';

export const WORKSPACE_RECORD = 'WORKSPACE.json';
export const CREATED_VERSION = '.sandy_created_version';
export const LAST_VERSION = '.sandy_last_version';

export function sandboxIds(home: string): string[] {
  return (ifExists(() => readdirSync(sandboxesDir(home), { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isDirectory() && !/^\..*\.lock(\.reap\.\d+)?$/.test(entry.name))
    .map(({ name }) => name);
}

export function recordedWorkspace(folder: string): string | undefined {
  const path = parseObject(readRecord(`${folder}/${WORKSPACE_RECORD}`))?.workspace_path;
  return typeof path === 'string' && path !== '' ? path : undefined;
}
