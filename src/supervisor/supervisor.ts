import type { Server } from 'node:net';
import { type Duplex, PassThrough } from 'node:stream';
import type { Engine, RunningSandbox } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { interruption } from '../host/interruption.ts';
import { LinkBroke } from '../link/host-end.ts';
import type { Claim, Command, Request, TerminalSize } from '../link/protocol.ts';
import type { Planned } from '../plan/index.ts';
import type { Plan } from '../plan/types.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { deferred, poll, within } from '../shared/waiting.ts';
import { removeRunFolders } from '../store/layout.ts';
import type { Lock } from '../store/lock.ts';
import { serveOperator } from './control/socket.ts';
import { explainClosedPort } from './diagnosis/closed-ports.ts';
import { diagnose } from './diagnosis/index.ts';
import { LimitReports } from './diagnosis/limits.ts';
import { sayOnce } from './hints.ts';
import { LiveSession } from './live-session.ts';
import { expectedMounts, MountsMissing, requireMounts } from './mount-check.ts';
import { openSandbox } from './open-sandbox.ts';
import { type Description, readDescription } from './pane-reports.ts';
import { clearLeftovers } from './recovery/leftovers.ts';
import { writeRunRecord } from './run-record.ts';
import { SERVICES } from './services/index.ts';

const START_TIMEOUT_MS = 120_000;
const REDIAL_TIMEOUT_MS = 10_000;
const STOP_GRACE_MS = 5000;
const DIAGNOSE_TIMEOUT_MS = 2000;
const LIMITS_INTERVAL_MS = 10_000;
const MAX_GUEST_HINTS = 3;

/** Owns one live sandbox, from the lock to the last removal. */
export class Supervisor {
  readonly plan: Plan;
  readonly session: LiveSession;
  private readonly engine: Engine;
  private readonly lock: Lock;
  private readonly limits: LimitReports;
  private readonly joined = new Set<Duplex>();
  private readonly firstSetUp = deferred<true | Error>();
  private readonly accept = (connection: Duplex): void => this.session.link.accept(connection);
  private sandbox: RunningSandbox | undefined;
  private operator: Server | undefined;
  private limitsTimer: NodeJS.Timeout | undefined;
  /** Until this is set, the run's folder and any running sandbox are another's. */
  private ownsRun = false;
  private stopping = false;

  constructor(context: Context, { plan, secrets }: Pick<Planned, 'plan' | 'secrets'>, engine: Engine, lock: Lock) {
    this.plan = plan;
    this.session = new LiveSession(context, plan, secrets, engine.name);
    this.engine = engine;
    this.lock = lock;
    this.limits = new LimitReports(plan);
    this.session.link.onGuest(() => this.setUpGuest());
    this.session.cutOff.signal.addEventListener('abort', () => this.cutNetwork());
    this.session.ending.signal.addEventListener('abort', () => this.endNow());
    this.session.remount = (...request) =>
      this.engine.capabilities.liveRemount && this.sandbox?.remount(...request) === true;
    this.session.onRequest('run', ({ command }) => this.runJoined(command as Command));
    this.session.onRequest('describe', async () => ({ description: await this.describe() }));
    this.session.onRequest('diagnose', async ({ killed }) => ({ cause: await this.diagnose(killed === true) }));
  }

  async start(signal: AbortSignal): Promise<void> {
    const { plan, engine } = this;
    const { context } = this.session;
    await clearLeftovers(context, plan.sandbox.id);
    openSandbox(context, plan, engine);
    sayOnce(context, plan, plan.hints);
    this.ownsRun = true;
    writeRunRecord({ engine: engine.name, hasPanes: false, plan });
    for (const service of SERVICES) await service(this.session);
    context.log.step(`Starting the sandbox on ${engine.name}`);
    const boot = async (): Promise<SandyError | undefined> =>
      this.awaitGuest(await engine.start(plan, this.accept), signal);
    if (await boot()) {
      // What was taken on trust may have changed: the engine has stopped, an image is gone, a container was left.
      await engine.recover(plan);
      await engine.prepare(plan.image, { effort: 'check', signal });
      const failure = await boot();
      if (failure) throw failure;
    }
  }

