// An early bash sandy kept a pack's state in the sandbox. It now lies in the workspace.

import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { SKILL_PACKS, type SkillPack } from '../images/skill-packs.ts';
import type { Plan } from '../plan/types.ts';
import { shellWord } from '../shared/text.ts';
import * as untrusted from '../untrusted/index.ts';
import { UntrustedPathError } from '../untrusted/index.ts';

interface Place {
  root: string;
  path: string;
}

const MAX_BYTES = 256 << 20;

/** The sandbox must be stopped. */
export function migratePackState(context: Context, plan: Plan): void {
  for (const pack of SKILL_PACKS) {
    if (plan.image.skillPacks.some(({ name }) => name === pack.name)) migrate(context, plan, pack);
  }
}

function migrate({ log }: Context, { sandboxDir, workspace }: Plan, { name, stateFolder }: SkillPack): void {
  const hasState =
    untrusted.statEntry(sandboxDir, name)?.kind === 'folder' && untrusted.listEntries(sandboxDir, name, 1)?.length;
  if (!hasState || untrusted.statEntry(workspace.path, stateFolder)) return;
  const [from, to] = [join(sandboxDir, name), join(workspace.path, stateFolder)];
  // Into a fresh name first, so that a copy that is cut off never passes for the whole.
  const draft = `${stateFolder}.migrating`;
  untrusted.removeTree(workspace.path, draft, 'stopped');
  try {
    copyTree({ root: sandboxDir, path: name }, { root: workspace.path, path: draft });
  } catch (error) {
    untrusted.removeTree(workspace.path, draft, 'stopped');
    if (!(error instanceof UntrustedPathError)) throw error;
    const byHand = `cp -R ${shellWord(`${from}/.`)} ${shellWord(to)}`;
    log.warn(`The state of ${name} was not copied: ${error.message}. Look it over, then: ${byHand}`);
    return;
  }
  untrusted.moveAside(workspace.path, draft, { root: workspace.path, path: stateFolder }, 'stopped');
  const done = { root: sandboxDir, path: `${name}.migrated` };
  if (!untrusted.statEntry(done.root, done.path)) untrusted.moveAside(sandboxDir, name, done, 'stopped');
  log.info(`Copied the state of ${name} to ${to}.`);
}

function copyTree(from: Place, to: Place): void {
  for (const item of untrusted.readTree(from.root, from.path, MAX_BYTES)) {
    const target = join(to.path, item.path);
    if (item.kind === 'folder') untrusted.makeFolder(to.root, target, 'stopped', item.mode | 0o700);
    else if (item.kind === 'link') untrusted.makeLink(to.root, target, item.text, 'stopped');
    else untrusted.writeFileAtomic(to.root, target, item.bytes, 'stopped', item.mode);
  }
}
