import { existsSync } from 'node:fs';
import type { Server } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { recordEngine } from '../engines/index.ts';
import type { Engine, RunningSandbox } from '../engines/types.ts';
import type { Context } from '../host/context.ts';
import { interruption } from '../host/interruption.ts';
import type { Lock } from '../host/lock.ts';
import type { Command, TerminalSize } from '../link/protocol.ts';
import type { Planned } from '../plan/index.ts';
import type { Plan } from '../plan/types.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { removeTree, replaceFile } from '../shared/files.ts';
import { poll, within } from '../shared/waiting.ts';
import { LiveSession } from './live-session.ts';
import type { Messages } from './messages.ts';
import { serveOperator } from './operator-socket.ts';
import { type Description, readDescription } from './pane-reports.ts';
import { recordLaunch } from './records.ts';
import { SERVICES } from './services/index.ts';

const START_TIMEOUT_MS = 120_000;
const REDIAL_TIMEOUT_MS = 10_000;
const STOP_GRACE_MS = 5000;
const MAX_GUEST_WARNINGS = 20;

/** Owns one live sandbox, from the lock to the last removal. */
export class Supervisor {
  readonly plan: Plan;
  readonly messages: Messages;
  private readonly session: LiveSession;
  private readonly engine: Engine;
  private readonly lock: Lock;
  private readonly joined = new Set<Duplex>();
  private sandbox: RunningSandbox | undefined;
  private operator: Server | undefined;
  private onSetUp: (setUp: Promise<unknown>) => void = () => undefined;
  private stopping = false;

  constructor(context: Context, { plan, secrets }: Planned, engine: Engine, lock: Lock) {
    this.plan = plan;
    this.session = new LiveSession(context, plan, secrets);
    this.messages = this.session.messages;
    this.engine = engine;
    this.lock = lock;
    this.session.link.onGuest(() => this.setUpGuest());
  }

  async start(signal: AbortSignal): Promise<void> {
    const { plan, engine } = this;
    if (existsSync(plan.runDir)) await engine.recover(plan);
    removeTree(plan.runDir);
    replaceFile(join(plan.runDir, 'plan.json'), JSON.stringify(plan));
    recordEngine(plan.sandboxDir, engine);
    recordLaunch(plan);
    for (const service of SERVICES) await service(this.session);
    if ((await this.boot(signal)) !== undefined) {
      // What was taken on trust may have changed: the engine has stopped, an image is gone, a container was left.
      await engine.recover(plan);
      await engine.prepare(plan, { effort: 'check', signal });
      const failure = await this.boot(signal);
      if (failure) throw failure;
    }
    this.session.onRequest('run', ({ command }) => this.runJoined(command as Command));
    this.operator = await serveOperator(plan.home, plan.workspace.name, this.session.handlers);
    this.session.context.log.step(`The sandbox is up, on ${engine.name}`);
  }

  /** Starts a command inside, and gives its channel. */
  run(command: Command): Promise<Duplex> {
    return this.session.link.dialBack('run', command);
  }

  async openPanes(size: TerminalSize): Promise<void> {
    await this.session.link.order('openPanes', size);
    this.session.hasPanes = true;
    await this.session.sendStatus();
  }

  async describe(): Promise<Description> {
    return readDescription(await this.session.link.order('describe', {}), this.plan.guest.agents);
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
    if (this.sandbox && link.connected) {
      // The guest exits in place of a reply.
      link.order('stop', {}).catch(() => undefined);
      await within(STOP_GRACE_MS, this.sandbox.ended);
    }
    const removals = [() => this.sandbox?.remove(), () => link.close(), ...finalTasks];
    for (const task of [...removals, () => removeTree(this.plan.runDir), () => this.lock.release()]) {
      try {
        await task();
      } catch (error) {
        context.log.warn(`A step of the clean-up failed: ${errorMessage(error)}`);
      }
    }
    context.log.step('The sandbox has ended');
  }

  /** `undefined` once the guest is set up. If the sandbox ends first, why. */
  private async boot(signal: AbortSignal): Promise<SandyError | undefined> {
    signal.throwIfAborted();
    const ready = new Promise((resolve) => {
      this.onSetUp = resolve;
    });
    const sandbox = await this.engine.start(this.plan, (connection) => this.session.link.accept(connection));
    this.sandbox = sandbox;
    const ending = sandbox.ended.then(
      ({ status, said, fix = 'Run sandy --doctor.' }) =>
        new SandyError(`The sandbox did not start: ${said || `status ${status}`}`, fix),
    );
    const outcome = await within(
      START_TIMEOUT_MS,
      Promise.race([ready.then(() => true), ending, interruption(signal)]),
    );
    signal.throwIfAborted();
    if (outcome === undefined)
      throw new SandyError('The sandbox started but never answered.', 'Try SANDY_LINK=stdio, or run sandy --doctor.');
    if (!(outcome instanceof SandyError)) return undefined;
    await sandbox.remove();
    this.sandbox = undefined;
    return outcome;
  }

  private setUpGuest(): void {
    const { link, secrets, readyListeners, context } = this.session;
    const setUp = link
      .order('setUp', { plan: this.plan.guest, secrets: secrets.guest }, START_TIMEOUT_MS)
      .then(({ warnings }) => {
        const claimed = Array.isArray(warnings) ? warnings.slice(0, MAX_GUEST_WARNINGS) : [];
        for (const warning of claimed) if (typeof warning === 'string') this.session.warn(warning);
        for (const listener of readyListeners) listener();
        return this.session.sendStatus();
      });
    setUp.catch((error) => context.log.detail(1, `The guest was not set up: ${errorMessage(error)}`));
    this.onSetUp(setUp);
  }

  private async runJoined(command: Command): Promise<{ started: boolean; stream?: Duplex }> {
    if (!(await this.reconnected())) return { started: false };
    const stream = await this.run(command).catch((error) => {
      if (!this.stopping) throw error;
    });
    if (stream) this.joined.add(stream.once('close', () => this.joined.delete(stream)));
    return stream ? { started: true, stream } : { started: false };
  }
}
