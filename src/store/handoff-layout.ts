// Every name of handoffs under SANDY_HOME. Those that a sandbox sees in its mailbox are in `handoff/format/mailbox.ts`.
import { basename, dirname, join } from 'node:path';
import { sha256 } from '../shared/hash.ts';
import { sandboxDir } from './layout.ts';

/** In the ledger's directory. */
export const IN_LEDGER = {
  header: 'ledger.json',
  /** Holds `ab/ID/` for each intent, where `ab` is the start of its id. */
  intents: 'intents',
} as const;

/** In an intent's directory. */
export const IN_INTENT = {
  body: 'body',
  attachment: (name: string): string => `attachments/${name}`,
  event: (number: number): string => `${String(number).padStart(6, '0')}.json`,
  eventPattern: /^\d{6}\.json$/,
} as const;

/** In the index directory. All of it can be rebuilt from the events. */
export const IN_INDEX = {
  /** Says that the indexes, in version 1, cover the whole ledger. */
  complete: 'complete-1',
  /** Holds `ID.PID.TIME` for each change whose effects may be unfinished. */
  unsettled: 'unsettled',
  /** Holds `ID` for each piece of mail that is not yet due in an inbox. */
  deferred: 'deferred',
  /** Holds `SANDBOX/ID` for stored mail that needs an approval or a notice. */
  waiting: 'waiting',
  /** Holds `SANDBOX/ID` for those of `waiting` that are approved, so that a receiver need not read the rest again. */
  approved: 'approved',
  /** Holds `SANDBOX/ID` for mail of which that sandbox, on another machine, is owed the parcel or a newer receipt. */
  owed: 'owed',
  /** The id of the last mail with this content. */
  seen: (digest: string): string => `seen/${digest.slice(0, 2)}/${digest}`,
  /** A sender's last mail to each receiver. */
  sent: (sandbox: string): string => `sent/${sandbox}.json`,
  /** A receiver's automatic turns of the last 24 hours. For a sandbox on another machine, its mail of that time. */
  turns: (sandbox: string): string => `turns/${sandbox}.json`,
} as const;

/** Never mounted, and untouched by a reset of any sandbox. */
export function handoffFolder(sandyHome: string): string {
  return join(sandyHome, 'handoff');
}

export function ledgerFolder(sandyHome: string): string {
  return join(handoffFolder(sandyHome), 'ledger');
}

export function indexFolder(sandyHome: string): string {
  return join(ledgerFolder(sandyHome), 'index');
}

export function waitingFolder(sandyHome: string, sandbox: string): string {
  return join(indexFolder(sandyHome), IN_INDEX.waiting, sandbox);
}

export function owedFolder(sandyHome: string, sandbox: string): string {
  return join(indexFolder(sandyHome), IN_INDEX.owed, sandbox);
}

export function contactFile(sandyHome: string, sandbox: string): string {
  return join(handoffFolder(sandyHome), 'contacts', `${sandbox}.json`);
}

/** In the ledger or a mailbox: where a directory is filled before one rename publishes it. */
export function stagingIn(folder: string): string {
  return join(folder, 'staging');
}

/** Where one run of `sandy-peer handoff archive` moves intents to. */
export function archiveFolder(sandyHome: string, at: Date): string {
  return join(handoffFolder(sandyHome), 'archive', at.toISOString().replaceAll(':', ''));
}

export function pairsFolder(sandyHome: string): string {
  return join(handoffFolder(sandyHome), 'pairs');
}

export function pairFile(sandyHome: string, one: string, other: string): string {
  const key = sha256([one, other].sort().join('\0'));
  return join(pairsFolder(sandyHome), `${key.slice(0, 32)}.json`);
}

/** A second trace of an `--unpair`, so that losing the pair's record does not undo it. */
export function unpairedMark(pairFile: string): string {
  return join(dirname(pairFile), `.${basename(pairFile, '.json')}.unpaired`);
}

/**
 * The host's side of a sandbox's mailbox. Only three of its subdirectories are mounted. It lies apart from the bare
 * `handoff/` directories, so that sandy's relay and a user's own never take each other's files.
 */
export function mailboxFolder(sandyHome: string, sandbox: string): string {
  return join(sandboxDir(sandyHome, sandbox), 'mailbox');
}

/** The peers that a sandbox's last launch had. With handoff off there is no such file. */
export function peersFile(sandyHome: string, sandbox: string): string {
  return join(mailboxFolder(sandyHome, sandbox), 'peers.json');
}

export function presenceFile(sandyHome: string, sandbox: string): string {
  return join(mailboxFolder(sandyHome, sandbox), 'presence.json');
}
