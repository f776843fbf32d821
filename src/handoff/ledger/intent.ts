import type { Binding, EventFile, Mail, Stamp, Stamped } from '../../store/schemas/ledger.ts';

/** An intent's events, folded. A field is present once its event has happened; none is inferred from another. */
export interface Intent {
  id: string;
  epoch: string;
  preparedAt: Stamp;
  binding: Binding;
  mail?: Mail;
  /** How many events there are, which is also the number of the next one. */
  length: number;
  /** How many attempts sent nothing. */
  blockedAttempts: number;
  claimed?: Stamped<'claimed'>;
  stored?: Stamped<'stored'>;
  withheld?: Stamped<'withheld'>;
  approved?: Stamped<'approved'>;
  dispatched?: Stamped<'dispatched'>;
  transferred?: Stamped<'transferred'>;
  /** The latest. */
  reported?: Stamped<'reported'>;
  /** The names of the tasks. */
  applied?: string[];
  held?: Stamped<'held'>;
  refused?: Stamped<'refused'>;
  fenced?: Stamped<'fenced'>;
  attempted?: Stamped<'attempted'>;
  acknowledged?: Stamped<'acknowledged'>;
  answered?: Stamped<'answered'>;
  released?: Stamped<'released'>;
  requested?: Stamped<'requested'>;
  quarantined?: Stamped<'quarantined'>;
  compacted?: Stamped<'compacted'>;
  /** Oldest first. */
  waits: Wait[];
}

export type Wait = Stamped<'waiting'> & { end?: Stamped<'waited'> };

/** `undefined` when the history does not open with its preparation. */
export function foldEvents([first, ...rest]: readonly EventFile[]): Intent | undefined {
  if (first?.event.type !== 'prepared') return undefined;
  const { id, epoch, binding, mail } = first.event;
  const intent: Intent = { id, epoch, binding, mail, preparedAt: first.at, length: 1, blockedAttempts: 0, waits: [] };
  return rest.reduce(withEvent, intent);
}

export function withEvent(before: Intent, { at, event }: EventFile): Intent {
  const intent = { ...before, length: before.length + 1 };
  if (event.type === 'other' || event.type === 'prepared') return intent;
  if (event.type === 'waiting') return { ...intent, waits: [...intent.waits, { ...event, at }] };
  if (event.type === 'waited') {
    const ended = (wait: Wait): Wait =>
      wait.operationId === event.operationId ? { end: { ...event, at }, ...wait } : wait;
    return { ...intent, waits: intent.waits.map(ended) };
  }
  if (event.type === 'requested' || event.type === 'reported') return { ...intent, [event.type]: { ...event, at } };
  if (event.type === 'applied') return { ...intent, applied: [...new Set(intent.applied).add(event.task)] };
  if (event.type === 'released') return { ...intent, released: { ...event, at }, approved: { type: 'approved', at } };
  if (event.type === 'attempted' && event.outcome === 'blocked') {
    return { ...intent, fenced: undefined, blockedAttempts: intent.blockedAttempts + 1 };
  }
  return { ...intent, [event.type]: intent[event.type] ?? { ...event, at } };
}

/** Whether its one delivery attempt can still be made. */
export function isOpen(intent: Intent): boolean {
  return intent.fenced === undefined && intent.refused === undefined && intent.quarantined === undefined;
}
