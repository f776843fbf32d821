import { basename } from 'node:path';
import type { Context } from '../host/context.ts';
import { HostEnd } from '../link/host-end.ts';
import type { NoticeResult } from '../link/protocol.ts';
import type { Plan, Secrets } from '../plan/types.ts';
import { errorMessage } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { Messages } from './messages.ts';
import type { RequestHandler, Session } from './session.ts';

const NOTICE_TIMEOUT_MS = 45_000;
const MAX_GUEST_WARNINGS = 30;
const STATUS_INTERVAL_MS = 200;

/** The `Session` of a real supervisor. */
export class LiveSession implements Session {
  readonly context: Context;
  readonly plan: Plan;
  readonly secrets: Secrets;
  readonly engine: string;
  readonly link = new HostEnd();
  readonly messages: Messages;
  readonly handlers = new Map<string, RequestHandler>();
  readonly readyListeners: (() => void)[] = [];
  readonly finalTasks: (() => void | Promise<void>)[] = [];
  readonly suspects: (() => string | undefined)[] = [];
  readonly cutOff = new AbortController();
  /** Its reason is the text for the operator. */
  readonly ending = new AbortController();
  readonly firstTasks: (() => Promise<void>)[] = [];
  standing: Session['standing'];
  checkWorkspace: Session['checkWorkspace'] = () => undefined;
  remount: Session['remount'] = () => false;
  adopted = false;
  /** tmux is running, so there is a status bar. */
  hasPanes = false;
  private readonly status = new Map<string, string>();
  private guestWarnings = 0;
  private statusTimer: NodeJS.Timeout | undefined;

  constructor(context: Context, plan: Plan, secrets: Secrets, engine: string) {
    this.engine = engine;
    this.context = context;
    this.plan = plan;
    this.secrets = secrets;
    this.messages = new Messages(context.log);
    this.status.set('agents', plan.guest.agents.map(({ name }) => name).join(','));
    this.status.set('workspace', basename(plan.workspace.path));
    this.status.set('kind', plan.daemon ? 'daemon' : 'session');
  }

  onRequest(name: string, handler: RequestHandler): void {
    this.handlers.set(name, handler);
  }

  onReady(listener: () => void): void {
    this.readyListeners.push(listener);
  }

  onFailure(suspect: () => string | undefined): void {
    this.suspects.push(suspect);
  }

  onFirstReady(listener: () => void): void {
    let called = false;
    this.onReady(() => {
      if (!called) listener();
      called = true;
    });
  }

  beforeFirstCommand(task: () => Promise<void>): void {
    this.firstTasks.push(task);
  }

  end(reason: string): void {
    this.cutOff.abort();
    this.ending.abort(reason);
  }

  afterStop(task: () => void | Promise<void>): void {
    this.finalTasks.unshift(task);
  }

  showStatus(slot: string, text: string): void {
    this.status.set(slot, text);
    // The sandbox can cause a change with every connection, so they are gathered.
    this.statusTimer ??= setTimeout(() => this.sendStatus(), STATUS_INTERVAL_MS).unref();
  }

  async sendStatus(): Promise<void> {
    this.statusTimer = undefined;
    if (!this.hasPanes) return;
    const text = printable([...this.status.values()].filter(Boolean).join(' · '));
    await this.link.order('showStatus', { text }).catch((error) => {
      this.context.log.detail(2, `The status bar was not updated: ${errorMessage(error)}`);
    });
  }

  warn(text: string): void {
    this.messages.tell({ kind: 'warning', text });
  }

  alarm(text: string): void {
    this.messages.tell({ kind: 'alarm', text });
  }

  passOnWarnings(claim: unknown): void {
    // The sandbox gets a share of the warnings, so that it cannot crowd out the host's own.
    const claimed = Array.isArray(claim) ? claim.filter((warning) => typeof warning === 'string') : [];
    for (const warning of claimed) if (this.guestWarnings++ < MAX_GUEST_WARNINGS) this.warn(warning);
  }

  announce(text: string): void {
    this.messages.tell({ kind: 'announcement', text });
  }

  async canNotify(): Promise<{ blocked?: string }> {
    if (!this.hasPanes) return { blocked: 'no interactive agent is running' };
    const { blocked } = await this.link
      .order('canNotify', { agent: this.plan.noticeTarget })
      .catch((error) => ({ blocked: errorMessage(error) }));
    return blocked === undefined ? {} : { blocked: shortReason(blocked) ?? 'the sandbox gave no reason' };
  }

  async notify(text: string): Promise<NoticeResult> {
    if (!this.link.connected) return { outcome: 'blocked', reason: 'the sandbox is not connected' };
    const { outcome, reason } = await this.link
      .order('notify', { agent: this.plan.noticeTarget, text }, NOTICE_TIMEOUT_MS)
      .catch((error) => ({ outcome: 'unknown', reason: errorMessage(error) }));
    return { outcome: outcome === 'taken' || outcome === 'blocked' ? outcome : 'unknown', reason: shortReason(reason) };
  }
}

function shortReason(claim: unknown): string | undefined {
  return typeof claim === 'string' ? printable(claim.slice(0, 200)) : undefined;
}