  /** Takes over a sandbox whose supervisor has died. If that fails, the sandbox is left as it was. */
  async adopt(signal: AbortSignal): Promise<void> {
    const { plan, engine } = this;
    Object.assign(this.session, { adopted: true, hasPanes: true });
    for (const service of SERVICES) await service(this.session);
    const failure = await this.awaitGuest(await engine.adopt(plan, this.accept), signal);
    this.ownsRun = true;
    if (failure) throw failure;
    writeRunRecord({ engine: engine.name, hasPanes: true, plan });
  }

  /** Resolves when the sandbox has ended, whoever ended it. */
  async ended(): Promise<void> {
    await this.sandbox?.ended;
  }

  /** Starts a command inside, and gives its channel. */
  run(command: Command): Promise<Duplex> {
    return this.session.link.dialBack('run', command).catch((error) => {
      if (!(error instanceof LinkBroke) || this.stopping) throw error;
      // A command can end the guest before its reply has left. That is a channel that closes with no status.
      return new PassThrough().end().on('error', () => undefined);
    });
  }

  async openPanes(size: TerminalSize): Promise<void> {
    await this.session.link.order('openPanes', size);
    this.session.hasPanes = true;
    writeRunRecord({ engine: this.engine.name, hasPanes: true, plan: this.plan });
    await this.session.sendStatus();
  }

  /** `undefined` when the guest does not answer. */
  async describe(request: Request<'describe'> = {}): Promise<Description | undefined> {
    const claim = await this.session.link.order('describe', request).catch(() => undefined);
    return claim && readDescription(claim, this.plan.guest.agents);
  }

  async diagnose(killed: boolean): Promise<string | undefined> {
    const { plan, engine, sandbox } = this;
    if (this.isEnding()) return String(this.session.ending.signal.reason);
    const claim = await this.askGuest(true);
    const cause = await diagnose({ plan, engine, sandbox }, killed, this.limits.sinceLastFailure());
    if (cause || killed) return cause;
    const suspected = this.session.suspects.map((suspect) => suspect()).find(Boolean);
    return suspected ?? explainClosedPort(plan, claim?.failedConnection);
  }

  /** True once a service has ended the sandbox, which may take a moment. */
  isEnding(): boolean {
    if (!this.stopping) this.session.checkWorkspace();
    return this.session.ending.signal.aborted;
  }

  /** Waits for a guest that has crashed to be back. False if it is not. */
  async reconnected(): Promise<boolean> {
    const { link } = this.session;
    const back = poll({ timeoutMs: REDIAL_TIMEOUT_MS, everyMs: 25 }, () => this.stopping || link.connected);
    await Promise.race([back, this.sandbox?.ended]);
    return link.connected && !this.stopping;
  }

  /** Lets the commands that joined this sandbox finish. */
  async awaitJoined(signal: AbortSignal): Promise<void> {
    const idle = (): boolean => this.joined.size === 0 || signal.aborted;
    if (await poll({ timeoutMs: 1000, everyMs: 20 }, idle)) return;
    this.session.context.log.info('Waiting for the other commands in this sandbox. Ctrl-C ends them.');
    await poll({ timeoutMs: Number.POSITIVE_INFINITY, everyMs: 100 }, idle);
  }

  async stop(): Promise<void> {
    const { link, finalTasks, context } = this.session;
    this.stopping = true;
    this.operator?.close();
    clearInterval(this.limitsTimer);
    if (this.ownsRun && this.sandbox && link.connected) {
      if (this.plan.command.kind !== 'exec') await this.warnOfLimits();
      // The guest exits in place of a reply.
      link.order('stop', {}).catch(() => undefined);
      await within(STOP_GRACE_MS, this.sandbox.ended);
    }
    const removals = [
      () => this.sandbox?.remove(),
      () => link.close(),
      ...finalTasks,
      () => removeRunFolders(this.plan.home, this.plan.sandbox.id),
    ];
    for (const task of [...(this.ownsRun ? removals : []), () => this.lock.release()]) {
      try {
        await task();
      } catch (error) {
        context.log.warn(`A step of the clean-up failed: ${errorMessage(error)}`);
      }
    }
    context.log.step('The sandbox has ended');
  }

