import { cpSync, existsSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { SKILL_PACKS } from '../images/skill-packs.ts';
import type { Plan } from '../plan/types.ts';
import { moveAside, removeTree, statEntry } from '../untrusted/index.ts';

/** An early bash sandy kept a pack's state in the sandbox. It now lies in the workspace. The sandbox must be stopped. */
export function migratePackState({ log }: Context, { image, sandboxDir, workspace }: Plan): void {
  for (const { name, stateFolder } of SKILL_PACKS.filter((pack) =>
    image.skillPacks.some((used) => used.name === pack.name),
  )) {
    const old = join(sandboxDir, name);
    if (
      statEntry(sandboxDir, name)?.kind !== 'folder' ||
      readdirSync(old).length === 0 ||
      statEntry(workspace.path, stateFolder)
    )
      continue;
    // Into a fresh name first, so that a copy that is cut off never passes for the whole. Links are copied as links.
    const draft = `${stateFolder}.migrating`;
    removeTree(workspace.path, draft, 'stopped');
    const isPlain = (path: string): boolean =>
      path === old || statEntry(old, path.slice(old.length + 1))?.kind !== 'other';
    cpSync(old, join(workspace.path, draft), { recursive: true, verbatimSymlinks: true, filter: isPlain });
    moveAside(workspace.path, draft, { root: workspace.path, path: stateFolder }, 'stopped');
    if (!existsSync(`${old}.migrated`)) renameSync(old, `${old}.migrated`);
    log.info(`Copied the state of ${name} to ${join(workspace.path, stateFolder)}.`);
  }
}
