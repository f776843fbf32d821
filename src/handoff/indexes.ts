// Small indexes that spare every operation a walk of the ledger. All of them follow from the events.
//
//   complete-1              the indexes, in version 1, cover the whole ledger
//   unsettled/ID.PID.TIME   a change whose effects may be unfinished
//   deferred/ID             mail in the spool
//   waiting/SANDBOX/ID      stored mail that needs an approval or a notice
//   seen/ab/DIGEST          the id of the last mail with this content
//   sent/SANDBOX.json       a sender's mail of this launch, and its last to each receiver
//   turns/SANDBOX.json      a receiver's automatic turns of the last 24 hours

import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { mark, publishedIn, replaceSynced, scratchName } from '../store/durable.ts';
import { indexFolder } from '../store/handoff-layout.ts';
import { readStored } from '../store/stored-json.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import { elapsedMs, type Stamp } from './ledger/clock.ts';
import { IdSchema, type Mail, StampSchema } from './ledger/events.ts';
import { isSpooled, isWaiting, readAllMail } from './mail.ts';

const DAY_MS = 24 * 60 * 60 * 1000;
const COMPLETE = 'complete-1';
const Sent = v.object({ id: IdSchema, launch: v.string(), to: v.string() });
const Turn = v.object({ id: IdSchema, at: StampSchema });

export type Sent = v.InferOutput<typeof Sent>;
type Turn = v.InferOutput<typeof Turn>;

export class Indexes {
  private readonly office: HandoffContext;
  private readonly folder: string;

  constructor(office: HandoffContext, folder = indexFolder(office.sandyHome)) {
    this.office = office;
    this.folder = folder;
  }

  /** Returns the mark's name. */
  markUnsettled(id: string): string {
    const name = `${id}.${process.pid}.${Date.now()}`;
    mark(join(this.folder, 'unsettled', name));
    return name;
  }

  unsettled(): { name: string; id: string; pid: number; utcMs: number }[] {
    return publishedIn(join(this.folder, 'unsettled')).map((name) => {
      const [id = '', pid, utcMs] = name.split('.');
      return { name, id, pid: Number(pid), utcMs: Number(utcMs) };
    });
  }

  clearUnsettled(name: string): void {
    rmSync(join(this.folder, 'unsettled', name), { force: true });
  }

  /** Files the mail under its present state. */
  file(intent: MailIntent): void {
    const set = (path: string, member: boolean): void => (member ? mark(path) : rmSync(path, { force: true }));
    set(join(this.folder, 'waiting', intent.mail.to.sandbox, intent.id), isWaiting(intent));
    set(join(this.folder, 'deferred', intent.id), isSpooled(intent));
  }

  deferred(): string[] {
    return publishedIn(join(this.folder, 'deferred'));
  }

  /** For one receiver, or for all. */
  waiting(sandbox?: string): string[] {
    const sandboxes = sandbox === undefined ? publishedIn(join(this.folder, 'waiting')) : [sandbox];
    return sandboxes.flatMap((name) => publishedIn(join(this.folder, 'waiting', name)));
  }

  lastWithDigest(digest: string): string | undefined {
    return readText(this.digestFile(digest));
  }

  /** Oldest first. An entry precedes its intent, so a crash can leave one that stands for nothing. */
  sentBy(sandbox: string): Sent[] {
    return this.readList('sent', sandbox, Sent).filter(({ id }) => this.office.ledger.has(id));
  }

  /** Only the sender's supervisor calls this, and it does so before it prepares the intent. */
  addSent(id: string, { from, to, digest }: Mail): void {
    const all = [...this.sentBy(from.sandbox), { id, launch: from.launch, to: to.sandbox }];
    const lastTo = new Map(all.map((sent) => [sent.to, sent.id]));
    const kept = all.filter((sent) => sent.launch === from.launch || lastTo.get(sent.to) === sent.id);
    this.writeList('sent', from.sandbox, kept);
    replaceSynced(this.digestFile(digest), id);
  }

  /** The mail for which the receiver took an automatic turn in the last 24 hours. */
  recentTurns(sandbox: string): Turn[] {
    const now = this.office.clock();
    return this.readList('turns', sandbox, Turn).filter(({ at }) => elapsedMs(at, now) < DAY_MS);
  }

  /** Only the receiver's supervisor calls this, and it does so before it fences. */
  addTurn(sandbox: string, id: string, at: Stamp): void {
    this.writeList('turns', sandbox, [...this.recentTurns(sandbox).filter((turn) => turn.id !== id), { id, at }]);
  }

  private digestFile(digest: string): string {
    return join(this.folder, 'seen', digest.slice(0, 2), digest);
  }

  private readList<T>(index: string, sandbox: string, entry: v.GenericSchema<unknown, T>): T[] {
    const schema = v.object({ version: v.literal(1), entries: v.array(entry) });
    const fix = `Remove ${this.folder}: sandy rebuilds it from the ledger.`;
    return readStored(join(this.folder, index, `${sandbox}.json`), schema, fix)?.entries ?? [];
  }

  private writeList(index: string, sandbox: string, entries: unknown[]): void {
    replaceSynced(join(this.folder, index, `${sandbox}.json`), prettyJson({ version: 1, entries }));
  }
}

/** Builds the indexes from the events when they are missing. A running relay may have put a part back. */
export function ensureIndexes(office: HandoffContext): void {
  const folder = indexFolder(office.sandyHome);
  const isComplete = (): boolean => existsSync(join(folder, COMPLETE));
  if (isComplete()) return;
  const scratch = join(dirname(folder), 'staging', scratchName());
  mark(join(scratch, COMPLETE));
  try {
    const indexes = new Indexes(office, scratch);
    for (const intent of readAllMail(office, office.ledger.ids())) {
      indexes.file(intent);
      indexes.addSent(intent.id, intent.mail);
      if (intent.fenced?.automatic) indexes.addTurn(intent.mail.to.sandbox, intent.id, intent.fenced.at);
    }
    // Of two rebuilds at once the first wins, so the second must not remove a folder that it has not seen incomplete.
    if (existsSync(folder) && !isComplete()) rmSync(folder, { recursive: true, force: true });
    unless(['EEXIST', 'ENOTEMPTY'], () => renameSync(scratch, folder));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
