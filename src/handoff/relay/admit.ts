import { basename } from 'node:path';
import { sha256 } from '../../shared/hash.ts';
import { printable, shellWord } from '../../shared/text.ts';
import type { Mail } from '../../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from '../context.ts';
import { formatLetter, type Letter } from '../format/letter.ts';
import { Refusal } from '../format/refusal.ts';
import { Indexes } from '../indexes.ts';
import { dueInMs, isExpired, readAllMail, readMail } from '../mail.ts';
import { Mailbox } from '../mailbox.ts';
import { type Objection, objectionTo } from '../peers.ts';
import { readPresence } from '../presence.ts';
import { advance, settle, whileUnsettled } from '../settle.ts';
import type { Peer, RelaySettings } from './settings.ts';

/** Applies the policy to a checked letter, spools it, and stores it if it is due. A refusal makes no intent. */
export function admit(handoffs: HandoffContext, settings: RelaySettings, id: string, letter: Letter): MailIntent {
  const { self } = settings;
  const indexes = new Indexes(handoffs);
  const question = letter.inReplyTo === null ? undefined : receivedMail(handoffs, self.sandbox, letter.inReplyTo);
  const peer = addressee(settings, letter, question);
  const objection = objectionTo(handoffs.sandyHome, self.workspace, peer);
  if (objection) throw objectionRefusal(objection, self.workspace, peer.workspace);
  if (isExpired(letter.expiresAt, handoffs.clock())) {
    throw new Refusal('expired', 'It has already expired. Give a later expiry, or none.');
  }

  const digest = sha256(
    JSON.stringify([self.workspace, peer.workspace, letter.kind, letter.topic, letter.inReplyTo, letter.body]),
  );
  refuseDuplicate(handoffs, indexes.lastWithDigest(digest));
  if (sendsLeft(handoffs, settings) === 0) {
    const message = `The quota of ${settings.quota} sends for this launch is spent.`;
    throw new Refusal('quota_spent', `${message} The operator can launch again or raise SANDY_HANDOFF_QUOTA.`);
  }

  const hop = (question?.mail.hop ?? 0) + 1;
  const body = Buffer.from(formatLetter({ ...letter, to: peer.workspace }, { from: self.workspace, hop }));
  const { kind, topic, inReplyTo, action, expiresAt } = letter;
  const to = { workspace: peer.workspace, sandbox: peer.sandbox };
  const delayMs = delayFor(handoffs, settings, peer);
  const mail: Mail = {
    kind,
    topic,
    from: self,
    to,
    hop,
    inReplyTo,
    action,
    expiresAt,
    bytes: body.length,
    digest,
    delayMs,
  };
  const generation = readPresence(handoffs.sandyHome, peer.sandbox)?.generation ?? null;
  const binding = { route: 'sandbox', target: peer.workspace, generation, bodySha256: sha256(body) };

  return whileUnsettled(handoffs, id, () => {
    indexes.addSent(id, mail);
    handoffs.ledger.prepare(id, { binding, mail }, body);
    return advance(handoffs, id, () => undefined).intent;
  });
}

/** Records the receiver's receipt. The first one stands, and none starts a turn. */
export function acknowledge(handoffs: HandoffContext, sandbox: string, id: string, receiptId: string): MailIntent {
  receivedMail(handoffs, sandbox, id);
  return settle(handoffs, id, (intent) =>
    intent.acknowledged ? undefined : { type: 'acknowledged', assurance: 'sandbox_receipt', receiptId },
  ).intent;
}

export function sendsLeft(handoffs: HandoffContext, { self, quota }: RelaySettings): number {
  const sent = new Indexes(handoffs).sentBy(self.sandbox).filter(({ launch }) => launch === self.launch);
  return Math.max(0, quota - sent.length);
}

function receivedMail(handoffs: HandoffContext, sandbox: string, id: string): MailIntent {
  const intent = readMail(handoffs, id);
  const arrived = intent?.stored !== undefined || new Mailbox(handoffs.sandyHome, sandbox).holds(id);
  if (intent?.mail.to.sandbox === sandbox && arrived && intent.refused?.reason !== 'rejected') return intent;
  throw new Refusal('not_received', 'This sandbox received no handoff with that id. See sandy-handoff list.');
}

function addressee({ peers }: RelaySettings, letter: Letter, question: MailIntent | undefined): Peer {
  const asker = question?.mail.from.workspace;
  const wanted = (letter.to ?? asker ?? '').replace(/(?<=[^/])\/+$/, '');
  const byPath = peers.filter((peer) => peer.workspace === wanted || peer.aliases.includes(wanted));
  const exact = byPath.filter((peer) => peer.workspace === wanted);
  const byName = peers.filter((peer) => basename(peer.workspace) === wanted);
  const [peer, ...others] = [exact, byPath, byName].find((matches) => matches.length > 0) ?? [];
  const list = (some: Peer[]): string => some.map(({ workspace }) => printable(workspace)).join(', ');
  if (peer === undefined) {
    const message = `The target is not one of this workspace's peers, which are: ${list(peers)}.`;
    throw new Refusal('not_in_sender_peers', `${message} The operator adds one with sandy --pair DIR.`);
  }
  if (others.length > 0) {
    throw new Refusal('ambiguous_target', `That name fits several peers. Give one of: ${list([peer, ...others])}.`);
  }
  if (letter.kind === 'handback' && peer.workspace !== asker) {
    throw new Refusal('bad_front_matter', 'Bad front matter: a handback goes to the workspace that asked. Drop "to".');
  }
  return peer;
}

function objectionRefusal(objection: Objection, sender: string, target: string): Refusal {
  const [name, path] = [printable(target), printable(shellWord(target))];
  const pair = `sandy --pair ${path} --workspace ${printable(shellWord(sender))}`;
  const messages: Record<Objection, string> = {
    unpaired: `The operator unpaired this workspace from ${name}. Only this undoes that: ${pair}`,
    target_not_launched: `${name} has not been launched with handoff on. The operator must pair it and launch it once.`,
    not_in_target_peers: `This workspace is not among the peers of ${name}. The operator must launch it again after: ${pair}`,
  };
  return new Refusal(objection, messages[objection]);
}

function refuseDuplicate(handoffs: HandoffContext, earlierId: string | undefined): void {
  const [earlier] = readAllMail(handoffs, earlierId === undefined ? [] : [earlierId]);
  // Mail that lapsed through nobody's decision on it may be sent again.
  if (earlier === undefined || (earlier.refused && earlier.refused.reason !== 'rejected')) return;
  throw new Refusal('duplicate', `The same text already went to this peer. See sandy-handoff status ${earlier.id}.`);
}

function delayFor(handoffs: HandoffContext, { self, intervalMs }: RelaySettings, peer: Peer): number {
  const last = new Indexes(handoffs).sentBy(self.sandbox).findLast(({ to }) => to === peer.sandbox);
  const [previous] = readAllMail(handoffs, last === undefined ? [] : [last.id]);
  if (previous === undefined || intervalMs === 0) return 0;
  const now = handoffs.clock();
  // Mail that was cancelled before it was due does not delay the next.
  const previousDueIn = previous.refused ? Math.min(0, dueInMs(previous, now)) : dueInMs(previous, now);
  return Math.max(0, previousDueIn + intervalMs);
}
