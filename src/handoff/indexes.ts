// Small indexes that spare every operation a walk of the ledger. `IN_INDEX` says what each one holds.

import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type * as v from 'valibot';
import { unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { mark, publishedIn, replaceSynced, scratchName } from '../store/durable.ts';
import { IN_INDEX, indexFolder, stagingIn } from '../store/handoff-layout.ts';
import type { Mail, Sent, Stamp, Turn } from '../store/schemas/ledger.ts';
import { indexSchema, SentSchema, TurnSchema } from '../store/schemas/ledger.ts';
import { readStored } from '../store/stored-json.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import { elapsedMs } from './ledger/clock.ts';
import { isDeferred, isWaiting, readAllMail } from './mail.ts';
import { isOwed } from './remote/receipt.ts';

const DAY_MS = 24 * 60 * 60 * 1000;

export class Indexes {
  private readonly handoffs: HandoffContext;
  private readonly folder: string;

  constructor(handoffs: HandoffContext, folder = indexFolder(handoffs.sandyHome)) {
    this.handoffs = handoffs;
    this.folder = folder;
  }

  /** Returns the mark's name. */
  markUnsettled(id: string): string {
    const name = `${id}.${process.pid}.${Date.now()}`;
    mark(join(this.folder, IN_INDEX.unsettled, name));
    return name;
  }

  unsettled(): { name: string; id: string; pid: number; utcMs: number }[] {
    return publishedIn(join(this.folder, IN_INDEX.unsettled)).map((name) => {
      const [id = '', pid, utcMs] = name.split('.');
      return { name, id, pid: Number(pid), utcMs: Number(utcMs) };
    });
  }

  clearUnsettled(name: string): void {
    rmSync(join(this.folder, IN_INDEX.unsettled, name), { force: true });
  }

  /** Adds the mail to the indexes that fit its state, and takes it out of the others. */
  file(intent: MailIntent): void {
    const set = (path: string, member: boolean): void => (member ? mark(path) : rmSync(path, { force: true }));
    const { id, approved, mail } = intent;
    const remote = [mail.from, mail.to].find(({ host }) => host !== undefined);
    set(join(this.folder, IN_INDEX.waiting, mail.to.sandbox, id), isWaiting(intent));
    if (approved) set(join(this.folder, IN_INDEX.approved, mail.to.sandbox, id), isWaiting(intent));
    set(join(this.folder, IN_INDEX.deferred, id), isDeferred(intent));
    if (remote) set(join(this.folder, IN_INDEX.owed, remote.sandbox, id), isOwed(intent));
  }

  deferred(): string[] {
    return publishedIn(join(this.folder, IN_INDEX.deferred));
  }

  /** For one receiver, or for all. */
  waiting(sandbox?: string): string[] {
    return this.members(IN_INDEX.waiting, sandbox);
  }

  approved(sandbox: string): string[] {
    return this.members(IN_INDEX.approved, sandbox);
  }

  /** To one sandbox on another machine, or to all. */
  owed(sandbox?: string): string[] {
    return this.members(IN_INDEX.owed, sandbox);
  }

  lastWithDigest(digest: string): string | undefined {
    return readText(this.digestFile(digest));
  }

  /** Oldest first. An entry precedes its intent, so a crash can leave one with no intent. */
  sentBy(sandbox: string): Sent[] {
    return this.readList(IN_INDEX.sent(sandbox), SentSchema).filter(({ id }) => this.handoffs.ledger.has(id));
  }

  countSent({ sandbox, launch }: Mail['from']): number {
    const own = this.sentBy(sandbox).filter((sent) => sent.launch === launch);
    return own.at(-1)?.number ?? own.length;
  }

  /** Only the sender's supervisor calls this, and it does so before it prepares the intent. */
  addSent(id: string, { from, to }: Mail): void {
    const earlier = this.sentBy(from.sandbox);
    const lastTo = new Map(earlier.map((sent) => [sent.to, sent.id]));
    this.writeList(IN_INDEX.sent(from.sandbox), [
      ...earlier.filter((sent) => lastTo.get(sent.to) === sent.id),
      { id, launch: from.launch, to: to.sandbox, number: this.countSent(from) + 1 },
    ]);
  }

  addDigest(id: string, { digest }: Mail): void {
    replaceSynced(this.digestFile(digest), id);
  }

  /** The mail for which the receiver took an automatic turn in the last 24 hours. */
  recentTurns(sandbox: string): Turn[] {
    const now = this.handoffs.clock();
    return this.readList(IN_INDEX.turns(sandbox), TurnSchema).filter(({ at }) => elapsedMs(at, now) < DAY_MS);
  }

  /** Only the receiver's supervisor calls this, and it does so before it fences. */
  addTurn(sandbox: string, id: string, at: Stamp): void {
    this.writeList(IN_INDEX.turns(sandbox), [
      ...this.recentTurns(sandbox).filter((turn) => turn.id !== id),
      { id, at },
    ]);
  }

  private members(index: string, sandbox: string | undefined): string[] {
    const sandboxes = sandbox === undefined ? publishedIn(join(this.folder, index)) : [sandbox];
    return sandboxes.flatMap((name) => publishedIn(join(this.folder, index, name)));
  }

  private digestFile(digest: string): string {
    return join(this.folder, IN_INDEX.seen(digest));
  }

  private readList<T>(name: string, entry: v.GenericSchema<unknown, T>): T[] {
    const fix = `Remove ${this.folder}: sandy rebuilds it from the ledger.`;
    return readStored(join(this.folder, name), indexSchema(entry), fix)?.entries ?? [];
  }

  private writeList(name: string, entries: unknown[]): void {
    replaceSynced(join(this.folder, name), prettyJson({ version: 1, entries }));
  }
}

/** Builds the indexes from the events when they are missing. A running relay may have put a part back. */
export function ensureIndexes(handoffs: HandoffContext): void {
  const folder = indexFolder(handoffs.sandyHome);
  const isComplete = (): boolean => existsSync(join(folder, IN_INDEX.complete));
  if (isComplete()) return;
  const scratch = join(stagingIn(dirname(folder)), scratchName());
  mark(join(scratch, IN_INDEX.complete));
  try {
    const indexes = new Indexes(handoffs, scratch);
    for (const intent of readAllMail(handoffs, handoffs.ledger.ids())) {
      indexes.file(intent);
      indexes.addSent(intent.id, intent.mail);
      indexes.addDigest(intent.id, intent.mail);
      if (intent.fenced?.automatic) indexes.addTurn(intent.mail.to.sandbox, intent.id, intent.fenced.at);
    }
    // Of two rebuilds at once the first wins, so the second must not remove a folder that it has not seen incomplete.
    if (existsSync(folder) && !isComplete()) rmSync(folder, { recursive: true, force: true });
    unless(['EEXIST', 'ENOTEMPTY'], () => renameSync(scratch, folder));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
