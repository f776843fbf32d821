import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { AGENTS } from '../../agents/index.ts';
import { dockerState } from '../../engines/container/docker-state.ts';
import type { Context } from '../../host/context.ts';
import { type AgentActivity, mostUrgent } from '../../shared/activity.ts';
import { namesIn, readText } from '../../shared/files.ts';
import type { JsonObject } from '../../shared/json.ts';
import { isOlder } from '../../shared/release.ts';
import { utcSeconds } from '../../shared/text.ts';
import { approvalsDir } from '../../store/layout.ts';
import * as untrusted from '../../untrusted/index.ts';
import { askActivity, askPanes, type Surveyed, survey } from './survey.ts';

/** The document that `--print-state` prints. Unless it is `full`, it leaves out what takes time: sizes and images. */
export async function machineState(context: Context, full: boolean): Promise<JsonObject> {
  const { home, env } = context;

  // Begun first, so that Docker answers while the disk is read.
  const asked = dockerState(context, {
    full,
    images: ['sandy-base', ...AGENTS.map(({ install }) => install.image), 'sandy-full'],
    live: () => new Set(surveyed.filter(({ state }) => state !== 'stopped').map(({ id }) => id)),
    clients: async (name) => (await askPanes(home, name))?.clients,
  });
  const surveyed: Surveyed[] = survey(home);
  const activities = await Promise.all(surveyed.map(async (sandbox) => (await askActivity(home, sandbox)).agents));
  const sandboxes = surveyed.map((sandbox, index) => describeSandbox(sandbox, activities[index] ?? [], full));
  const { installed_images, ...docker } = await asked;
  // The bash sandy's container can run with no lock, as after a reboot.
  const ofBash = new Set(docker.running_containers?.filter(({ daemon }) => daemon).map(({ sandbox }) => sandbox));
  for (const sandbox of sandboxes)
    if (sandbox.state === 'stopped' && ofBash.has(sandbox.name) && isOlder(String(sandbox.last_used_version), '1.8.0'))
      sandbox.state = 'bash';
  const pinned = /^[A-Za-z0-9._-]{1,128}$/.test(env.SANDY_HOST_ID ?? '') ? env.SANDY_HOST_ID : undefined;
  const host = { host_id: pinned ?? (hostname() || null), host_id_source: pinned ? 'env' : 'hostname' };
  return {
    schema_version: 1,
    sandy_home: home,
    ...host,
    installed_images,
    sandboxes,
    approvals: approvals(home),
    ...docker,
  };
}

function describeSandbox(sandbox: Surveyed, agents: AgentActivity[], full: boolean): JsonObject {
  const { id: name, path, workspace, created, lastUsed, holder } = sandbox;
  return {
    name,
    path,
    workspace_path: workspace ?? '',
    workspace_exists: workspace ? existsSync(workspace) : null,
    created_version: created?.version ?? '',
    last_used_version: lastUsed?.version ?? '',
    created_at: created ? utcSeconds(created.at) : '',
    last_used_at: lastUsed ? utcSeconds(lastUsed.at) : '',
    size_bytes: full ? (untrusted.treeSize(path)?.diskBytes ?? null) : null,
    handoff_enabled: sandbox.handoffMarker,
    lock_held: holder !== undefined,
    lock_holder_pid: holder?.pid || null,
    lock_holder_alive: holder?.alive ?? null,
    handoff_pending: sandbox.pendingHandoffs,
    engine: sandbox.engine ?? null,
    state: sandbox.state,
    task: sandbox.task ?? null,
    activity: mostUrgent(agents)?.activity ?? null,
    agent_activity: agents,
  };
}

function approvals(home: string): JsonObject[] {
  const folder = approvalsDir(home);
  return namesIn(folder).flatMap((file) => {
    const hash = /^passive-(.+)\.list$/.exec(file)?.[1];
    const text = hash ? (readText(join(folder, file)) ?? '') : undefined;
    if (text === undefined) return [];
    return {
      workspace_hash: hash,
      workspace_path_hint: /^# workspace: (.*)$/m.exec(text)?.[1] ?? '',
      approved_keys_sha256: text.split('\n')[0],
      approved_at: /^# approved: +(.*)$/m.exec(text)?.[1] ?? '',
    };
  });
}
