// The earliest bash sandy mounted a sandbox's whole directory as its one agent's state, so the agent could write all of it.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../agents/index.ts';
import type { Context } from '../host/context.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';

const BACKUP = IN_SANDBOX.firstLayoutBackup;

/** Whether the agent of the first layout has state here, in either layout. */
export function holdsFirstAgent(folder: string): boolean {
  const signs = AGENTS.flatMap(({ name, firstLayout }) => (firstLayout ? [name, firstLayout.marker] : []));
  return signs.some((name) => existsSync(join(folder, name)));
}

/** Moves the agent's entries into a folder of its name. Nothing is overwritten or deleted. */
export function migrateFirstLayout({ log }: Context, folder: string): void {
  const agent = AGENTS.find(({ firstLayout }) => firstLayout && untrusted.statEntry(folder, firstLayout.marker));
  if (!agent?.firstLayout) return;
  // The marker moves last, so a migration that is cut off runs again.
  const entries = [...agent.firstLayout.entries, agent.firstLayout.marker];
  const stamp = Math.floor(Date.now() / 1000);
  const move = (name: string, to: string): unknown =>
    untrusted.moveAside(folder, name, { root: folder, path: to }, 'stopped');
  // A link left here would now be the source of a mount, and a FIFO would be read as a record.
  const planted = (untrusted.listEntries(folder) ?? []).filter(
    ({ name, kind }) => ['link', 'other'].includes(kind) && !entries.includes(name),
  );
  if (planted.some(({ name }) => name === BACKUP)) move(BACKUP, `${BACKUP}.${stamp}`);
  for (const { name } of planted) if (name !== BACKUP) move(name, `${BACKUP}/${name}.${stamp}`);
  untrusted.makeFolder(folder, agent.name, 'stopped');
  for (const name of entries.filter((entry) => untrusted.statEntry(folder, entry))) {
    const place = `${agent.name}/${name}`;
    move(name, untrusted.statEntry(folder, place) ? `${BACKUP}/${name}.${stamp}` : place);
  }
  log.info(`Moved this sandbox's ${agent.title} state into ${join(folder, agent.name)}.`);
}
