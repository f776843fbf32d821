// The checkpoints around each turn. A process of their own takes them, since a scan would hold up the terminal.
import type { TurnMark } from '../../checkpoints/turns.ts';
import { errorMessage } from '../../shared/errors.ts';
import { distPath } from '../../shared/release.ts';
import { run } from '../../shared/run.ts';
import type { Session } from '../session.ts';

/** A tool call is reported about this long after it has begun. */
const REPORT_DELAY_MS = 300;
/** A turn that begins this soon after a checkpoint that was taken for a prompt is that prompt's. */
const AHEAD_MS = 10_000;
const TIMEOUT_MS = 600_000;

export function turnCheckpointService(session: Session): void {
  const { checkpoints, command } = session.plan;
  // A headless run is one turn, and has its checkpoints already.
  if (checkpoints?.isOn && (command.kind !== 'headless' || command.acp)) new TurnCheckpoints(session).start();
}

class TurnCheckpoints {
  private readonly session: Session;
  private queue: Promise<unknown> = Promise.resolve();
  /** Checkpoints that wait in the queue. However many turns the sandbox claims, there is at most one of each kind. */
  private readonly queued = new Map<TurnMark['kind'], Promise<void>>();
  /** The checkpoint before the open turn. It counts only if the agent's first tool call comes after `trustedFrom`. */
  private before: { id: number; trustedFrom: number } | undefined;
  private takenAt = 0;
  private firstCallAt: number | undefined;
  private isInTurn = false;
  private isFailing = false;

  constructor(session: Session) {
    this.session = session;
  }

  start(): void {
    const { session } = this;
    session.beforeTurn = () => this.take('before', { isAhead: true });
    session.agents.onEntry(({ kind }) => {
      if (kind === 'tool') this.firstCallAt ??= performance.now();
    });
    const unsubscribe = session.events.subscribe((event) => {
      if (event.type === 'turn-ended') {
        this.isInTurn = false;
        session.agents.settled = this.take('after');
      } else if (event.type === 'activity' && event.activity === 'working' && !this.isInTurn) {
        this.isInTurn = true;
        if (!this.isJustTaken()) void this.take('before');
      } else if (event.type === 'activity' && event.activity === 'idle') this.isInTurn = false;
    });
    session.afterStop(async () => {
      unsubscribe();
      await this.queue;
    });
  }

  private isJustTaken(): boolean {
    return this.before?.trustedFrom === 0 && performance.now() - this.takenAt < AHEAD_MS;
  }

  /** `isAhead`: the prompt has not gone in yet, so the agent cannot be writing. */
  private take(kind: TurnMark['kind'], { isAhead = false } = {}): Promise<void> {
    const taking =
      this.queued.get(kind) ??
      this.queue.then(async () => {
        this.queued.delete(kind);
        await (kind === 'before' ? this.takeBefore(isAhead) : this.takeAfter());
      });
    if (!this.queued.has(kind)) this.queue = taking;
    this.queued.set(kind, taking);
    return taking;
  }

  private async takeBefore(isAhead: boolean): Promise<void> {
    // With several agents, another's turn may be open. Its work would be lost to an undo if the start moved.
    if (this.firstCallAt !== undefined) return;
    const id = await this.mark({ kind: 'before' });
    this.takenAt = performance.now();
    this.before = id === undefined ? undefined : { id, trustedFrom: isAhead ? 0 : this.takenAt + REPORT_DELAY_MS };
  }

  private async takeAfter(): Promise<void> {
    const { before, firstCallAt = Number.POSITIVE_INFINITY } = this;
    this.before = undefined;
    this.firstCallAt = undefined;
    const id = await this.mark({
      kind: 'after',
      from: before && before.trustedFrom < firstCallAt ? before.id : undefined,
    });
    if (id !== undefined) this.session.events.emit({ type: 'checkpoint', id });
  }

  private async mark(mark: TurnMark): Promise<number | undefined> {
    const { plan, context } = this.session;
    const job = JSON.stringify({ sandbox: plan.sandbox, settings: plan.checkpoints, mark });
    const unfetched = await this.session.remoteFiles?.synchronise().catch(errorMessage);
    const { status, stdout, stderr } = unfetched
      ? { status: 1, stdout: '', stderr: unfetched }
      : await run([process.execPath, distPath('sandy.cjs'), '--mark-turn', job], {
          env: { ...context.env, SANDY_HOME: plan.home },
          cwd: '/',
          timeoutMs: TIMEOUT_MS,
          killsGroup: true,
        });
    if (status !== 0 && !this.isFailing)
      this.session.warn('checkpoints', `A turn has no checkpoint of its own. ${stderr.trim()}`);
    this.isFailing = status !== 0;
    return status === 0 && stdout !== '' ? Number(stdout) : undefined;
  }
}
