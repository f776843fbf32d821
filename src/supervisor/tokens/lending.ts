import type { Token } from '../../agents/tokens.ts';
import { errorMessage } from '../../shared/errors.ts';
import { within } from '../../shared/waiting.ts';
import type { Session } from '../session.ts';
import { hasExpired, type TokenKeeper } from './keeper.ts';

/** A timer that is set for the expiry would run late after a laptop's sleep, and miss a renewal by the user's own CLI. */
const CHECK_MS = 2000;
/** How long the end of a run waits for a renewal that has yet to start its CLI, or to report its failure. */
const LAST_WAIT_MS = 5000;

/** Keeps the lent login inside up to date. `lent` gives its text from the last reading. */
export function keepLending(session: Session, agent: string, keeper: TokenKeeper, lent: () => string): void {
  let inside = session.adopted ? undefined : session.secrets.guest.agents[agent]?.login;
  let sent: Token | undefined;
  let queue = Promise.resolve();
  let wasRefused = false;

  const update = async (): Promise<void> => {
    if (!session.link.connected) return;
    const token = await keeper.check();
    const login = token && lent();
    const renewing = keeper.isRenewing && (!token || hasExpired(token) || wasRefused);
    const claim = await session.link.order('lendLogin', {
      agent,
      login: login === inside ? undefined : login,
      renewing,
    });
    wasRefused = claim.refused === true || (wasRefused && keeper.isRenewing);
    const refused = claim.refused === true && (sent ?? token);
    if (refused) keeper.refused(refused);
    [inside, sent] = [login ?? inside, token ?? sent];
  };
  let isQueued = false;
  const schedule = (): Promise<void> => {
    if (isQueued) return queue;
    isQueued = true;
    queue = queue.then(async () => {
      isQueued = false;
      await update().catch((error) =>
        session.context.log.detail(1, `The login of ${agent} was not updated: ${errorMessage(error)}`),
      );
    });
    return queue;
  };

  keeper.onSettled = schedule;
  const timer = setInterval(schedule, CHECK_MS).unref();
  session.beforeFirstCommand.push(schedule);
  // A headless run ends with its 401. Asking now renews the login for the next one.
  session.failureProbes.push(() => void schedule());
  session.afterStop(async () => {
    clearInterval(timer);
    await queue;
    if (wasRefused) await within(LAST_WAIT_MS, keeper.settled());
  });
}
