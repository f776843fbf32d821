// What a sandbox records about itself, in the bash sandy's formats.

import { readdirSync } from 'node:fs';
import { ifExists } from '../shared/errors.ts';
import { readRecord } from '../shared/files.ts';
import { parseObject } from '../shared/json.ts';
import { IN_SANDBOX, sandboxDir, sandboxesDir } from './layout.ts';

export function sandboxIds(home: string): string[] {
  return (ifExists(() => readdirSync(sandboxesDir(home), { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isDirectory() && !/^\..*\.lock(\.reap\.\d+)?$/.test(entry.name))
    .map(({ name }) => name);
}

export function recordedWorkspace(folder: string): string | undefined {
  const path = parseObject(readRecord(`${folder}/${IN_SANDBOX.workspace}`))?.workspace_path;
  return typeof path === 'string' && path !== '' ? path : undefined;
}

/** The name of the task whose sandbox has this directory. */
export function recordedTask(folder: string): string | undefined {
  const name = parseObject(readRecord(`${folder}/${IN_SANDBOX.task}`))?.name;
  return typeof name === 'string' ? name : undefined;
}

/** The names of a workspace's tasks, sorted. */
export function tasksOf(home: string, workspace: string): string[] {
  return sandboxIds(home)
    .map((id) => sandboxDir(home, id))
    .flatMap((folder) => (recordedWorkspace(folder) === workspace && recordedTask(folder)) || [])
    .sort();
}
