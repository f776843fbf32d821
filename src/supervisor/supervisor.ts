import type { Server } from 'node:net';
import { type Duplex, PassThrough } from 'node:stream';
import type { Config } from '../config/keys.ts';
import { fetchRemoteWork } from '../engines/remote-work.ts';
import type { Engine, RunningSandbox } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { LinkBroke } from '../link/host-end.ts';
import type { Command, Request, TerminalSize } from '../link/protocol.ts';
import type { Plan, Secrets } from '../plan/types.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { deferred, interruption, poll, within } from '../shared/waiting.ts';
import type { Lock } from '../store/lock.ts';
import { Clients } from './clients.ts';
import type { ControlRequest, HandlerResult, RequestHandlers } from './control/protocol.ts';
import { settingDigest } from './control/protocol.ts';
import { serveControl } from './control/server.ts';
import { LiveDiagnosis } from './diagnosis/live.ts';
import type { HeadStart } from './head-start.ts';
import { sayOnce } from './hints.ts';
import { expectedMounts, MountsMissing, requireMounts } from './mount-check.ts';
import { openSandbox, recordUse } from './open-sandbox.ts';
import { type Description, readDescription } from './pane-reports.ts';
import { clearLeftovers } from './recovery/leftovers.ts';
import { markBegun, markStarting, removeRunFolders, writeRunRecord } from './run-record.ts';
import { expectedRuntime, requireRuntime, WrongRuntime } from './runtime-check.ts';
import { SERVICES } from './services/index.ts';
import { Session } from './session.ts';
import { StatusBar } from './status-bar.ts';

const START_TIMEOUT_MS = 120_000;
const REDIAL_TIMEOUT_MS = 10_000;
const STOP_GRACE_MS = 5000;
const LIMITS_INTERVAL_MS = 10_000;
const MAX_GUEST_HINTS = 20;

/** What a supervisor starts from. */
export interface Launchable {
  plan: Plan;
  secrets: Secrets;
  /** The launch's settings, keys included. Absent when it takes over a running sandbox, whose settings it cannot know. */
  config?: Config;
}

/** Owns one live sandbox, from the lock to the last removal. */
export class Supervisor {
  readonly plan: Plan;
  readonly session: Session;
  private readonly engine: Engine;
  private readonly lock: Lock;
  private readonly diagnosis: LiveDiagnosis;
  private readonly clients = new Clients();
  private readonly statusBar: StatusBar;
  private readonly config: Config | undefined;
  private readonly firstSetUp = deferred<true | Error>();
  private readonly accept = (connection: Duplex): void => this.session.link.accept(connection);
  private readonly warn = (text: string): void => this.session.warn('supervisor', text);
  private sandbox: RunningSandbox | undefined;
  private control: Server | undefined;
  private limitsTimer: NodeJS.Timeout | undefined;
  /** Until this is set, the run's directory and any running sandbox belong to an earlier supervisor, and `stop` leaves them. */
  private ownsRun = false;
  private stopping = false;
  private stopped: Promise<void> | undefined;
  private lastCommand = 0;

  constructor(context: Context, { plan, secrets, config }: Launchable, engine: Engine, lock: Lock) {
    this.plan = plan;
    this.session = new Session(context, plan, secrets, engine.name);
    this.statusBar = new StatusBar(this.session);
    this.config = config;
    this.engine = engine;
    this.lock = lock;
    this.diagnosis = new LiveDiagnosis(this.session, engine);
    this.session.link.onGuest(() => this.setUpGuest());
    this.session.cutOff.signal.addEventListener('abort', () => this.cutNetwork());
    this.session.ending.signal.addEventListener('abort', () => this.endNow());
    this.session.remount = (...request) =>
      this.engine.capabilities.liveRemount && this.sandbox?.remount(...request) === true;
    Object.assign(this.session.handlers, {
      run: ({ command }) => this.runForClient(() => this.run(command)),
      prompt: (request) => this.runForClient(() => this.track('agent', this.session.link.dialBack('prompt', request))),
      hold: (request) => this.hold(request),
      describe: async () => ({ description: await this.describe() }),
      diagnose: async ({ killed }) => ({ cause: await this.diagnose(killed) }),
      events: (request) => ({ stream: this.session.events.lines(request) }),
    } satisfies RequestHandlers);
  }

