import { join } from 'node:path';
import { sandboxDir } from './layout.ts';

/** `$SANDY_HOME/handoff`: never mounted, and untouched by a reset of any sandbox. */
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
  return join(indexFolder(sandyHome), 'waiting', sandbox);
}

/**
 * The host's side of a sandbox's mailbox. Only three of its subfolders are mounted. It lies apart from the bare
 * `handoff/` folders, so that sandy's relay and a user's own never take each other's files.
 */
export function mailboxFolder(sandyHome: string, sandbox: string): string {
  return join(sandboxDir(sandyHome, sandbox), 'mailbox');
}

/** The peers that a sandbox's last launch had. With handoff off there is no such file. */
export function consentFile(sandyHome: string, sandbox: string): string {
  return join(mailboxFolder(sandyHome, sandbox), 'peers.json');
}
