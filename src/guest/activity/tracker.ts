// Works out one agent's activity from its own events, and from a look at its pane.
import type { AgentEvent } from '../../agents/types.ts';
import type { PaneState } from '../../link/protocol.ts';
import type { Activity, TranscriptEntry } from '../../shared/activity.ts';

/** A pane can look idle for a moment between two steps of a turn. */
const SETTLE_MS = 200;
/** And for longer while the last entry is a prompt or a tool call: the answer may not have been written yet. */
const SETTLE_UNANSWERED_MS = 1500;
/** An agent draws its input box before it takes a prompt from its arguments. Some, such as `/cost`, leave no entry. */
const FIRST_PROMPT_MS = 10_000;
/** After any change the pane is watched closely for this long, since a dialog often follows. */
const ALERT_MS = 3000;
const LOOK_EVERY_MS = { settling: 100, starting: 300, working: 500, waiting: 500, idle: 15_000, exited: 60_000 };

/** It has no clock and does no I/O. Each `now` is in milliseconds. */
export class ActivityTracker {
  activity: Activity = 'starting';
  /** How many turns of it run with no terminal interface. */
  headlessTurns = 0;
  /** It was started with a prompt, and has written no entry yet. */
  expectsPrompt = false;
  private awaitingPromptSince: number | undefined;
  /** By conversation, the last state that the agent itself gave. */
  private readonly ownStates = new Map<string, PaneState>();
  private hasOwnStates = false;
  private lastKind: TranscriptEntry['kind'] | undefined;
  private quietSince: number | undefined;
  private changedAt = 0;

  hear(event: AgentEvent, now: number): void {
    this.changedAt = now;
    if (event.kind === 'change') return;
    if (event.kind === 'state') {
      this.ownStates.set(event.conversation, event.state);
      // A question that was dropped with its turn gets no event of its own.
      if (![...this.ownStates.values()].includes('busy')) this.ownStates.clear();
      this.hasOwnStates = true;
      return;
    }
    this.expectsPrompt = false;
    this.lastKind = event.kind;
    this.quietSince = undefined;
    // A short turn can begin and end between two looks.
    if (event.kind === 'prompt' && ['idle', 'starting'].includes(this.activity)) this.activity = 'working';
  }

  /** `pane` is `undefined` for an agent that has none. */
  see(pane: PaneState | undefined, now: number): void {
    const seen = this.holdForPrompt(this.judge(pane), now);
    const mayGoOn = seen === 'idle' && ['working', 'waiting'].includes(this.activity);
    this.quietSince = mayGoOn ? (this.quietSince ?? now) : undefined;
    const settleMs = this.lastKind === 'prompt' || this.lastKind === 'tool' ? SETTLE_UNANSWERED_MS : SETTLE_MS;
    if (seen === this.activity || (this.quietSince !== undefined && now - this.quietSince < settleMs)) return;
    this.activity = seen;
    this.changedAt = now;
    this.quietSince = undefined;
    if (seen === 'idle') this.lastKind = undefined;
  }

  /** How long until the pane needs another look, if no event comes first. */
  pauseMs(now: number): number {
    if (this.quietSince !== undefined) return LOOK_EVERY_MS.settling;
    return Math.min(LOOK_EVERY_MS[this.activity], now - this.changedAt < ALERT_MS ? LOOK_EVERY_MS.working : Infinity);
  }

  /** An agent that has yet to take its first prompt is still starting, however idle it looks. */
  private holdForPrompt(seen: Activity, now: number): Activity {
    this.awaitingPromptSince = this.expectsPrompt && seen === 'idle' ? (this.awaitingPromptSince ?? now) : undefined;
    if (this.awaitingPromptSince === undefined) return seen;
    this.expectsPrompt = now - this.awaitingPromptSince < FIRST_PROMPT_MS;
    return this.expectsPrompt ? 'starting' : seen;
  }

  private judge(pane: PaneState | undefined): Activity {
    if (pane === undefined || pane === 'exited') return this.headlessTurns > 0 ? 'working' : 'exited';
    const own = [...this.ownStates.values()];
    if (pane === 'dialog' || own.includes('dialog')) return 'waiting';
    if (this.headlessTurns > 0 || (this.hasOwnStates ? own.includes('busy') : pane === 'busy')) return 'working';
    // Later on, a screen with no prompt on it is some page that the user has opened.
    return pane === 'starting' && this.activity === 'starting' ? 'starting' : 'idle';
  }
}
