import { existsSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { holdsFirstAgent, migrateFirstLayout } from '../compat/first-layout.ts';
import { nameOldStubs } from '../compat/old-stubs.ts';
import { migratePackState } from '../compat/pack-state.ts';
import { noteRestrictions } from '../config/restrictions.ts';
import { recordEngine } from '../engines/index.ts';
import type { Engine } from '../engines/types.ts';
import { INBOX, OUTBOX } from '../handoff/format/mailbox.ts';
import type { Context } from '../host/context.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError, unless } from '../shared/errors.ts';
import { makeFolder, readRecord, updateFile } from '../shared/files.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import { SESSION_MARKER } from '../shared/layout.ts';
import { isOlder, MIN_COMPATIBLE, VERSION } from '../shared/release.ts';
import { shellWord } from '../shared/text.ts';
import { replaceSynced, syncPath, updateSynced } from '../store/durable.ts';
import { ID_HASH, workspaceId } from '../store/identity.ts';
import { IN_SANDBOX, STATE_DIRS, sandboxDir } from '../store/layout.ts';
import { keepReserve } from '../store/reserve.ts';
import { recordedTask, recordedWorkspace, sandboxIds } from '../store/sandbox-records.ts';
import type { LastImageRecord, WorkspaceRecord } from '../store/schemas/unchecked.ts';

/** The caller holds the lock. Brings a sandbox's folder up to date, and records this launch in it. */
export function openSandbox(context: Context, plan: Plan, engine: Engine): void {
  checkVersion(context, plan);
  migrateFirstLayout(context, plan.sandboxDir);
  migratePackState(context, plan);
  warnOfDuplicates(context, plan);
  recordTask(plan);
  recordEngine(context, plan.sandboxDir, engine);
  recordLaunch(plan);
  // A user's own mail script may write to these directories before they are first mounted.
  for (const name of [INBOX, OUTBOX]) makeFolder(join(plan.sandboxDir, STATE_DIRS.bareHandoff, name));
  noteRestrictions(context);
  keepReserve(context.home);
}

/** Listings take the time of the last use from the version's file, which a launch rewrites only when sandy has changed. */
export function recordUse({ sandboxDir }: Plan): void {
  const now = new Date();
  unless(['ENOENT'], () => utimesSync(join(sandboxDir, IN_SANDBOX.lastVersion), now, now));
}

function checkVersion(context: Context, { sandboxDir, workspace }: Plan): void {
  const created = readRecord(join(sandboxDir, IN_SANDBOX.createdVersion))?.trim() ?? '';
  const recreate = `sandy --remove-sandbox --workspace ${shellWord(workspace.path)}`;
  if (isOlder(created, MIN_COMPATIBLE)) {
    throw new SandyError(
      'unsupported',
      `This sandbox was made by sandy ${created}, and the oldest layout that still opens is ${MIN_COMPATIBLE}.`,
      `Copy what you need from ${sandboxDir}, then start anew with: ${recreate}`,
    );
  }
  if (!/^v?\d+\.\d+\.\d+/.test(created) && holdsFirstAgent(sandboxDir)) {
    context.log.warn(`This sandbox does not say which sandy made it. If it misbehaves, start anew with: ${recreate}`);
  }
  const isFirstOpening = (): boolean =>
    isOlder(readRecord(join(sandboxDir, IN_SANDBOX.lastVersion))?.trim() || created, '1.8.0');
  if (isOlder(created, '0.13.0') && isFirstOpening()) nameOldStubs(context, workspace.path);
}

/** A path typed in another case, or through a link, once gave a project a second sandbox. */
function warnOfDuplicates({ home, log }: Context, { sandbox, workspace }: Plan): void {
  const stem = (name: string): string => name.replace(ID_HASH, '-').toLowerCase();
  if (sandbox.task !== undefined) return;
  for (const name of sandboxIds(home).filter((other) => other !== sandbox.id)) {
    const recorded = recordedWorkspace(sandboxDir(home, name));
    if (recorded ? recorded !== workspace.path : stem(name) !== stem(sandbox.id)) continue;
    if (recordedTask(sandboxDir(home, name)) !== undefined) continue;
    log.warn(
      `The sandbox ${name} may be a duplicate of this one. Look at it, then: sandy --remove-sandbox --sandbox ${name}`,
    );
  }
}

function recordTask({ home, sandbox, sandboxDir: folder }: Plan): void {
  if (sandbox.task === undefined) return;
  // The workspace's own directory holds the approvals that its tasks share, and marks it as a place that agents write to.
  const shared = sandboxDir(home, workspaceId(sandbox));
  const record = { schema_version: 1, sandbox_name: workspaceId(sandbox), workspace_path: sandbox.workspace };
  if (!recordedWorkspace(shared)) replaceSynced(join(shared, IN_SANDBOX.workspace), prettyJson(record), 0o644);
  updateSynced(join(folder, IN_SANDBOX.task), prettyJson({ format: 1, name: sandbox.task }));
}

function recordLaunch(plan: Plan): void {
  const { workspace, sandboxDir, launchedAt } = plan;
  const write = (name: string, content: string): void => updateFile(join(sandboxDir, name), content, 0o644);
  const before = parseObject(readRecord(join(sandboxDir, IN_SANDBOX.workspace)));
  // No later launch writes it again, so a power cut must not leave it empty.
  const created = join(sandboxDir, IN_SANDBOX.createdVersion);
  if (!existsSync(created)) replaceSynced(created, `${VERSION}\n`, 0o644);
  write(IN_SANDBOX.lastVersion, `${VERSION}\n`);
  recordUse(plan);
  // The bash sandy reads this one line by line, so it keeps one key a line.
  write(
    IN_SANDBOX.workspace,
    prettyJson({
      schema_version: 1,
      sandbox_name: plan.sandbox.id,
      workspace_path: workspace.path,
      workspace_path_uncanonicalized: workspace.typedPath === workspace.path ? undefined : workspace.typedPath,
      first_seen_at: before?.first_seen_at ?? launchedAt,
      last_seen_at: launchedAt,
      sandy_version_first: before?.sandy_version_first ?? VERSION,
      sandy_version_last: VERSION,
    } satisfies WorkspaceRecord),
  );
  // Listings and tasks find a sandbox's workspace by this file.
  if (!before) syncPath(join(sandboxDir, IN_SANDBOX.workspace));
  write(IN_SANDBOX.lastImage, prettyJson({ format: 1, image: plan.image } satisfies LastImageRecord<Plan['image']>));
  const marker = plan.mounts.find(({ target }) => target === SESSION_MARKER);
  if (marker?.kind === 'file') write(IN_SANDBOX.sessionMarker, marker.content);
}
