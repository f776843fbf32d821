// Takes in what the sandbox reports of its agents, and answers the requests that depend on it.
import type { Duplex } from 'node:stream';
import { MAX_REPORT_BYTES } from '../../link/protocol.ts';
import { ACTIVITIES, ENTRY_KINDS, fitEntry } from '../../shared/activity.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { onLines } from '../../shared/json-lines.ts';
import { appendToAgentLog, clearAgentLog, readAgentLog } from '../activity/agent-log.ts';
import { currentActivity, sendFeed, waitFeed } from '../activity/requests.ts';
import { vitalsFeeds } from '../activity/vitals.ts';
import { feed } from '../control/feed.ts';
import type { Feeds, RequestHandlers } from '../control/protocol.ts';
import type { Session } from '../session.ts';

/** After this many reports within a second, the sandbox has to wait for the next. */
const REPORTS_PER_SECOND = 100;

export function activityService(session: Session): void {
  const { plan, link, agents } = session;
  const { command, guest, sandboxDir } = plan;
  const starting = { panes: guest.agents, headless: guest.agents.slice(0, 1), exec: [] }[command.kind];
  if (!session.adopted) for (const { name } of starting) agents.set(name, 'starting');
  keepLog(session);
  let current: Duplex | undefined;
  const pace = pacer();
  link.handle('activity', (stream) => {
    stream.respond({ ':status': 200 });
    current?.destroy();
    current = stream.once('end', () => stream.end());
    onLines(stream, MAX_REPORT_BYTES, (report) => pace(stream) && takeReport(session, report));
  });
  const vitals = vitalsFeeds(session);
  Object.assign(session.handlers, {
    async activity({ settled }) {
      if (settled) await agents.settled;
      return { agents: await currentActivity(session), ...(link.carrier?.isDown() && { offline: true as const }) };
    },
    send: (request) => ({ stream: sendFeed(session, request) }),
    wait: (request) => ({ stream: waitFeed(session, request) }),
    vitals: () => ({ stream: vitals() }),
    redact: ({ text }) => ({ text: session.redact(text) }),
    logs: () => ({
      stream: feed<Feeds['logs']>(async (send, signal) => {
        for (const entry of readAgentLog(sandboxDir)) send(entry);
        await agents.until(signal, () => session.events.hasEnded).finally(agents.onEntry(send));
      }),
    }),
  } satisfies RequestHandlers);
  session.afterStop(() => {
    for (const { agent } of agents.all()) agents.set(agent, 'exited');
  });
}

function takeReport(session: Session, report: JsonObject): void {
  const { command, guest } = session.plan;
  const agent = guest.agents.find(({ name }) => name === report.agent)?.name;
  if (agent === undefined) return;
  const activity = ACTIVITIES.find((known) => known === report.activity);
  const kind = ENTRY_KINDS.find((known) => known === report.kind);
  // For an editor's agent the host sees the turns itself, in the protocol.
  if (activity && !(command.kind === 'headless' && command.acp)) session.agents.set(agent, activity);
  if (!kind || typeof report.text !== 'string' || typeof report.conversation !== 'string') return;
  const text = fitEntry(session.redact(report.text));
  session.agents.add({
    at: new Date().toISOString(),
    agent,
    kind,
    text,
    conversation: report.conversation.slice(0, 128),
  });
}

/** A run that starts no agent leaves the last one's log in place. */
function keepLog(session: Session): void {
  const { plan, agents } = session;
  let isOwn = session.adopted;
  let isFailing = false;
  const write = (action: () => void): void => {
    try {
      if (!isOwn) clearAgentLog(plan.sandboxDir);
      isOwn = true;
      action();
    } catch (error) {
      if (!isFailing) session.warn('limits', `sandy --logs will have gaps: ${errorMessage(error)}`);
      isFailing = true;
    }
  };
  if (plan.command.kind === 'panes') session.onFirstReady(() => write(() => undefined));
  agents.onEntry((entry) => write(() => appendToAgentLog(plan.sandboxDir, entry)));
}

/** Holds a stream up while it sends too much. False for a report to drop: a new stream would get around the pause. */
function pacer(): (stream: Duplex) => boolean {
  let second = { start: 0, count: 0 };
  return (stream) => {
    if (performance.now() - second.start >= 1000) second = { start: performance.now(), count: 0 };
    if (++second.count > REPORTS_PER_SECOND && !stream.isPaused()) {
      stream.pause();
      setTimeout(() => stream.resume(), 1000).unref();
    }
    return second.count <= REPORTS_PER_SECOND * 10;
  };
}
