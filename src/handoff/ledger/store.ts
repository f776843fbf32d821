import { createHmac, randomBytes, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SandyError } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { prettyJson } from '../../shared/json.ts';
import { createFile, createFolder, makeFolders, publishedIn } from '../../store/durable.ts';
import { IN_INTENT, IN_LEDGER, stagingIn } from '../../store/handoff-layout.ts';
import type { LedgerHeader } from '../../store/schemas/ledger.ts';
import {
  type Binding,
  EventFileSchema,
  type LedgerEvent,
  LedgerHeaderSchema,
  type Mail,
} from '../../store/schemas/ledger.ts';
import { DamagedError, readStored } from '../../store/stored-json.ts';
import type { Attachment } from '../format/attachments.ts';
import { isId } from '../format/names.ts';
import type { Clock } from './clock.ts';
import { foldEvents, type Intent, withEvent } from './intent.ts';

const INTENT_FIX = "Restore that handoff's folder from a backup, or move it out of the ledger.";

/**
 * A folder per intent, `intents/ab/ID/`, holds its numbered, immutable events. Creating the next number is a
 * compare-and-swap, so any number of processes share a ledger with no lock that could go stale.
 */
export class LedgerStore {
  readonly epoch: string;
  private readonly folder: string;
  private readonly idKey: string;
  private readonly clock: Clock;

  private constructor(folder: string, header: LedgerHeader, clock: Clock) {
    this.folder = folder;
    this.epoch = header.epoch;
    this.idKey = header.idKey;
    this.clock = clock;
  }

  /** Starts a ledger. False when there already is one. */
  static create(folder: string, clock: Clock): boolean {
    if (existsSync(join(folder, IN_LEDGER.header))) return false;
    const header = { version: 1, epoch: randomUUID(), idKey: randomBytes(32).toString('hex'), createdAt: clock() };
    return createFolder(folder, { [IN_LEDGER.header]: prettyJson(header) }, dirname(folder));
  }

  /** Writes nothing. `undefined` when no ledger was ever started. */
  static open(folder: string, clock: Clock): LedgerStore | undefined {
    if (!existsSync(folder)) return undefined;
    const fix = `Restore it from a backup, or move ${folder} away to start an empty ledger.`;
    const header = readStored(join(folder, IN_LEDGER.header), LedgerHeaderSchema, fix);
    if (header === undefined) throw new DamagedError(join(folder, IN_LEDGER.header), fix);
    return new LedgerStore(folder, header, clock);
  }

  /** An unguessable UUIDv4 that is always the same for one `origin`, so work repeated after a crash finds its intent. */
  idFor(origin: string): string {
    const hex = createHmac('sha256', this.idKey).update(origin).digest('hex');
    const variant = '89ab'[Number.parseInt(hex.charAt(16), 16) % 4];
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
  }

  /** Publishes an intent together with its spooled body and attachments. False when the id is taken. */
  prepare(
    id: string,
    intent: { binding: Binding; mail?: Mail },
    body?: Uint8Array,
    attachments: Attachment[] = [],
  ): boolean {
    const event: LedgerEvent = { type: 'prepared', id, epoch: this.epoch, ...intent };
    const files = {
      [IN_INTENT.event(0)]: prettyJson({ version: 1, at: this.clock(), event }),
      ...(body && { [IN_INTENT.body]: body }),
      ...Object.fromEntries(attachments.map(({ name, content }) => [IN_INTENT.attachment(name), content])),
    };
    return createFolder(this.intentFolder(id), files, stagingIn(this.folder));
  }

  has(id: string): boolean {
    return isId(id) && existsSync(this.intentFolder(id));
  }

  /** Throws `DamagedError` for a history with a gap or a bad event. */
  read(id: string): Intent | undefined {
    if (!this.has(id)) return undefined;
    const folder = this.intentFolder(id);
    const count = publishedIn(folder).filter((name) => IN_INTENT.eventPattern.test(name)).length;
    const events = Array.from({ length: count }, (_, number) => {
      const event = readStored(join(folder, IN_INTENT.event(number)), EventFileSchema, INTENT_FIX);
      if (event === undefined) throw new DamagedError(folder, INTENT_FIX);
      return event;
    });
    const intent = foldEvents(events);
    if (intent?.id !== id || intent.epoch !== this.epoch) throw new DamagedError(folder, INTENT_FIX);
    return intent;
  }

  /** Adds an event to exactly this history. `undefined` when another came first: read again and decide anew. */
  append(intent: Intent, event: LedgerEvent): Intent | undefined {
    const file = { version: 1 as const, at: this.clock(), event };
    const created = createFile(join(this.intentFolder(intent.id), IN_INTENT.event(intent.length)), prettyJson(file));
    return created ? withEvent(intent, file) : undefined;
  }

  /** The spooled body, checked against its binding. */
  body(intent: Intent): Buffer {
    return this.spooled(intent, IN_INTENT.body, intent.binding.bodySha256);
  }

  attachments(intent: Intent): Attachment[] {
    return (intent.mail?.attachments ?? []).map(({ name, kind, sha256: hash }) => ({
      name,
      kind,
      content: this.spooled(intent, IN_INTENT.attachment(name), hash),
    }));
  }

  attachmentPath(id: string, name: string): string {
    return join(this.intentFolder(id), IN_INTENT.attachment(name));
  }

  /** The attachments go with it. */
  dropBody(id: string): void {
    for (const name of [IN_INTENT.body, IN_INTENT.attachment('')])
      rmSync(join(this.intentFolder(id), name), { recursive: true, force: true });
  }

  /** Takes an intent out, whole. Its id is then unknown, and an unknown id is never sent. */
  moveOut(id: string, folder: string): void {
    makeFolders(folder);
    renameSync(this.intentFolder(id), join(folder, id));
  }

  /** The number of intents, from the folders' names alone. */
  size(): number {
    const intents = join(this.folder, IN_LEDGER.intents);
    return publishedIn(intents).reduce((sum, shard) => sum + readdirSync(`${intents}/${shard}`).length, 0);
  }

  /** The ids that start with `prefix`. Two characters or more cost one folder listing. */
  ids(prefix = ''): string[] {
    const intents = join(this.folder, IN_LEDGER.intents);
    return publishedIn(intents)
      .filter((shard) => shard.startsWith(prefix.slice(0, 2)))
      .flatMap((shard) => publishedIn(join(intents, shard)))
      .filter((id) => isId(id) && id.startsWith(prefix));
  }

  private spooled({ id, compacted }: Intent, name: string, hash: string): Buffer {
    if (compacted)
      throw new SandyError(
        'not_found',
        `The body of ${id} has been compacted away`,
        "Its receiver's inbox may still hold it.",
      );
    const path = join(this.intentFolder(id), name);
    const bytes = existsSync(path) ? readFileSync(path) : undefined;
    if (bytes === undefined || sha256(bytes) !== hash) throw new DamagedError(path, INTENT_FIX);
    return bytes;
  }

  private intentFolder(id: string): string {
    return join(this.folder, IN_LEDGER.intents, id.slice(0, 2), id);
  }
}
