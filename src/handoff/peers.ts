import { existsSync } from 'node:fs';
import { sha256 } from '../shared/hash.ts';
import { prettyJson } from '../shared/json.ts';
import { replaceSynced } from '../store/durable.ts';
import { mailboxFolder, peersFile } from '../store/handoff-layout.ts';
import { identifySandbox } from '../store/identity.ts';
import { type Consent, PeersSchema } from '../store/schemas/handoff.ts';
import type { Mail, Party } from '../store/schemas/ledger.ts';
import { readIfIntact } from '../store/stored-json.ts';
import { addressOf, type End } from './format/address.ts';
import { OPERATOR } from './format/names.ts';
import { isUnpaired } from './pairs.ts';

export type Objection = 'unpaired' | 'target_not_launched' | 'not_in_target_peers';

export function partyAt({ workspace, task, host }: End): Party {
  const end = { workspace, task, host };
  // The hash is longer than that in any sandbox's id.
  const sandbox = end.host
    ? `remote-${sha256(addressOf(end)).slice(0, 32)}`
    : identifySandbox(end.workspace, end.task).id;
  return { ...end, sandbox };
}

/** An answer goes to the task that asked for this end, unless that has been discarded. */
export function askerOf(sandyHome: string, end: Party, question: Mail | undefined): Party {
  const { via, sandbox = '' } = question?.from ?? {};
  const isTask = question && via !== undefined && addressOf(question.from) === addressOf(end);
  return isTask && existsSync(mailboxFolder(sandyHome, sandbox)) ? { ...end, via, sandbox } : end;
}

/** What the receiver's last launch recorded. Its config never counts, since that may lack an approval. */
export function consentOf(sandyHome: string, receiver: Party): Consent | undefined {
  const { sandbox } = receiver.via === undefined ? receiver : partyAt(receiver);
  const consent = readIfIntact(peersFile(sandyHome, sandbox), PeersSchema);
  return consent && addressOf(consent) === addressOf(receiver) ? consent : undefined;
}

/** Why `receiver` takes no mail from `sender`. Another machine answers for its own consent. */
export function objectionTo(sandyHome: string, sender: End, receiver: Party): Objection | undefined {
  if (isUnpaired(sandyHome, sender, receiver)) return 'unpaired';
  if (receiver.host !== undefined || receiver.sandbox === OPERATOR) return undefined;
  const consent = consentOf(sandyHome, receiver);
  if (!consent) return 'target_not_launched';
  const address = addressOf(sender);
  return address === OPERATOR || consent.peers.includes(address) ? undefined : 'not_in_target_peers';
}

export function recordConsent(
  sandyHome: string,
  { workspace, task, sandbox }: Party,
  { peers, maxHops, holds }: { peers: End[]; maxHops: number; holds: boolean },
): void {
  const consent: Consent = { version: holds ? 2 : 1, workspace, task, peers: peers.map(addressOf), maxHops, holds };
  replaceSynced(peersFile(sandyHome, sandbox), prettyJson(consent));
}
