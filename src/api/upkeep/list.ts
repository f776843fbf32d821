import { bashSessionIds } from '../../compat/bash-sessions.ts';
import type { Context } from '../../host/context.ts';
import { countAside } from '../../protection/set-aside.ts';
import { mostUrgent } from '../../shared/activity.ts';
import { isOlder } from '../../shared/release.ts';
import { checkpointsDir } from '../../store/checkpoint-layout.ts';
import { sandboxDir } from '../../store/layout.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { SandboxSummary } from '../library/types.ts';
import type { Surveyed } from './survey.ts';
import { askActivity, askPanes, lastAgents, survey } from './survey.ts';

/** Every sandbox of this `SANDY_HOME`, the most recently used first. */
export async function listSandboxes(context: Context): Promise<SandboxSummary[]> {
  const all = await withBashSessions(context, survey(context.home));
  all.sort((a, b) => Number(b.lastUsed?.at ?? 0) - Number(a.lastUsed?.at ?? 0));
  return Promise.all(all.map((sandbox) => summarise(context, sandbox)));
}

export function diskUse({ home }: Context, id: string): number {
  const sizes = [sandboxDir(home, id), checkpointsDir(home, id)].map(
    (folder) => untrusted.treeSize(folder)?.diskBytes ?? 0,
  );
  return sizes.reduce((sum, bytes) => sum + bytes);
}

async function summarise({ home }: Context, sandbox: Surveyed): Promise<SandboxSummary> {
  const { id, workspace, task, engine, state, pendingHandoffs } = sandbox;
  const [panes, { agents, offline }] = await Promise.all([
    sandbox.holder?.alive ? askPanes(home, id) : undefined,
    askActivity(home, sandbox),
  ]);
  const activity = mostUrgent(agents)?.activity;
  return {
    id,
    workspace,
    ...(task !== undefined && { task }),
    engine,
    state,
    ...(activity && { activity }),
    ...(offline && { offline }),
    agents: lastAgents(sandbox),
    activeAt: panes?.activeAt
      ? new Date(panes.activeAt * 1000)
      : state === 'stopped'
        ? sandbox.lastUsed?.at
        : undefined,
    pendingHandoffs,
    setAside: countAside(sandbox.path),
  };
}

/** Corrects `stopped` where the bash sandy's container runs with no lock. The engine is asked only if one could. */
async function withBashSessions(context: Context, sandboxes: Surveyed[]): Promise<Surveyed[]> {
  const mayRun = ({ state, lastUsed }: Surveyed): boolean =>
    state === 'stopped' && isOlder(lastUsed?.version ?? '', '1.8.0');
  const running = sandboxes.some(mayRun) ? await bashSessionIds(context) : [];
  return sandboxes.map((it) => (mayRun(it) && running.includes(it.id) ? { ...it, state: 'bash' } : it));
}
