import type { Meter, MeterListener } from '../../gateway/usage/meter.ts';
import { readUsage, type UsageRecord, writeUsage } from '../../gateway/usage/stored.ts';
import { isMetered } from '../../plan/usage.ts';
import { errorMessage } from '../../shared/errors.ts';
import { commandFor } from '../../store/identity.ts';
import type { RunUsage } from '../../store/schemas/usage-types.ts';
import { DAMAGED } from '../../store/stored-json.ts';
import type { Session } from '../session.ts';

/** The sandbox can change the figures with every request, so they are written in batches. */
const SAVE_DELAY_MS = 100;
/** When a command fails this soon after a refused request, the refusal is the likely cause. */
const RECENT_MS = 10_000;

/** Counts the tokens that pass the broker, and holds the run to its budget. */
export function usageService(session: Session): void {
  new UsageService(session).start();
}

class UsageService {
  private readonly session: Session;
  private readonly atStart: RunUsage;
  private loading: Promise<Meter> | undefined;
  private meter: Meter | undefined;
  private saveTimer: NodeJS.Timeout | undefined;
  private refusedAt: number | undefined;
  private isFailingToSave = false;
  private hasStopped = false;

  constructor(session: Session) {
    this.session = session;
    this.atStart = session.adopted ? inheritedUsage(session) : plannedUsage(session);
  }

  start(): void {
    const { session } = this;
    session.brokerSteps.push(async (outbound, route, request) =>
      route.serves ? outbound : (await this.load()).admit(outbound, route.agent ?? route.name, request),
    );
    session.handlers.usage = () => this.record();
    session.handlers.setTokenBudget = async ({ tokens }) => {
      const meter = await this.load();
      session.events.emit({ type: 'budget-set', budget: tokens });
      meter.setBudget(tokens);
      this.save();
      return this.record();
    };
    session.failureProbes.push(() => this.takeRefusal());
    session.afterStop(() => {
      if (this.meter) this.save();
      this.hasStopped = true;
    });
    // A plain command leaves the agent's figures in place. Under a cap, a supervisor that takes over needs this record.
    const { command, tokenBudget } = session.plan;
    if (!session.adopted && (command.kind !== 'exec' || tokenBudget !== undefined)) this.save();
  }

  /** The meter is loaded at the first request to a model, so a launch that makes none does not pay for it. */
  private load(): Promise<Meter> {
    this.loading ??= import('../../gateway/usage/meter.ts').then(({ Meter }) => {
      const listener: MeterListener = {
        changed: () => {
          this.saveTimer ??= setTimeout(() => this.save(), SAVE_DELAY_MS).unref();
        },
        exhausted: (used, budget) => this.tellOperator(used, budget),
        refused: () => {
          this.refusedAt = performance.now();
        },
      };
      this.meter = new Meter(this.atStart, listener, commandFor(this.session.plan.sandbox));
      return this.meter;
    });
    return this.loading;
  }

  private tellOperator(used: number, budget: number): void {
    this.session.events.emit({ type: 'budget-exhausted', used, budget });
    this.session.alarm(
      'limits',
      `The run has used its token budget (${used} of ${budget}), so further model requests are refused. To raise it while the sandbox runs: ${commandFor(this.session.plan.sandbox)} --token-budget TOKENS`,
    );
  }

  private takeRefusal(): string | undefined {
    const isRecent = this.refusedAt !== undefined && performance.now() - this.refusedAt < RECENT_MS;
    this.refusedAt = undefined;
    return isRecent
      ? 'sandy has just refused a model request: the token budget is used up. See sandy --usage.'
      : undefined;
  }

  private record(): UsageRecord {
    return { format: 1, launched_at: this.session.plan.launchedAt, ...(this.meter?.usage() ?? this.atStart) };
  }

  private save(): void {
    clearTimeout(this.saveTimer);
    this.saveTimer = undefined;
    // By now the file may be the next run's.
    if (this.hasStopped) return;
    try {
      writeUsage(this.session.plan.sandboxDir, this.record());
      this.isFailingToSave = false;
    } catch (error) {
      if (!this.isFailingToSave) this.session.warn('limits', `The token count was not saved: ${errorMessage(error)}`);
      this.isFailingToSave = true;
    }
  }
}

function plannedUsage({ plan }: Session): RunUsage {
  return {
    token_budget: plan.tokenBudget ?? null,
    total_tokens: 0,
    agents: plan.guest.agents.map(({ name }) => ({
      agent: name,
      metered: isMetered(plan.broker, name) && !plan.partlyMetered?.includes(name),
      models: [],
    })),
  };
}

/** A lost count must not lift a cap, so the run then has no tokens left until the operator gives it some. */
function inheritedUsage(session: Session): RunUsage {
  const { plan } = session;
  const stored = readUsage(plan.sandboxDir);
  if (stored !== DAMAGED && stored?.launched_at === plan.launchedAt) return stored;
  if (stored !== DAMAGED && plan.tokenBudget === undefined) return plannedUsage(session);
  session.alarm(
    'limits',
    `The run's token count is lost, so model requests are refused. To go on, run: ${commandFor(plan.sandbox)} --token-budget TOKENS`,
  );
  return { ...plannedUsage(session), token_budget: 0 };
}
