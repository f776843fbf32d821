// In the first layout a sandbox's own folder was Claude's, and the agent could write all of it.
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { listEntries, makeFolder, moveAside, statEntry } from '../untrusted/index.ts';

/** It marks the layout, so it moves last: a migration that is cut off runs again. */
const MARKER = 'settings.json';
const CLAUDE_ENTRIES = [
  ...['history.jsonl', 'projects', 'plugins', 'statsig', 'channels', 'hooks', 'todos', 'shell-snapshots', 'backups'],
  ...['cache', 'commands', 'file-history', 'paste-cache', 'plans', 'sessions', 'session-env', 'tasks', 'telemetry'],
  ...['agents', 'skills', 'ide', 'mcp-servers', MARKER],
];
const BACKUP = '.v1-backup';

/** Moves Claude's entries into `claude/`. Nothing is overwritten or deleted. */
export function migrateFirstLayout({ log }: Context, folder: string): void {
  if (!statEntry(folder, MARKER)) return;
  const stamp = Math.floor(Date.now() / 1000);
  const move = (name: string, to: string): unknown => moveAside(folder, name, { root: folder, path: to }, 'stopped');
  // A link left here would now be the source of a mount, and a FIFO would be read as a record.
  const planted = (listEntries(folder) ?? []).filter(
    ({ name, kind }) => ['link', 'other'].includes(kind) && !CLAUDE_ENTRIES.includes(name),
  );
  if (planted.some(({ name }) => name === BACKUP)) move(BACKUP, `${BACKUP}.${stamp}`);
  for (const { name } of planted) if (name !== BACKUP) move(name, `${BACKUP}/${name}.${stamp}`);
  makeFolder(folder, 'claude', 'stopped');
  for (const name of CLAUDE_ENTRIES.filter((entry) => statEntry(folder, entry))) {
    move(name, statEntry(folder, `claude/${name}`) ? `${BACKUP}/${name}.${stamp}` : `claude/${name}`);
  }
  log.info(`Moved this sandbox's Claude state into ${join(folder, 'claude')}.`);
}
