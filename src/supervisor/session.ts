import type { RemoteFiles } from '../engines/types.ts';
import type { BrokerStep } from '../gateway/broker.ts';
import type { Context } from '../host/context.ts';
import { Log } from '../host/log.ts';
import { HostEnd, LinkDown } from '../link/host-end.ts';
import type { NoticeResult } from '../link/protocol.ts';
import type { Plan, Secrets } from '../plan/types.ts';
import type { Protection } from '../protection/watch/mount-watch.ts';
import type { GuardState } from '../protection/watch/roots.ts';
import { errorMessage } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { ActivityBoard } from './activity/board.ts';
import type { RequestHandlers } from './control/protocol.ts';
import type { WarningSource } from './event-types.ts';
import { EventStream } from './events.ts';
import { redact } from './redact.ts';

const NOTICE_TIMEOUT_MS = 45_000;
const MAX_GUEST_WARNINGS = 30;

/** A job that lasts as long as the supervisor. It is started before the sandbox is. */
export type Service = (session: Session, signal: AbortSignal) => void | Promise<void>;

/** One run of a sandbox, as the supervisor and its services share it. */
export class Session {
  readonly context: Context;
  readonly plan: Plan;
  readonly secrets: Secrets;
  /** The engine's name, to pass on. */
  readonly engine: string;
  readonly link = new HostEnd();
  readonly events = new EventStream();
  readonly agents = new ActivityBoard(this.events);
  /** Answers the control socket. A service adds the requests that it serves. */
  readonly handlers: RequestHandlers = {};
  /** Aborting it ends all the sandbox's traffic, for the rest of the run. */
  readonly cutOff = new AbortController();
  /** Aborted by `end`, with the text for the operator as its reason. */
  readonly ending = new AbortController();
  /** They run once the first guest is set up. Nothing else starts inside until they are done, and an error ends the launch. */
  readonly beforeFirstCommand: ((signal: AbortSignal) => Promise<void>)[] = [];
  /** They are asked when a command has failed, and may name a likely cause with its fix. */
  readonly failureProbes: (() => string | undefined)[] = [];
  /** Each brokered request passes them in order. */
  readonly brokerSteps: BrokerStep[] = [];
  readonly cleanUps: (() => void | Promise<void>)[] = [];
  /** This supervisor took over a sandbox that was already running. */
  adopted = false;
  /** The agents run in tmux. */
  hasPanes = false;
  /** Once the sandbox has stopped: what its guards applied to in the end. */
  guardState: GuardState | undefined;
  /** Runs before a request counts the sandbox as live, and may `end` it. */
  checkWorkspace: () => void = () => undefined;
  /** Takes the checkpoint from which a turn can be undone, for a prompt that is about to go in. */
  beforeTurn: () => Promise<void> = async () => undefined;
  /** The commands that wait for an agent, and so will report the end of its turn. With no agent, one waits for all. */
  readonly waiters = new Set<{ agent?: string }>();
  /** Mounts a path of the live sandbox onto itself, or covers it. False where the engine cannot. */
  remount: (target: string, protection: Protection, isFolder: boolean) => boolean = () => false;
  /** Set once the sandbox runs, on an engine with no shared disk. */
  remoteFiles: RemoteFiles | undefined;
  private guestWarnings = 0;

  constructor(context: Context, plan: Plan, secrets: Secrets, engine: string) {
    this.context = context;
    this.plan = plan;
    this.secrets = secrets;
    this.engine = engine;
    this.events.subscribe((event) => event.type === 'warning' && context.log.warn(event.text));
  }

  /** Runs each time a guest has connected and is set up. Returns a function that ends this. */
  onReady(listener: () => void): () => void {
    return this.events.subscribe(({ type }) => type === 'ready' && listener());
  }

  onFirstReady(listener: () => void): void {
    const unsubscribe = this.onReady(() => {
      unsubscribe();
      listener();
    });
  }

  /** Runs once the sandbox has stopped, before the lock is released. The last one added runs first. */
  afterStop(task: () => void | Promise<void>): void {
    this.cleanUps.unshift(task);
  }

  /** Ends the sandbox at once, and tells the operator why. */
  end(reason: string): void {
    this.cutOff.abort();
    this.ending.abort(reason);
  }

  redact(text: string): string {
    // The log has learnt the tokens that were renewed since the launch.
    return redact(this.secrets, this.context.log.redact(text));
  }

  /** Tells the operator from the host's side, where the agent cannot hide it. */
  warn(source: WarningSource, text: string): void {
    this.events.warn(source, this.context.log.redact(text));
  }

  /** Like `warn`, past the cap on warnings. Only for what the sandbox cannot cause again and again. */
  alarm(source: WarningSource, text: string): void {
    this.events.warn(source, this.context.log.redact(text), true);
  }

  /** For the report at exit: a context whose warnings become events, uncut and past the cap. */
  reportingContext(source: WarningSource): Context {
    const { log } = this.context;
    const reporting = new Log(({ level, text }) =>
      level === 'warning'
        ? this.events.emit({ type: 'warning', source, urgent: true, text: log.redact(text) })
        : log.write({ level, text }),
    );
    reporting.verbosity = log.verbosity;
    return { ...this.context, log: reporting };
  }

  /** For the warnings in a guest's reply. They have a cap of their own, so that they cannot crowd out the host's. */
  passOnWarnings(claim: unknown): void {
    const claimed = Array.isArray(claim) ? claim.filter((warning) => typeof warning === 'string') : [];
    for (const warning of claimed) {
      const count = ++this.guestWarnings;
      if (count <= MAX_GUEST_WARNINGS) this.warn('guest', warning);
      else if (count === MAX_GUEST_WARNINGS + 1)
        this.warn('guest', 'The sandbox has more warnings than sandy will show.');
    }
  }

  /** With no `blocked`, a notice could go in now. */
  async canNotify(): Promise<{ blocked?: string }> {
    if (!this.hasPanes) return { blocked: 'no interactive agent is running' };
    const { blocked } = await this.link
      .order('canNotify', { agent: this.plan.noticeTarget })
      .catch((error) => ({ blocked: errorMessage(error) }));
    return blocked === undefined ? {} : { blocked: shortReason(blocked) ?? 'the sandbox gave no reason' };
  }

  /** Starts a turn of the agent that gets notices, with this text. Never rejects. */
  async notify(text: string): Promise<NoticeResult> {
    if (!this.link.connected) return { outcome: 'blocked', reason: 'the sandbox is not connected' };
    // The agent will look for the letter as soon as it reads the notice.
    const undelivered = await this.remoteFiles?.deliverMail().catch(errorMessage);
    if (undelivered) return { outcome: 'blocked', reason: shortReason(undelivered) };
    const { outcome, reason } = await this.link
      .order('notify', { agent: this.plan.noticeTarget, text }, NOTICE_TIMEOUT_MS)
      .catch((error) => ({ outcome: error instanceof LinkDown ? 'blocked' : 'unknown', reason: errorMessage(error) }));
    return { outcome: outcome === 'taken' || outcome === 'blocked' ? outcome : 'unknown', reason: shortReason(reason) };
  }
}

function shortReason(claim: unknown): string | undefined {
  return typeof claim === 'string' ? printable(claim.slice(0, 200)) : undefined;
}
