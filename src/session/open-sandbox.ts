import { join } from 'node:path';
import { noteRestrictions } from '../config/restrictions.ts';
import { recordEngine } from '../engines/index.ts';
import type { Engine } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { sandboxDir } from '../host/home.ts';
import { keepReserve } from '../host/reserve.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import { makeFolder, readRecord } from '../shared/files.ts';
import { INBOX, OUTBOX } from '../shared/handoff/mailbox.ts';
import { isOlder, MIN_COMPATIBLE } from '../shared/release.ts';
import { shellWord } from '../shared/text.ts';
import { NAME_HASH } from '../workspace/sandbox-name.ts';
import { holdsFirstAgent, migrateFirstLayout } from './first-layout.ts';
import { nameOldStubs } from './old-stubs.ts';
import { migratePackState } from './pack-state.ts';
import { CREATED_VERSION, LAST_VERSION, recordedWorkspace, recordLaunch, sandboxNames } from './records.ts';

/** For the holder of the lock: brings a sandbox's folder up to date, and records this launch in it. */
export function openSandbox(context: Context, plan: Plan, engine: Engine): void {
  checkVersion(context, plan);
  migrateFirstLayout(context, plan.sandboxDir);
  migratePackState(context, plan);
  warnOfDuplicates(context, plan);
  recordEngine(context, plan.sandboxDir, engine);
  recordLaunch(plan);
  // A relay of the user's own may put files there before the folders are ever mounted.
  for (const name of [INBOX, OUTBOX]) makeFolder(join(plan.sandboxDir, 'handoff', name));
  noteRestrictions(context);
  keepReserve(context.home);
}

function checkVersion(context: Context, { sandboxDir, workspace }: Plan): void {
  const created = readRecord(join(sandboxDir, CREATED_VERSION))?.trim() ?? '';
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
  const isFirstOpening = (): boolean => isOlder(readRecord(join(sandboxDir, LAST_VERSION))?.trim() || created, '1.8.0');
  if (isOlder(created, '0.13.0') && isFirstOpening()) nameOldStubs(context, workspace.path);
}

/** A path typed in another case, or through a link, once gave a project a second sandbox. */
function warnOfDuplicates({ home, log }: Context, { workspace }: Plan): void {
  const stem = (name: string): string => name.replace(NAME_HASH, '-').toLowerCase();
  for (const name of sandboxNames(home).filter((other) => other !== workspace.name)) {
    const recorded = recordedWorkspace(sandboxDir(home, name));
    if (recorded ? recorded !== workspace.path : stem(name) !== stem(workspace.name)) continue;
    log.warn(
      `The sandbox ${name} may be a duplicate of this one. Look at it, then: sandy --remove-sandbox --sandbox ${name}`,
    );
  }
}