  /** `headStart` must fit the plan, and hold the lock that this supervisor was given. */
  async start(signal: AbortSignal, headStart?: HeadStart): Promise<void> {
    const { plan, engine } = this;
    const { context } = this.session;
    this.ownsRun = headStart !== undefined;
    const early = await this.beginRun(signal)
      .then(() => headStart?.take(this.accept))
      .finally(() => headStart?.end());
    const boot = async (): Promise<SandyError | undefined> => {
      context.log.step(`Starting the sandbox on ${engine.name}`);
      return this.awaitGuest(await engine.start(plan, this.accept, { signal, warn: this.warn }), signal);
    };
    if (await (early ? this.awaitGuest(early, signal) : boot())) {
      // The cached state of the engine may be stale: it has stopped, an image is gone, or a container was left.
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
    for (const service of SERVICES) await service(this.session, signal);
    const failure = await this.awaitGuest(await engine.adopt(plan, this.accept, { signal, warn: this.warn }), signal);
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
    const kind = typeof command.run === 'object' ? 'exec' : command.run === 'attach' ? 'attach' : 'agent';
    return this.track(kind, this.session.link.dialBack('run', command));
  }

  async openPanes(size: TerminalSize): Promise<void> {
    await this.session.link.order('openPanes', size);
    this.session.hasPanes = true;
    writeRunRecord({ engine: this.engine.name, hasPanes: true, plan: this.plan });
    await this.statusBar.send();
  }

  /** `undefined` when the guest does not answer. */
  async describe(request: Request<'describe'> = {}): Promise<Description | undefined> {
    const claim = await this.session.link.order('describe', request).catch(() => undefined);
    return claim && readDescription(claim, this.plan.guest.agents);
  }

  async diagnose(killed: boolean): Promise<string | undefined> {
    return this.isEnding() ? String(this.session.ending.signal.reason) : this.diagnosis.explain(this.sandbox, killed);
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
    const idle = (): boolean => this.clients.isEmpty || signal.aborted;
    if (signal.aborted || (await this.clients.settle())) return;
    this.session.context.log.info('Waiting for the other commands in this sandbox. Ctrl-C ends them.');
    await poll({ timeoutMs: Number.POSITIVE_INFINITY, everyMs: 100 }, idle);
  }

  /** For a sandbox that no command of this process owns. It also stops when the sandbox ends by itself. */
  stopWhenUnused(): void {
    this.clients.onLastLeft = () => this.stop();
    void this.ended().then(async () => {
      if (this.stopping) return;
      const cause = await within(20_000, this.diagnose(true).catch(errorMessage));
      if (!this.stopping) this.session.end(cause ?? 'The sandbox ended by itself.');
      await this.stop();
    });
  }

  /** Never rejects. A second call waits for the first. */
  stop(): Promise<void> {
    this.stopped ??= this.shutDown();
    return this.stopped;
  }

  /** All that must be in place before the guest gets its first order. */
  private async beginRun(signal: AbortSignal): Promise<void> {
    const { plan, engine } = this;
    const { context } = this.session;
    if (!this.ownsRun) await clearLeftovers(context, plan.sandbox.id);
    await fetchRemoteWork(context, plan.sandbox.id, { signal, isPatient: true });
    openSandbox(context, plan, engine);
    sayOnce(context, plan, plan.hints);
    this.ownsRun = true;
    markStarting(plan, engine.name);
    writeRunRecord({ engine: engine.name, hasPanes: false, plan });
    for (const service of SERVICES) await service(this.session, signal);
    markBegun(plan);
  }

  private async shutDown(): Promise<void> {
    const { link, cleanUps, context, events, ending } = this.session;
    this.stopping = true;
    this.control?.close();
    clearInterval(this.limitsTimer);
    if (this.ownsRun && this.sandbox && link.connected) {
      if (this.plan.command.kind !== 'exec') await this.diagnosis.warnOfLimits(this.sandbox);
      // The guest exits in place of a reply.
      link.order('stop', {}).catch(() => undefined);
      await (this.sandbox.emptied?.(STOP_GRACE_MS) ?? within(STOP_GRACE_MS, this.sandbox.ended));
    }
    const removals = [
      () => this.sandbox?.remove(),
      () => link.close(),
      ...cleanUps,
      () => removeRunFolders(this.plan.home, this.plan.sandbox.id),
      // Last, since the recovery from a crash takes this time for that of the launch.
      () => recordUse(this.plan),
    ];
    for (const task of [...(this.ownsRun ? removals : []), () => this.lock.release()]) {
      try {
        await task();
      } catch (error) {
        context.log.warn(`A step of the clean-up failed: ${errorMessage(error)}`);
      }
    }
    context.log.step('The sandbox has ended');
    events.emit({ type: 'ended', reason: ending.signal.reason });
    this.clients.dropHolds();
  }

  /** `undefined` once the guest is set up. If the sandbox ends first, why. */
  private async awaitGuest(sandbox: RunningSandbox, signal: AbortSignal): Promise<SandyError | undefined> {
    this.sandbox = sandbox;
    this.session.remoteFiles = sandbox.files;
    this.session.link.carrier = sandbox.carrier;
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
    if (outcome instanceof MountsMissing || outcome instanceof WrongRuntime) throw outcome;
    if (outcome instanceof SandyError) {
      await sandbox.remove();
      this.sandbox = undefined;
      return outcome;
    }
    if (outcome instanceof Error) throw outcome;
    for (const task of this.session.beforeFirstCommand) await task(signal);
    this.control = await serveControl(this.plan.home, this.plan.sandbox.id, this.session.handlers);
    if (this.plan.command.kind === 'panes') {
      this.limitsTimer = setInterval(() => void this.diagnosis.warnOfLimits(this.sandbox), LIMITS_INTERVAL_MS).unref();
    }
    this.session.context.log.step('The sandbox is up');
    return undefined;
  }

  /** Kills the sandbox with no grace period, since the agent may control the guest. */
  private endNow(): void {
    this.firstSetUp.promise
      .then(() => (this.stopping ? undefined : this.sandbox?.remove()))
      .catch((error) => this.session.alarm('supervisor', `The sandbox could not be ended: ${errorMessage(error)}`));
  }

  /** For a sandbox with a real network interface, whose traffic does not pass the gateway. */
  private cutNetwork(): void {
    this.firstSetUp.promise
      .then(() => (this.stopping ? undefined : this.sandbox?.cutNetwork()))
      .catch((error) =>
        this.session.alarm('network', `The network could not be cut: ${errorMessage(error)}. End the sandbox.`),
      );
  }

  private setUpGuest(): void {
    const { link, secrets, events } = this.session;
    const { guest: plan, timeZone } = this.plan;
    const mounts =
      this.control || this.session.adopted ? undefined : (this.sandbox?.mounts ?? expectedMounts(this.plan));
    const runtime = mounts && expectedRuntime(this.plan);
    const setUp = link
      .order('setUp', { plan, secrets: secrets.guest, timeZone, mounts, runtime }, START_TIMEOUT_MS)
      .then(({ warnings, hints, missingMounts, runtimeVerdict }) => {
        if (mounts) requireMounts(this.engine.name, missingMounts);
        if (runtime) requireRuntime(this.plan, runtimeVerdict);
        // Once a command has run, the agent may control the guest. So only the first guest gives hints.
        if (!this.control && !this.session.adopted && Array.isArray(hints)) {
          sayOnce(
            this.session.context,
            this.plan,
            hints.slice(0, MAX_GUEST_HINTS).map((hint) => String(hint).slice(0, 500)),
          );
        }
        this.session.passOnWarnings(warnings);
        events.emit({ type: 'ready' });
        return this.statusBar.send();
      });
    setUp
      .then(
        () => true as const,
        (error: Error) => error,
      )
      .then(this.firstSetUp.resolve);
  }

  private async track(kind: 'exec' | 'agent' | 'attach', starting: Promise<Duplex>): Promise<Duplex> {
    const stream = await starting.catch((error) => {
      if (!(error instanceof LinkBroke) || this.stopping) throw error;
      // A command can end the guest before its reply has left. That is a channel that closes with no status.
      return new PassThrough().end().on('error', () => undefined);
    });
    const command = ++this.lastCommand;
    const { events } = this.session;
    events.emit({ type: 'command-started', command, kind });
    return stream.once('close', () => this.stopping || events.emit({ type: 'command-ended', command }));
  }

  private async runForClient(start: () => Promise<Duplex>): Promise<HandlerResult<'run'>> {
    if (this.isEnding() || !(await this.reconnected())) return { started: false };
    const stream = await start().catch((error) => {
      if (!this.stopping) throw error;
    });
    if (stream) this.clients.addCommand(stream);
    return stream ? { started: true, stream } : { started: false };
  }

  private hold({ settings, compare = {} }: ControlRequest<'hold'>): HandlerResult<'hold'> {
    if (this.stopping || this.isEnding()) return { held: false };
    const { config } = this;
    const others = (wanted: Record<string, string>): string[] =>
      Object.keys(wanted).filter((name) => !config || wanted[name] !== settingDigest(config, name));
    if (others(settings).length > 0) return { held: false, differing: others(settings) };
    return { held: true, unlike: config && others(compare), stream: this.clients.addHold() };
  }
}
