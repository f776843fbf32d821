// The figures that a dashboard shows of a live sandbox. They are measured only while one is watching.
import type { Duplex } from 'node:stream';
import { PacedJob } from '../../shared/paced-job.ts';
import { feed } from '../control/feed.ts';
import type { Vitals } from '../control/protocol.ts';
import type { Session } from '../session.ts';
import { hostAndPort } from '../status-bar.ts';

const MEASURE_EVERY_MS = { working: 2000, otherwise: 10_000 };
/** Of one core. A sandbox that uses more is measured as often as one at work. */
const BUSY_SHARE = 0.1;
const MAX_REFUSED = 20;
/** The sandbox can cause an event with every connection. */
const PACING = { restMs: () => 50, idleRatio: 0 };

/** Gives the maker of one client's feed. */
export function vitalsFeeds(session: Session): () => Duplex {
  const counts: Pick<Vitals, 'refused' | 'checkpoints' | 'handoffsWaiting'> = { refused: [], checkpoints: 0 };
  session.events.subscribe((event) => {
    if (event.type === 'checkpoint') counts.checkpoints++;
    if (event.type === 'handoffs-waiting') counts.handoffsWaiting = event.count;
    if (event.type === 'egress-refused')
      counts.refused = [...new Set([hostAndPort(event), ...counts.refused])].slice(0, MAX_REFUSED);
    if (event.type === 'egress-allowed')
      counts.refused = counts.refused.filter((it) => !event.entries.some((entry) => `${it}:`.startsWith(`${entry}:`)));
  });
  return () =>
    feed<Vitals>(async (send, signal) => {
      let load: Vitals['load'];
      const sending = new PacedJob(async () => send({ ...(await sums(session)), ...counts, load }), 60_000, PACING);
      const measuring = new PacedJob(
        async (runAgainIn) => {
          const earlier = load;
          load = (await measure(session)) ?? load;
          sending.ask();
          const isBusy = earlier && load && load.cpuMs - earlier.cpuMs > BUSY_SHARE * (load.at - earlier.at);
          if (isBusy || session.agents.all().some(({ activity }) => activity === 'working'))
            runAgainIn(MEASURE_EVERY_MS.working);
        },
        MEASURE_EVERY_MS.otherwise,
        { restMs: () => MEASURE_EVERY_MS.working, idleRatio: 0 },
      );
      send({ ...(await sums(session)), ...counts });
      const changed = (): boolean => {
        sending.ask();
        measuring.ask();
        return session.events.hasEnded;
      };
      await session.agents.until(signal, changed).finally(() => Promise.all([sending.stop(), measuring.stop()]));
    });
}

async function sums({
  agents,
  handlers,
  link,
}: Session): Promise<Pick<Vitals, 'agents' | 'offline' | 'tokens' | 'trafficBytes'>> {
  const hosts = (await handlers.egress?.({}))?.hosts ?? [];
  return {
    agents: agents.all(),
    ...(link.carrier?.isDown() && { offline: true as const }),
    tokens: (await handlers.usage?.({}))?.total_tokens ?? 0,
    trafficBytes: hosts.reduce((sum, host) => sum + host.bytes_sent + host.bytes_received, 0),
  };
}

async function measure({ link }: Session): Promise<Vitals['load']> {
  const { cpuMs, memoryBytes } = (await link.order('measure', {}, 5000).catch(() => undefined)) ?? {};
  const isCount = (claim: unknown): claim is number => Number.isSafeInteger(claim) && Number(claim) >= 0;
  return isCount(cpuMs) && isCount(memoryBytes) ? { at: Date.now(), cpuMs, memoryBytes } : undefined;
}