  /** `undefined` once the guest is set up. If the sandbox ends first, why. */
  private async awaitGuest(sandbox: RunningSandbox, signal: AbortSignal): Promise<SandyError | undefined> {
    const { home, workspace } = this.plan;
    this.sandbox = sandbox;
    this.session.link.prepare();
    const ending = sandbox.ended.then(
      ({ status, said, fix = 'Run sandy --doctor.' }) =>
        new SandyError('start_failed', `The sandbox did not start: ${said || `status ${status}`}`, fix),
    );
    const outcome = await within(
      START_TIMEOUT_MS,
      Promise.race([this.firstSetUp.promise, ending, interruption(signal)]),
    );
    signal.throwIfAborted();
    if (!outcome)
      throw new SandyError(
        'start_failed',
        'The sandbox runs but never answered.',
        'Try SANDY_LINK=stdio, or run sandy --doctor.',
      );
    if (outcome instanceof MountsMissing) throw outcome;
    if (outcome instanceof SandyError) {
      await sandbox.remove();
      this.sandbox = undefined;
      return outcome;
    }
    if (outcome instanceof Error) throw outcome;
    for (const task of this.session.firstTasks) await task();
    this.operator = await serveOperator(home, workspace.name, this.session.handlers);
    if (this.plan.command.kind === 'panes') {
      this.limitsTimer = setInterval(() => void this.warnOfLimits(), LIMITS_INTERVAL_MS).unref();
    }
    this.session.context.log.step('The sandbox is up');
    return undefined;
  }

  /** Asks what the sandbox has run into, and brings the counts of limits up to date. */
  private async askGuest(failed: boolean): Promise<Claim<'diagnose'> | undefined> {
    const claim = await this.session.link.order('diagnose', { failed }, DIAGNOSE_TIMEOUT_MS).catch(() => undefined);
    if (claim) this.limits.update(claim.limits, this.sandbox?.cgroupCounts());
    return claim;
  }

  private async warnOfLimits(): Promise<void> {
    await this.askGuest(false);
    for (const text of this.limits.untold()) this.session.warn(text);
  }

  /** The guest is given no time, since the agent may control it. */
  private endNow(): void {
    this.firstSetUp.promise
      .then(() => (this.stopping ? undefined : this.sandbox?.remove()))
      .catch((error) => this.session.alarm(`The sandbox could not be ended: ${errorMessage(error)}`));
  }

  /** The gateway cuts its own traffic. A real network does not pass it. */
  private cutNetwork(): void {
    this.firstSetUp.promise
      .then(() => (this.stopping ? undefined : this.sandbox?.cutNetwork()))
      .catch((error) => this.session.alarm(`The network could not be cut: ${errorMessage(error)}. End the sandbox.`));
  }

  private setUpGuest(): void {
    const { link, secrets, readyListeners } = this.session;
    const { guest: plan, timeZone } = this.plan;
    const mounts = this.operator || this.session.adopted ? undefined : expectedMounts(this.plan);
    const setUp = link
      .order('setUp', { plan, secrets: secrets.guest, timeZone, mounts }, START_TIMEOUT_MS)
      .then(({ warnings, hints, missingMounts }) => {
        if (mounts) requireMounts(this.engine.name, missingMounts);
        // Only a guest that no command has run beside yet is believed.
        if (!this.operator && !this.session.adopted && Array.isArray(hints)) {
          sayOnce(
            this.session.context,
            this.plan,
            hints.slice(0, MAX_GUEST_HINTS).map((hint) => String(hint).slice(0, 500)),
          );
        }
        this.session.passOnWarnings(warnings);
        for (const listener of readyListeners) listener();
        return this.session.sendStatus();
      });
    setUp
      .then(
        () => true as const,
        (error: Error) => error,
      )
      .then(this.firstSetUp.resolve);
  }

  private async runJoined(command: Command): Promise<{ started: boolean; stream?: Duplex }> {
    if (this.isEnding() || !(await this.reconnected())) return { started: false };
    const stream = await this.run(command).catch((error) => {
      if (!this.stopping) throw error;
    });
    if (stream) this.joined.add(stream.once('close', () => this.joined.delete(stream)));
    return stream ? { started: true, stream } : { started: false };
  }
}
