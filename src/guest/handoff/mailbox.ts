import { randomUUID } from 'node:crypto';
import { renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  ATTACHMENTS,
  type HandoffView,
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
} from '../../handoff/format/mailbox.ts';
import { isId, type Ticket, ticketName } from '../../handoff/format/names.ts';
import { Refusal } from '../../handoff/format/refusal.ts';
import { SandyError } from '../../shared/errors.ts';
import { namesIn, readText } from '../../shared/files.ts';
import { printable } from '../../shared/text.ts';
import { poll } from '../../shared/waiting.ts';

const ANSWER_WAIT = { timeoutMs: 20_000, everyMs: 10 };

/** The mailbox as the sandbox sees it. It is the helper's only way to the host. */
export class GuestMailbox {
  readonly folder: string;

  private constructor(folder: string) {
    this.folder = folder;
  }

  static open(env: NodeJS.ProcessEnv): GuestMailbox {
    if (env.SANDY_HANDOFF_HOME) return new GuestMailbox(env.SANDY_HANDOFF_HOME);
    const command = env.SANDY_TASK ? `sandy --task ${env.SANDY_TASK}` : 'sandy';
    throw new SandyError(
      'unsupported',
      'Handoff is off in this sandbox.',
      `The operator turns it on with ${command} --pair DIR on the host, and then launches both workspaces again.`,
    );
  }

  /** Leaves a ticket in the outbox and waits for the host's result. Throws its `Refusal`. */
  async post(type: Ticket['type'], subject: string, content: Uint8Array): Promise<HandoffView> {
    const token = randomUUID();
    const scratch = join(this.folder, OUTBOX, `.${token}`);
    try {
      writeFileSync(scratch, content, { flag: 'wx' });
      renameSync(scratch, join(this.folder, OUTBOX, ticketName({ type, token, subject })));
    } finally {
      rmSync(scratch, { force: true });
    }
    const result = await poll(ANSWER_WAIT, () => this.readJson<TicketResult>(`${RESULTS}/${token}.json`));
    if (result === undefined) {
      throw new SandyError(
        'timeout',
        'The host has not taken it yet. It stays in the outbox, and goes as soon as the host is back.',
        'Do not send it again. Look for it later with sandy-handoff list.',
        3,
      );
    }
    if (!result.ok) throw new Refusal(result.reason, result.message);
    return result.handoff;
  }

  targets(): TargetsFile | undefined {
    return this.readJson(TARGETS_FILE);
  }

  /** The whole id for a prefix. A whole id passes unchecked, since the host checks it anyway. */
  resolve(given: string): string {
    const prefix = given.toLowerCase();
    if (isId(prefix)) return prefix;
    const known = new Set([...this.viewIds(), ...this.names(INBOX).filter(isId)]);
    const [id, ...others] = [...known].filter((candidate) => prefix !== '' && candidate.startsWith(prefix));
    if (id === undefined) throw unknownId(given);
    if (others.length > 0)
      throw new SandyError('invalid_argument', `Several ids start with ${prefix}.`, 'Give more of the id.');
    return id;
  }

  view(id: string): ViewFile | undefined {
    return this.readJson(`${VIEWS}/${id}.json`);
  }

  /** Oldest first. */
  views(): ViewFile[] {
    const views = this.viewIds().flatMap((id) => this.view(id) ?? []);
    return views.sort((a, b) => Date.parse(a.handoff.created_at) - Date.parse(b.handoff.created_at));
  }

  manifest(id: string): Manifest | undefined {
    return this.readJson(`${INBOX}/${id}/${MANIFEST_FILE}`);
  }

  letterPath({ id, file }: Manifest): string {
    return join(this.folder, INBOX, id, file);
  }

  attachmentPath({ id }: Manifest, name: string): string {
    return join(this.folder, INBOX, id, ATTACHMENTS, name);
  }

  /** The host's notes, oldest first. */
  notes(): { path: string; text: string }[] {
    return this.names(INBOX)
      .filter((name) => name.startsWith('note_'))
      .map((name) => join(this.folder, INBOX, name))
      .map((path) => ({ path, time: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
      .sort((a, b) => a.time - b.time)
      .map(({ path }) => ({ path, text: readText(path)?.trim() ?? '' }));
  }

  private viewIds(): string[] {
    return this.names(VIEWS)
      .map((name) => name.replace(/\.json$/, ''))
      .filter(isId);
  }

  private names(folder: string): string[] {
    return namesIn(join(this.folder, folder));
  }

  private readJson<T>(path: string): T | undefined {
    const text = readText(join(this.folder, path));
    // A power cut can leave a status file empty.
    return text ? (JSON.parse(text) as T) : undefined;
  }
}

export function unknownId(given: string): SandyError {
  return new SandyError(
    'not_found',
    `This sandbox has no handoff with the id "${printable(given)}".`,
    'See sandy-handoff list.',
  );
}
