import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import * as untrusted from '../../untrusted/index.ts';
import type { HandoffContext, MailIntent } from '../context.ts';
import { OUTBOX } from '../format/mailbox.ts';
import { parseTicketName, type Ticket, ticketName } from '../format/names.ts';
import { Refusal } from '../format/refusal.ts';
import { Mailbox } from '../mailbox.ts';
import { holdsSecret } from '../scan/secrets.ts';
import { settle } from '../settle.ts';
import { viewOf } from '../view.ts';
import { acknowledge, admit } from './admit.ts';
import { Drafts } from './drafts.ts';
import { readLetter } from './read-letter.ts';
import type { RelaySettings } from './settings.ts';

const MAX_LISTED = 5000;
const FULL_NOTE = `sandy reads only ${MAX_LISTED} entries of the outbox, so new mail may wait. Delete what you do not need there.`;
/** The most tickets and time for one pass, so that a flood cannot keep the supervisor from its other work. */
const BATCH = 25;
const BATCH_MS = 250;
/** What editors and careful writers use on the way to the real name, and what the relay itself turned down. */
const NOT_MAIL = /^\.|\.(?:tmp|part|refused)$|~$/;

/** Takes what a sandbox leaves in its outbox. Each entry is removed only after its outcome is on disk. */
export class Outbox {
  readonly folder: string;
  private readonly handoffs: HandoffContext;
  private readonly settings: RelaySettings;
  private readonly mailbox: Mailbox;
  private readonly drafts: Drafts;
  private readonly onTaken: (intent: MailIntent) => void;
  private isFull = false;

  constructor(handoffs: HandoffContext, settings: RelaySettings, onTaken: (intent: MailIntent) => void) {
    this.onTaken = onTaken;
    this.handoffs = handoffs;
    this.settings = settings;
    this.mailbox = new Mailbox(handoffs.sandyHome, settings.self.sandbox);
    this.folder = join(this.mailbox.folder, OUTBOX);
    this.drafts = new Drafts(this.folder);
  }

  /** One pass while the sandbox runs. Returns how soon it wants another, if sooner than usual. */
  collect(): number | undefined {
    const { tickets, drafts } = this.list();
    const finished = this.drafts.finished(drafts.slice(0, BATCH * 8), performance.now());
    const all = [...tickets, ...finished.flatMap((name) => this.ticketFor(name))];
    const until = performance.now() + BATCH_MS;
    const tried = all
      .slice(0, BATCH)
      .flatMap((ticket, index) => (index === 0 || performance.now() < until ? this.take(ticket) : []));
    return all.length > tried.length && tried.includes(true) ? 0 : this.drafts.nextLookMs(performance.now());
  }

  /** The last pass, after the sandbox has stopped. */
  drain(): void {
    const { tickets, drafts } = this.list();
    const { finished, cutOff } = this.drafts.atExit(drafts, performance.now());
    for (const ticket of [...tickets, ...finished.flatMap((name) => this.ticketFor(name))]) this.take(ticket);
    const refusal = new Refusal('half_written', 'The sandbox stopped while it was being written. Write it again.');
    for (const ticket of cutOff.flatMap((name) => this.ticketFor(name))) this.refuse(ticket, refusal);
  }

  private list(): { tickets: Ticket[]; drafts: string[] } {
    const tickets: { ticket: Ticket; time: number }[] = [];
    const drafts: string[] = [];
    const entries = untrusted.listEntries(this.folder, '', MAX_LISTED) ?? [];
    if (entries.length === MAX_LISTED && !this.isFull) this.mailbox.leaveNote('outbox_full', FULL_NOTE);
    this.isFull = entries.length === MAX_LISTED;
    for (const { name } of entries) {
      const ticket = parseTicketName(name);
      if (ticket && ticketName(ticket) === name) {
        tickets.push({ ticket, time: untrusted.statEntry(this.folder, name)?.mtimeMs ?? 0 });
      } else if (!NOT_MAIL.test(name)) {
        drafts.push(name);
      }
    }
    return { tickets: tickets.sort((a, b) => a.time - b.time).map(({ ticket }) => ticket), drafts };
  }

  /** Renames a hand-written file to a ticket. That frees its name, and the ticket's token decides the mail's id. */
  private ticketFor(name: string): Ticket[] {
    const fresh = ticketName({ type: 'hand', token: randomUUID(), subject: name });
    const ticket = parseTicketName(fresh);
    return ticket && untrusted.moveAside(this.folder, name, { root: this.folder, path: fresh }, 'running')
      ? [ticket]
      : [];
  }

  /** False after a fault on the host, which leaves the entry for a later pass. */
  private take(ticket: Ticket): boolean {
    try {
      this.answer(ticket);
      return true;
    } catch (error) {
      this.handoffs.report(error);
      return false;
    }
  }

  private answer(ticket: Ticket): void {
    let intent: MailIntent | undefined;
    try {
      intent = this.carryOut(ticket);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refuse(ticket, error);
    }
    if (intent === undefined) return;
    this.onTaken(intent);
    this.mailbox.writeResult(ticket.token, { version: 1, ok: true, handoff: viewOf(intent) });
    this.discard(ticket, false);
  }

  private carryOut(ticket: Ticket): MailIntent | undefined {
    const { handoffs, settings } = this;
    if (ticket.type === 'ack') return acknowledge(handoffs, settings.self, ticket.subject, ticket.token);
    const id = handoffs.ledger.idFor(`${settings.self.sandbox}/${ticket.token}`);
    // A supervisor died after it spooled this file and before it removed it.
    if (handoffs.ledger.has(id)) return settle(handoffs, id).intent;
    const letter = readLetter(this.folder, ticket, settings.secrets);
    return letter && admit(handoffs, settings, id, letter);
  }

  private refuse(ticket: Ticket, { reason, message }: Refusal): void {
    const name = holdsSecret(ticket.subject, this.settings.secrets) ? 'a file' : ticket.subject;
    const kept = ticket.type === 'hand' ? '\n\nThe file is still in the outbox, renamed to end in ".refused".' : '';
    const what = ticket.type === 'ack' ? `the receipt for ${name}` : name;
    this.mailbox.leaveNote(`${ticket.token}_${reason}`, `sandy refused ${what} (${reason}). ${message}${kept}`);
    this.mailbox.writeResult(ticket.token, { version: 1, ok: false, reason, message });
    this.discard(ticket, ticket.type === 'hand');
  }

  /** A hand-written file may be the only copy, and a folder is not ours to empty. */
  private discard(ticket: Ticket, keep: boolean): void {
    const name = ticketName(ticket);
    if (keep || untrusted.statEntry(this.folder, name)?.kind === 'folder') {
      const aside = `${ticket.subject}.${randomUUID().slice(0, 8)}.refused`;
      untrusted.moveAside(this.folder, name, { root: this.folder, path: aside }, 'running');
    } else {
      untrusted.removeEntry(this.folder, name, 'running');
    }
  }
}
