// The live sandboxes that `sandy-peer` cannot send to, each with the cause.
import { publishedIn } from '../../store/durable.ts';
import { lockDir, sandboxDir, sandboxesDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import { recordedTask, recordedWorkspace } from '../../store/sandbox-records.ts';
import { addressOf } from '../format/address.ts';
import { consentOf } from '../peers.ts';
import { readPresence } from '../presence.ts';

export interface Unreachable {
  agent: 'sandy';
  /** As for `--to`. */
  name: string;
  reason: keyof typeof DETAILS;
  detail: string;
}

const DETAILS = {
  handoff_off: 'It was launched with handoff off. Give it a peer with sandy --pair, and launch it again.',
  relay_stopped: 'It is still starting, or runs under the bash sandy. Mail to it is stored, and gets no notice yet.',
  unsupervised: 'Its supervisor has died. Mail to it is stored, and gets its notice after sandy --attach there.',
};

export function unreachableSandboxes(home: string): Unreachable[] {
  return publishedIn(sandboxesDir(home)).flatMap((sandbox) => {
    const holder = lockHolder(lockDir(home, sandbox));
    const workspace = holder && recordedWorkspace(sandboxDir(home, sandbox));
    if (!holder || !workspace || readPresence(home, sandbox)) return [];
    const party = { workspace, sandbox, task: recordedTask(sandboxDir(home, sandbox)) };
    const isOn = consentOf(home, party) !== undefined;
    if (!holder.alive && !isOn) return [];
    const reason = !isOn ? 'handoff_off' : holder.alive ? 'relay_stopped' : 'unsupervised';
    return { agent: 'sandy', name: `sandy:${addressOf(party)}`, reason, detail: DETAILS[reason] };
  });
}
