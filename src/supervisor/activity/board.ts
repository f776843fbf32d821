import type { Activity, AgentActivity, AgentLogEntry } from '../../shared/activity.ts';
import type { EventStream } from '../events.ts';

export interface AgentStatus extends AgentActivity {
  /** The start of its latest message or error or, while it waits, of the call that it may be asking about. */
  said?: string;
}

interface Known extends AgentStatus {
  /** A start can look like work. So work counts as a turn once the agent has been idle, or has written something. */
  hasStarted: boolean;
  isInTurn: boolean;
  last?: Pick<AgentLogEntry, 'kind' | 'text'>;
}

const MAX_SAID_CHARACTERS = 500;

/** What a sandbox's agents are doing, as far as it has told. */
export class ActivityBoard {
  /** Resolves once the latest turn has its checkpoint. */
  settled: Promise<unknown> = Promise.resolve();
  private readonly events: EventStream;
  private readonly agents = new Map<string, Known>();
  private readonly listeners = new Set<(entry: AgentLogEntry) => void>();

  constructor(events: EventStream) {
    this.events = events;
  }

  /** Those that have been started. */
  all(): AgentStatus[] {
    return [...this.agents.values()].map(({ agent, activity, said, last }) => ({
      agent,
      activity,
      said: activity === 'waiting' && last?.kind === 'tool' ? last.text : said,
      ...(activity === 'idle' && last?.kind === 'error' && { failed: true as const }),
    }));
  }

  activityOf(agent: string): Activity | undefined {
    return this.agents.get(agent)?.activity;
  }

  set(agent: string, activity: Activity): void {
    const before = this.agents.get(agent);
    if (before?.activity === activity) return;
    const known = { agent, hasStarted: false, isInTurn: false, ...before, activity };
    const endsTurn = known.isInTurn && (activity === 'idle' || activity === 'exited');
    known.hasStarted ||= activity === 'idle';
    known.isInTurn = !endsTurn && (known.isInTurn || (known.hasStarted && activity === 'working'));
    this.agents.set(agent, known);
    if (endsTurn) this.events.emit({ type: 'turn-ended', agent });
    this.events.emit({ type: 'activity', agent, activity });
  }

  add(entry: AgentLogEntry): void {
    const known = this.agents.get(entry.agent);
    if (known?.activity === 'working') known.isInTurn = true;
    if (known) known.last = { kind: entry.kind, text: entry.text.slice(0, MAX_SAID_CHARACTERS) };
    if (known && (entry.kind === 'message' || entry.kind === 'error'))
      known.said = entry.text.slice(0, MAX_SAID_CHARACTERS);
    for (const listener of this.listeners) listener(entry);
  }

  /** Returns a function that ends the subscription. */
  onEntry(listener: (entry: AgentLogEntry) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** The first truthy result of `probe`, which runs now and after each change. Rejects with the signal's reason. */
  until<T>(signal: AbortSignal, probe: () => T | false | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const result = signal.aborted ? undefined : probe();
        if (!result && !signal.aborted) return;
        for (const unsubscribe of subscriptions) unsubscribe();
        if (result) resolve(result);
        else reject(signal.reason);
      };
      const subscriptions = [
        this.events.subscribe(check),
        this.onEntry(check),
        () => signal.removeEventListener('abort', check),
      ];
      signal.addEventListener('abort', check);
      check();
    });
  }
}
