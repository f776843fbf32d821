import { NoAnswer } from '../../link/host-end.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { Session } from '../session.ts';

const TIMEOUT_MS = 30 * 60_000;

/** Has the guest do the set-up that needs the network, while the agent is already at work. */
export function backgroundSetupService(session: Session): void {
  if (session.adopted) return;
  session.onFirstReady(() => {
    session.link.order('doChores', { interactive: session.plan.command.kind === 'panes' }, TIMEOUT_MS).then(
      ({ warnings }) => session.passOnWarnings(warnings),
      (error) =>
        error instanceof NoAnswer
          ? session.warn(
              'supervisor',
              `The sandbox's set-up has not finished in ${TIMEOUT_MS / 60_000} minutes, so a Python or a plugin may be missing. The next launch tries again.`,
            )
          : session.context.log.detail(2, `The sandbox's set-up was cut short: ${errorMessage(error)}`),
    );
  });
}
