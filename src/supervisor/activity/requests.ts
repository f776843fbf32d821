// Sending a prompt to an agent in its pane, and waiting for it.
import type { Duplex } from 'node:stream';
import { DIALOG, DRAFT } from '../../agents/common/paste.ts';
import { LinkDown } from '../../link/host-end.ts';
import { type Activity, type AgentActivity, mostUrgent } from '../../shared/activity.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { printable } from '../../shared/text.ts';
import { sleep, within } from '../../shared/waiting.ts';
import { commandFor } from '../../store/identity.ts';
import { feed } from '../control/feed.ts';
import type { ControlRequest, Feeds } from '../control/protocol.ts';
import { readDescription } from '../pane-reports.ts';
import type { Session } from '../session.ts';
import { TurnRecord } from './turn-record.ts';

const SEND_TIMEOUT_MS = 45_000;
/** How long an agent that counts as idle may refuse input, as while it draws its prompt. */
const BLOCKED_MS = 3000;
const EVIDENCE_MS = 30_000;

/** By session and agent, the end of the queue of prompts. */
const queues = new WeakMap<Session, Map<string, Promise<unknown>>>();

/** An idle pane is seldom looked at, so this takes a fresh look for a dialog that the user has opened. */
export async function currentActivity({ link, plan, agents, hasPanes }: Session): Promise<AgentActivity[]> {
  const claim = hasPanes ? await link.order('describe', {}, 2000).catch(() => undefined) : undefined;
  const panes = claim ? readDescription(claim, plan.guest.agents).panes : [];
  const atDialog = panes.filter(({ state }) => state === 'dialog').map(({ agent }) => agent);
  return agents.all().map(({ agent, activity, failed }) => ({
    agent,
    failed,
    activity: activity === 'idle' && atDialog.includes(agent) ? 'waiting' : activity,
  }));
}

export function waitFeed(session: Session, { agent }: ControlRequest<'wait'>): Duplex {
  if (agent !== undefined) requireAgent(session, agent);
  const chosen = <T extends AgentActivity>(all: T[]): T[] => all.filter((it) => (agent ?? it.agent) === it.agent);
  const isOver = (all: AgentActivity[]): boolean => isAtRest(mostUrgent(all)?.activity ?? 'exited');
  return feed<Feeds['wait']>(async (send, signal) => {
    const now = chosen(await currentActivity(session));
    const probe = (): AgentActivity[] | false => isOver(chosen(session.agents.all())) && chosen(session.agents.all());
    const all =
      now.length > 0 && isOver(now) ? now : await whileWaiting(session, { agent }, session.agents.until(signal, probe));
    await session.agents.settled;
    send({ agents: all.map((it) => ({ agent: it.agent, activity: it.activity, failed: it.failed })) });
  });
}

export function sendFeed(session: Session, { agent: named, text, wait }: ControlRequest<'send'>): Duplex {
  const { agents, plan } = session;
  const agent = requireAgent(session, named ?? plan.guest.agents[0]?.name ?? '');
  if (!session.hasPanes && plan.command.kind !== 'panes')
    throw new SandyError(
      'sandbox_busy',
      'The sandbox runs no interactive agent, so there is none to take a prompt.',
      `Once it has ended, start one with ${commandFor(plan.sandbox)} --start.`,
    );
  return feed<Feeds['send']>(async (send, signal) => {
    const turn = new TurnRecord(text);
    let unsubscribe: (() => void) | undefined;
    const listen = (): void => {
      unsubscribe ??= agents.onEntry((entry) => entry.agent === agent && turn.add(entry));
    };
    try {
      const obstacle = await inTurn(session, agent, () => deliver(session, agent, turn, listen, signal));
      send({ agent, sent: !obstacle, activity: obstacle ?? 'working' });
      if (obstacle || !wait) return;
      const activity = await whileWaiting(session, { agent }, restOf(session, agent, signal));
      await agents.settled;
      send({ agent, sent: true, activity, ...turn.result(activity) });
    } finally {
      unsubscribe?.();
    }
  });
}

/** Waits for the running turn, enters the prompt, and waits for the agent to take it. Otherwise gives what is in the way. */
async function deliver(
  session: Session,
  agent: string,
  turn: TurnRecord,
  listen: () => void,
  signal: AbortSignal,
): Promise<Activity | undefined> {
  for (let blockedSince: number | undefined; ; await sleep(100)) {
    if (session.agents.activityOf(agent) !== 'idle') blockedSince = undefined;
    const activity = await restOf(session, agent, signal);
    if (activity !== 'idle') return activity;
    await session.beforeTurn();
    signal.throwIfAborted();
    listen();
    const { outcome, reason } = await session.link
      .order('send', { agent, text: turn.text }, SEND_TIMEOUT_MS)
      .catch((error) => {
        throw error instanceof LinkDown ? error : unconfirmed(session, errorMessage(error));
      });
    if (outcome === 'taken') break;
    if (outcome !== 'blocked') throw unconfirmed(session, reason);
    if (reason === DIALOG) return 'waiting';
    blockedSince ??= performance.now();
    if (reason === DRAFT || performance.now() - blockedSince > BLOCKED_MS) throw blocked(session, reason);
  }
  const done = new AbortController();
  const isTaken = (): boolean => turn.conversation !== undefined || session.agents.activityOf(agent) !== 'idle';
  // It goes on when the client has left, so that the next prompt in the queue does not find the agent idle.
  const taken = await within(EVIDENCE_MS, session.agents.until(done.signal, isTaken)).finally(() => done.abort());
  if (!taken) throw unconfirmed(session, 'the agent has not begun a turn');
  return undefined;
}

function inTurn<T>(session: Session, agent: string, action: () => Promise<T>): Promise<T> {
  const byAgent = queues.get(session) ?? new Map<string, Promise<unknown>>();
  const result = (byAgent.get(agent) ?? Promise.resolve()).then(action);
  queues.set(
    session,
    byAgent.set(
      agent,
      result.catch(() => undefined),
    ),
  );
  return result;
}

function restOf({ agents }: Session, agent: string, signal: AbortSignal): Promise<Activity> {
  return agents.until(signal, () => {
    const activity = agents.activityOf(agent) ?? 'starting';
    return isAtRest(activity) && activity;
  });
}

function isAtRest(activity: Activity): boolean {
  return activity !== 'working' && activity !== 'starting';
}

function whileWaiting<T>({ waiters }: Session, waiter: { agent?: string }, work: Promise<T>): Promise<T> {
  waiters.add(waiter);
  return work.finally(() => waiters.delete(waiter));
}

function requireAgent({ plan }: Session, agent: string): string {
  const names = plan.guest.agents.map(({ name }) => name);
  if (names.includes(agent)) return agent;
  throw new SandyError(
    'invalid_argument',
    `The sandbox has no agent named ${agent}.`,
    `It has ${names.join(' and ')}.`,
  );
}

function blocked({ plan }: Session, reason: unknown): SandyError {
  return new SandyError(
    'sandbox_busy',
    `Nothing was sent: ${printable(String(reason).slice(0, 200))}.`,
    `Clear the way with ${commandFor(plan.sandbox)} --attach, then send it again.`,
  );
}

function unconfirmed({ plan }: Session, reason: unknown): SandyError {
  return new SandyError(
    'agent_failed',
    `The prompt may not have gone in: ${printable(String(reason).slice(0, 200))}.`,
    `Look with ${commandFor(plan.sandbox)} --attach before you send it again.`,
  );
}
