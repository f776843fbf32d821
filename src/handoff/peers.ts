import { prettyJson } from '../shared/json.ts';
import { replaceSynced } from '../store/durable.ts';
import { peersFile } from '../store/handoff-layout.ts';
import { PeersSchema } from '../store/schemas/handoff.ts';
import type { Party } from '../store/schemas/ledger.ts';
import { readIfIntact } from '../store/stored-json.ts';
import { OPERATOR } from './format/names.ts';
import { isUnpaired } from './pairs.ts';

export type Objection = 'unpaired' | 'target_not_launched' | 'not_in_target_peers';

/** Why `receiver` takes no mail from `sender`. It goes by what the receiver's last launch recorded, never its config. */
export function objectionTo(sandyHome: string, sender: string, receiver: Party): Objection | undefined {
  if (isUnpaired(sandyHome, sender, receiver.workspace)) return 'unpaired';
  const accepted = readIfIntact(peersFile(sandyHome, receiver.sandbox), PeersSchema);
  if (accepted?.workspace !== receiver.workspace) return 'target_not_launched';
  return sender === OPERATOR || accepted.peers.includes(sender) ? undefined : 'not_in_target_peers';
}

export function recordPeers(sandyHome: string, { workspace, sandbox }: Party, peers: string[]): void {
  replaceSynced(peersFile(sandyHome, sandbox), prettyJson({ version: 1, workspace, peers }));
}
