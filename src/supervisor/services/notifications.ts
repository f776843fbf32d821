// Tells the user when an agent in the background needs them or has finished.
import { basename } from 'node:path';
import { agentNamed } from '../../agents/index.ts';
import { PacedJob } from '../../shared/paced-job.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { type Argv, run } from '../../shared/run.ts';
import { printable } from '../../shared/text.ts';
import type { SandboxEvent } from '../event-types.ts';
import type { Session } from '../session.ts';

const NEWS = {
  waiting: 'needs you',
  finished: 'has finished',
  failed: 'has stopped with an error',
  exited: 'has exited',
};
type News = keyof typeof NEWS;

/** The sandbox can claim any number of turns. It then gets one notification in this time for each agent, the latest. */
const PACING = { restMs: () => 5000, idleRatio: 0 };
const HOUR_MS = 3_600_000;

export function notificationService(session: Session): void {
  const { plan, events, link } = session;
  if (!plan.daemon || !plan.notify) return;
  const pending = new Map<string, News>();
  let isUp = session.adopted;
  const job = new PacedJob(
    async () => {
      const due = [...pending];
      pending.clear();
      if (due.length === 0) return;
      const claim = await link.order('describe', { withoutPanes: true }).catch(() => undefined);
      // Whoever is attached sees the agent itself.
      if (!claim?.clients) for (const [agent, news] of due) await notify(session, agent, news);
    },
    HOUR_MS,
    PACING,
  );
  events.subscribe((event) => {
    if (!('agent' in event)) return;
    // Until an agent is up, the command that starts it reports on it.
    isUp ||= event.type === 'activity' && ['working', 'idle'].includes(event.activity);
    if (event.type === 'activity' && event.activity === 'working') pending.delete(event.agent);
    const news = isUp ? newsIn(session, event) : undefined;
    if (!news) return;
    pending.set(event.agent, news);
    job.ask();
  });
  session.afterStop(() => job.stop());
}

function newsIn({ agents, waiters }: Session, event: SandboxEvent): News | undefined {
  if (event.type === 'turn-ended') {
    const all = agents.all();
    const isLast = !all.some(({ activity }) => activity === 'working' || activity === 'starting');
    if ([...waiters].some(({ agent }) => (agent === undefined ? isLast : agent === event.agent))) return undefined;
    return all.some(({ agent, failed }) => agent === event.agent && failed) ? 'failed' : 'finished';
  }
  return event.type === 'activity' && (event.activity === 'waiting' || event.activity === 'exited')
    ? event.activity
    : undefined;
}

/** The text is sandy's alone. Nothing that the agent said is in it. */
async function notify(session: Session, agent: string, news: News): Promise<void> {
  const { sandbox, notify: { command } = {} } = session.plan;
  const { workspace, task } = sandbox;
  const title = `sandy: ${printable(basename(workspace))}${task ? `, task ${task}` : ''}`;
  const text = `${agentNamed(agent).title} ${NEWS[news]}.`;
  const details = { TITLE: title, TEXT: text, EVENT: news, AGENT: agent, WORKSPACE: workspace, TASK: task ?? '' };
  const variables = Object.entries(details).map(([name, value]) => [`NOTIFY_${name}`, value]);
  const argv: Argv = command ? ['/bin/sh', '-c', command] : [...PLATFORM.notifier, title, text];
  const env = { ...session.context.env, ...Object.fromEntries(variables) };
  const { status, stderr } = await run(argv, { env, cwd: '/', timeoutMs: 10_000, killsGroup: true });
  // A machine with no desktop is no fault.
  if (command && status !== 0)
    session.warn('supervisor', `SANDY_NOTIFY_COMMAND gave status ${status}: ${stderr.trim()}`);
}
