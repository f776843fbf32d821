import type { HandoffContext, MailIntent } from '../context.ts';
import { readAllMail } from '../mail.ts';
import { settleDue } from '../settle.ts';

/** The mail of one index, as it was last read. Mail that only waits then costs no more than its name in a listing. */
export class MailCache {
  private readonly handoffs: HandoffContext;
  private readonly known = new Map<string, MailIntent>();

  constructor(handoffs: HandoffContext) {
    this.handoffs = handoffs;
  }

  /** Gives the mail with these ids, oldest first. It reads and settles only what is new or `isStale`. */
  sync(ids: readonly string[], isStale: (intent: MailIntent) => boolean): MailIntent[] {
    const { handoffs, known } = this;
    const listed = new Set(ids);
    for (const [id, intent] of known) if (!listed.has(id) || isStale(intent)) known.delete(id);
    const missing = ids.filter((id) => !known.has(id));
    for (const intent of settleDue(handoffs, readAllMail(handoffs, missing))) known.set(intent.id, intent);
    return [...known.values()].sort((a, b) => a.preparedAt.utcMs - b.preparedAt.utcMs);
  }

  /** For mail that the caller has changed. */
  update(intent: MailIntent): MailIntent {
    this.known.set(intent.id, intent);
    return intent;
  }
}
