// Asks a live sandbox what it has run into.
import type { Engine, RunningSandbox } from '../../engines/types.ts';
import type { Claim } from '../../link/protocol.ts';
import type { Session } from '../session.ts';
import { explainClosedPort } from './closed-ports.ts';
import { diagnose } from './index.ts';
import { LimitReports } from './limits.ts';

const TIMEOUT_MS = 2000;

export class LiveDiagnosis {
  private readonly session: Session;
  private readonly engine: Engine;
  private readonly limits: LimitReports;

  constructor(session: Session, engine: Engine) {
    this.session = session;
    this.engine = engine;
    this.limits = new LimitReports(session.plan);
  }

  /** For a command that has failed, or was `killed`: the cause and its fix, if it lies outside the command. */
  async explain(sandbox: RunningSandbox | undefined, killed: boolean): Promise<string | undefined> {
    const { plan, failureProbes } = this.session;
    const claim = await this.askGuest(sandbox, true);
    const cause = await diagnose({ plan, engine: this.engine, sandbox }, killed, this.limits.sinceLastFailure());
    if (cause || killed) return cause;
    const suspected = failureProbes.map((probe) => probe()).find(Boolean);
    return suspected ?? explainClosedPort(plan, claim?.failedConnection);
  }

  async warnOfLimits(sandbox: RunningSandbox | undefined): Promise<void> {
    await this.askGuest(sandbox, false);
    for (const text of this.limits.untold()) this.session.warn('limits', text);
  }

  /** It also brings the counts of limits up to date. */
  private async askGuest(sandbox: RunningSandbox | undefined, failed: boolean): Promise<Claim<'diagnose'> | undefined> {
    const claim = await this.session.link.order('diagnose', { failed }, TIMEOUT_MS).catch(() => undefined);
    if (claim) this.limits.update(claim.limits, sandbox?.cgroupCounts());
    return claim;
  }
}
