import type { IncomingMessage } from 'node:http';
import { deferred, within } from '../../shared/waiting.ts';
import type { AgentUsage, RunUsage } from '../../store/schemas/usage-types.ts';
import { BrokerReply } from '../failure.ts';
import type { Outbound } from '../forward.ts';
import { readableEncodings } from './compression.ts';
import { totalOf } from './counts.ts';
import { MeteredRequest } from './metered-request.ts';
import { addCharge } from './tally.ts';

/** What is held back for each reply that is still coming: as much as the longest that models write. */
const RESERVED_OUTPUT = 128_000;
const MAX_WAIT_MS = 600_000;

/** Calls that run no model. Any other that can change something is metered, so that a new endpoint is not free. */
const FREE_CALL =
  /^[\w./@-]*(\/messages\/count_tokens|\/responses\/input_tokens|\/analytics-events\/events|:(countTokens|loadCodeAssist|onboardUser|retrieveUserQuota|listExperiments|fetchAdminControls|recordCodeAssistMetrics))(\?|$)/;
/** How Claude counts tokens on Vertex and on Bedrock. */
const CLOUD_COUNT = /^[\w./@-]*(\/models\/count-tokens:rawPredict|\/model\/([\w.:-]|%3A)+\/count-tokens)(\?|$)/;

export interface MeterListener {
  /** The figures of `usage` have changed. */
  changed(): void;
  /** Called once for each budget, when it is used up. */
  exhausted(usedTokens: number, budget: number): void;
  /** Called for each request that the budget stops. */
  refused(): void;
}

interface OpenRequest {
  agent: string;
  metered: MeteredRequest;
  /** It has a connection to the provider, which may bill it from now on. */
  isSent: boolean;
}

/** Counts the tokens of one run, and holds it to its budget. */
export class Meter {
  private readonly listener: MeterListener;
  private readonly command: string;
  private readonly settled: AgentUsage[];
  private readonly open = new Set<OpenRequest>();
  private readonly waiting = new Set<() => void>();
  private settledTokens: number;
  private budget: number | null;
  private hasToldOfBudget = false;

  /** `command` is how a command for this sandbox begins, for the hint in a refusal. */
  constructor(start: RunUsage, listener: MeterListener, command = 'sandy') {
    this.command = command;
    this.listener = listener;
    this.settled = structuredClone(start.agents);
    this.settledTokens = start.total_tokens;
    this.budget = start.token_budget;
  }

  /** Requests that are under way count at their cost so far. */
  usage(): RunUsage {
    const agents = structuredClone(this.settled);
    for (const { agent, metered, isSent } of this.open) {
      const charge = isSent ? metered.charge() : undefined;
      if (charge) addCharge(agents, agent, charge);
    }
    return { token_budget: this.budget, total_tokens: this.usedTokens(), agents };
  }

  setBudget(tokens: number): void {
    this.budget = tokens;
    this.hasToldOfBudget = false;
    this.review();
  }

  /** Lets a request to a model provider pass, with the meter on it. Throws a `BrokerReply` if it may not. */
  async admit(outbound: Outbound, agent: string, request: IncomingMessage): Promise<Outbound> {
    // Requests inside a WebSocket could not be counted or refused. At this status, clients fall back to HTTP at once.
    if (request.headers.upgrade)
      throw new BrokerReply(426, 'sandy counts tokens over HTTP only, and passes no WebSocket to a model provider.');
    if (isFree(request)) return outbound;
    const deadline = performance.now() + MAX_WAIT_MS;
    while (!this.hasRoom()) await this.nextChange(request, deadline);
    const entry = { agent, metered: new MeteredRequest(request), isSent: false };
    this.open.add(entry);
    return {
      ...outbound,
      acceptEncoding: readableEncodings(request.headers['accept-encoding']),
      observers: [...(outbound.observers ?? []), (answer) => entry.metered.readReply(answer)],
      tap: {
        connected: () => {
          entry.isSent = true;
          this.listener.changed();
        },
        sent: (chunk) => entry.metered.readRequest(chunk),
        ended: () => void entry.metered.end().then(() => this.settle(entry)),
      },
    };
  }

  /** False while the requests under way could use up the budget between them. Throws once it is used up. */
  private hasRoom(): boolean {
    if (this.budget === null) return true;
    if (this.checkExhausted()) {
      this.listener.refused();
      // No agent retries a 400, and each shows its message.
      throw new BrokerReply(
        400,
        `sandy refused this request: the run has used its token budget (${this.usedTokens()} of ${this.budget}). To raise it, run on the host: ${this.command} --token-budget TOKENS`,
      );
    }
    const reserved = [...this.open].reduce((sum, { metered }) => sum + metered.expectedInput + RESERVED_OUTPUT, 0);
    return this.settledTokens + reserved < this.budget;
  }

  private async nextChange({ socket }: IncomingMessage, deadline: number): Promise<void> {
    const change = deferred<true>();
    const wake = (): void => change.resolve(true);
    this.waiting.add(wake);
    socket.once('close', wake);
    const isInTime = socket.destroyed || (await within(deadline - performance.now(), change.promise));
    socket.off('close', wake);
    this.waiting.delete(wake);
    if (socket.destroyed) throw new Error('the client has gone');
    if (!isInTime) throw new BrokerReply(503, "sandy holds the rest of the run's token budget for earlier requests.");
  }

  private settle(entry: OpenRequest): void {
    this.open.delete(entry);
    const charge = entry.isSent ? entry.metered.charge() : undefined;
    if (charge) {
      addCharge(this.settled, entry.agent, charge);
      this.settledTokens += totalOf(charge.counts);
    }
    this.review();
  }

  private review(): void {
    this.checkExhausted();
    this.listener.changed();
    for (const wake of this.waiting) wake();
  }

  /** Estimates for requests under way do not count here, since the provider's figure may turn out lower. */
  private checkExhausted(): boolean {
    if (this.budget === null || this.settledTokens < this.budget) return false;
    if (!this.hasToldOfBudget) this.listener.exhausted(this.settledTokens, this.budget);
    this.hasToldOfBudget = true;
    return true;
  }

  private usedTokens(): number {
    const charges = [...this.open].flatMap(({ metered, isSent }) => (isSent && metered.charge()) || []);
    return charges.reduce((sum, { counts }) => sum + totalOf(counts), this.settledTokens);
  }
}

function isFree({ method = '', url = '', headers }: IncomingMessage): boolean {
  const hasBody = Number(headers['content-length']) > 0 || headers['transfer-encoding'] !== undefined;
  return (['GET', 'HEAD', 'OPTIONS'].includes(method) && !hasBody) || FREE_CALL.test(url) || CLOUD_COUNT.test(url);
}
