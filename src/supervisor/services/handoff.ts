import { DEFAULT_MAX_HOPS } from '../../handoff/format/names.ts';
import type { Receiver } from '../../handoff/relay/notifier.ts';
import type { HandoffPlan } from '../../plan/handoff.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { FULL_VERSION } from '../../shared/release.ts';
import { removeSynced } from '../../store/durable.ts';
import { peersFile } from '../../store/handoff-layout.ts';
import type { Session } from '../session.ts';

const MAX_REPORTS = 20;

/** Runs the relay. A launch with handoff off withdraws the consent that an earlier one recorded. */
export async function handoffService(session: Session): Promise<void> {
  const { plan } = session;
  if (plan.handoff) await runRelay(session, plan.handoff);
  else removeSynced(peersFile(plan.home, plan.sandbox.id));
}

async function runRelay(session: Session, handoff: HandoffPlan): Promise<void> {
  const { plan, secrets } = session;
  const { startHandoffs } = await import('../../handoff/context.ts');
  const { startRelay } = await import('../../handoff/relay/relay.ts');
  const here = { workspace: plan.workspace.path, sandbox: plan.sandbox.id, task: plan.sandbox.task };
  const self = {
    ...here,
    // The operator can pin the nonce, so it does not tell two launches apart by itself.
    launch: `${plan.launchedAt}/${plan.nonce}`,
    sessionNonce: plan.nonce,
    sandyVersion: FULL_VERSION,
  };
  const handoffs = startHandoffs({
    sandyHome: plan.home,
    actor: `supervisor:${self.sandbox}`,
    report: reporter(session),
  });
  // A plan that the first release stored has neither of the two.
  const { maxHops = DEFAULT_MAX_HOPS, holds = false } = handoff;
  const settings = { ...handoff, maxHops, holds, self, secrets: credentialValues(secrets) };
  const relay = startRelay(handoffs, settings, receiverOf(session));
  session.onReady(relay.nudge);
  session.handlers['handoff-nudge'] = () => {
    relay.nudge();
    return {};
  };
  const stoppers: (() => Promise<void>)[] = [];
  session.afterStop(() => relay.stop().finally(() => Promise.all(stoppers.map((stop) => stop()))));
  if (here.task === undefined && !handoff.peers.some(({ host }) => host)) return;
  const { remoteEndsOf, startCourier } = await import('../../handoff/remote/courier.ts');
  for (const ends of remoteEndsOf(handoffs, here, handoff.peers))
    stoppers.push(startCourier(handoffs, session.context, ends));
}

/** Variables that the operator passes in are private, but a plain word such as "production" is no credential. */
function credentialValues({ host, guest }: Session['secrets']): string[] {
  const passedIn = [guest.env, ...Object.values(guest.agents).map(({ env }) => env)]
    .flatMap((env) => Object.entries(env))
    .filter(([name, value]) => /KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH/i.test(name) || /:\/\/[^/]*:[^/]*@/.test(value));
  return [...Object.values(host), ...passedIn.map(([, value]) => value)];
}

function receiverOf(session: Session): Receiver {
  let launched = false;
  let waiting: number | undefined;
  session.onReady(() => {
    launched = true;
  });
  return {
    obstacle: async () => (await session.canNotify()).blocked,
    notify: (text) => session.notify(text),
    showWaiting: (count) => {
      if (count !== waiting) session.events.emit({ type: 'handoffs-waiting', count });
      waiting = count;
    },
    announce: (text) => {
      session.events.emit({ type: 'handoff-announced', text });
      // No agent has taken the screen yet, so the text can simply be printed.
      if (!launched) session.context.log.info(text);
    },
  };
}

/** The relay meets a lasting fault on every sweep, and the operator needs to hear of it once. */
function reporter(session: Session): (error: unknown) => void {
  const reported = new Set<string>();
  return (error) => {
    const text = `Handoff: ${errorMessage(error)}${error instanceof SandyError ? `\n${error.fix}` : ''}`;
    if (reported.has(text) || reported.size >= MAX_REPORTS) return;
    reported.add(text);
    session.warn('handoff', text);
  };
}
