import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import { errorCode } from '../shared/errors.ts';
import { prettyJson } from '../shared/json.ts';
import { replaceSynced, replaceUnsynced } from '../store/durable.ts';
import { consentFile, mailboxFolder } from '../store/handoff-layout.ts';
import { readIfIntact } from '../store/stored-json.ts';
import { OPERATOR } from './format/names.ts';
import type { Party } from './ledger/events.ts';
import { isUnpaired } from './pairs.ts';

const ConsentSchema = v.object({ version: v.literal(1), workspace: v.string(), peers: v.array(v.string()) });
const PresenceSchema = v.object({
  version: v.literal(1),
  pid: v.number(),
  generation: v.string(),
  autoTurn: v.boolean(),
  /** Why a due notice cannot go in now. */
  blocked: v.nullable(v.string()),
});
const PRESENCE_FILE = 'presence.json';

export type Presence = v.InferOutput<typeof PresenceSchema>;
export type Objection = 'unpaired' | 'target_not_launched' | 'not_in_target_peers';

/** Why `receiver` takes no mail from `sender`. It goes by what the receiver's last launch recorded, never its config. */
export function objectionTo(sandyHome: string, sender: string, receiver: Party): Objection | undefined {
  if (isUnpaired(sandyHome, sender, receiver.workspace)) return 'unpaired';
  const consent = readIfIntact(consentFile(sandyHome, receiver.sandbox), ConsentSchema);
  if (consent?.workspace !== receiver.workspace) return 'target_not_launched';
  return sender === OPERATOR || consent.peers.includes(sender) ? undefined : 'not_in_target_peers';
}

export function recordConsent(sandyHome: string, { workspace, sandbox }: Party, peers: string[]): void {
  replaceSynced(consentFile(sandyHome, sandbox), prettyJson({ version: 1, workspace, peers }));
}

/** What a running receiver says of itself. It is for display and for the binding, and grants nothing. */
export function readPresence(sandyHome: string, sandbox: string): Presence | undefined {
  const presence = readIfIntact(join(mailboxFolder(sandyHome, sandbox), PRESENCE_FILE), PresenceSchema);
  return presence && pidExists(presence.pid) ? presence : undefined;
}

export function recordPresence(sandyHome: string, sandbox: string, state: Omit<Presence, 'version' | 'pid'>): void {
  const presence: Presence = { version: 1, pid: process.pid, ...state };
  replaceUnsynced(join(mailboxFolder(sandyHome, sandbox), PRESENCE_FILE), prettyJson(presence));
}

export function clearPresence(sandyHome: string, sandbox: string): void {
  rmSync(join(mailboxFolder(sandyHome, sandbox), PRESENCE_FILE), { force: true });
}

export function pidExists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}
