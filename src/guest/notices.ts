// Starts a turn in an agent's pane: for a handoff's notice, or with the operator's own prompt.
import { BUSY, DIALOG } from '../agents/common/paste.ts';
import type { PaneState, Reply } from '../link/protocol.ts';
import { paneOf, reportPane } from './panes.ts';
import type { Sandbox } from './sandbox.ts';

const OBSTACLES: Partial<Record<PaneState, string>> = {
  starting: 'the agent is not at its prompt yet',
  dialog: DIALOG,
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

export async function send(sandbox: Sandbox, name: string, text: string): Promise<Reply<'send'>> {
  const agent = sandbox.agents.find(({ place }) => place.name === name);
  const pane = agent && paneOf(sandbox, agent);
  if (!agent || !pane) return { outcome: 'blocked', reason: 'no interactive agent is running' };
  const { state } = await reportPane(sandbox, agent);
  const reason = state === 'busy' ? BUSY : OBSTACLES[state];
  return reason ? { outcome: 'blocked', reason } : (agent.inside.send ?? agent.inside.notify)(pane, text);
}
