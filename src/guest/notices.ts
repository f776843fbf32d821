import type { PaneState, Reply } from '../link/protocol.ts';
import { paneOf, reportPane } from './panes.ts';
import type { Sandbox } from './sandbox.ts';

const OBSTACLES: Partial<Record<PaneState, string>> = {
  starting: 'the agent is not at its prompt yet',
  dialog: 'the agent has a dialog open',
  exited: 'the agent has exited',
};

export async function canNotify(sandbox: Sandbox, index: number): Promise<Reply<'canNotify'>> {
  const agent = sandbox.agents[index];
  const pane = agent && paneOf(sandbox, agent);
  if (!agent || !pane) return { blocked: 'no interactive agent is running' };
  const { state } = await reportPane(sandbox, agent);
  return { blocked: OBSTACLES[state] ?? (await agent.inside.whyBlocked?.(pane)) };
}

export async function notify(sandbox: Sandbox, index: number, text: string): Promise<Reply<'notify'>> {
  const { blocked } = await canNotify(sandbox, index);
  const agent = sandbox.agents[index];
  const pane = agent && paneOf(sandbox, agent);
  return agent && pane && !blocked ? agent.inside.notify(pane, text) : { outcome: 'blocked', reason: blocked };
}
