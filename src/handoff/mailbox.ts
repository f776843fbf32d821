// The host's writes to a mailbox. The sandbox sees these folders read-only, so plain file calls are safe in them.

import { chmodSync, existsSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { createFolder, makeFolders, publishedIn, replaceUnsynced } from '../store/durable.ts';
import { mailboxFolder, stagingIn } from '../store/handoff-layout.ts';
import type { Stamped } from '../store/schemas/ledger.ts';
import type { MailIntent } from './context.ts';
import {
  ATTACHMENTS,
  INBOX,
  MANIFEST_FILE,
  type Manifest,
  OUTBOX,
  RESULTS,
  TARGETS_FILE,
  type TargetsFile,
  type TicketResult,
  VIEWS,
  type ViewFile,
} from './format/mailbox.ts';
import { isId, letterName } from './format/names.ts';
import type { LedgerStore } from './ledger/store.ts';
import { isoTime } from './view.ts';

// The sandbox decides how many refusals there are, so only the newest notes and results stay.
const MAX_NOTES = 50;
const MAX_RESULTS = 200;

export class Mailbox {
  readonly folder: string;

  constructor(sandyHome: string, sandbox: string) {
    this.folder = mailboxFolder(sandyHome, sandbox);
  }

  create(): void {
    for (const name of [OUTBOX, INBOX, VIEWS, RESULTS]) makeFolders(join(this.folder, name));
    // The agent owns this folder, and may have closed it.
    chmodSync(join(this.folder, OUTBOX), 0o700);
  }

  /** False after a reset or removal of the sandbox, which a late handoff must not undo. */
  exists(): boolean {
    return existsSync(join(this.folder, INBOX));
  }

  ids(): string[] {
    return publishedIn(join(this.folder, INBOX)).filter(isId);
  }

  holds(id: string): boolean {
    return existsSync(join(this.folder, INBOX, id));
  }

  /** One rename publishes the letter, its attachments and its manifest. Repeating it changes nothing. */
  store(intent: MailIntent, claim: Stamped<'claimed'>, ledger: LedgerStore): void {
    const manifest = manifestOf(intent, claim);
    const files = {
      [manifest.file]: ledger.body(intent),
      [MANIFEST_FILE]: prettyJson(manifest),
      ...Object.fromEntries(ledger.attachments(intent).map(({ name, content }) => [`${ATTACHMENTS}/${name}`, content])),
    };
    createFolder(join(this.folder, INBOX, intent.id), files, stagingIn(this.folder));
  }

  remove(id: string): void {
    rmSync(join(this.folder, INBOX, id), { recursive: true, force: true });
  }

  /** A note is never mail: it has no intent, so it cannot start a turn. */
  leaveNote(name: string, text: string): void {
    this.write(`${INBOX}/note_${name}.md`, `${text}\n`);
    this.keepNewest(INBOX, 'note_', MAX_NOTES);
  }

  writeResult(token: string, result: TicketResult): void {
    this.write(`${RESULTS}/${token}.json`, prettyJson(result));
    // Pruning reads every result's time, so it is not done for each.
    this.keepNewest(RESULTS, '', MAX_RESULTS / 2, MAX_RESULTS);
  }

  writeView(view: ViewFile): void {
    this.write(`${VIEWS}/${view.handoff.id}.json`, prettyJson(view));
  }

  writeTargets(targets: TargetsFile): void {
    this.write(TARGETS_FILE, prettyJson(targets));
  }

  /** Skips a write that changes nothing, which would only wake the watchers. */
  private write(name: string, content: string): void {
    const path = join(this.folder, name);
    if (readText(path) !== content) replaceUnsynced(path, content);
  }

  private keepNewest(folder: string, prefix: string, count: number, onceOver = count): void {
    const names = publishedIn(join(this.folder, folder)).filter((name) => name.startsWith(prefix));
    if (names.length <= onceOver) return;
    const dated = names
      .map((name) => join(this.folder, folder, name))
      .map((path) => ({ path, time: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }));
    for (const { path } of dated.sort((a, b) => b.time - a.time).slice(count)) rmSync(path, { force: true });
  }
}

function manifestOf({ id, mail, binding, preparedAt }: MailIntent, claim: Stamped<'claimed'>): Manifest {
  return {
    schema: 1,
    id,
    kind: mail.kind,
    topic: mail.topic,
    file: letterName(mail.kind, mail.topic),
    hop: mail.hop,
    in_reply_to: mail.inReplyTo,
    requested_action: mail.action,
    from_workspace: mail.from.workspace,
    from_sandbox: mail.from.sandbox,
    from_session_nonce: mail.from.sessionNonce,
    from_sandy_version: mail.from.sandyVersion,
    to_workspace: mail.to.workspace,
    sha256: binding.bodySha256,
    bytes: mail.bytes,
    created_at: isoTime(preparedAt.utcMs),
    expires_at: mail.expiresAt,
    delivered_at: isoTime(claim.at.utcMs),
    delivered_by: claim.by,
    attachments: mail.attachments?.map((one) => ({ ...one, file: `${ATTACHMENTS}/${one.name}` })),
    from_task: mail.from.via ?? mail.from.task,
    from_host: mail.from.host,
    to_task: mail.to.via ?? mail.to.task,
  };
}
