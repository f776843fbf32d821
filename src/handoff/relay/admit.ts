import { printable, shellWord } from '../../shared/text.ts';
import { commandFor } from '../../store/identity.ts';
import type { Mail, Party } from '../../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from '../context.ts';
import { addressOf, type End, shortNameOf } from '../format/address.ts';
import type { Letter } from '../format/letter.ts';
import { DEFAULT_MAX_HOPS, OPERATOR } from '../format/names.ts';
import { Refusal } from '../format/refusal.ts';
import { Indexes } from '../indexes.ts';
import { dueInMs, readAllMail, readMail } from '../mail.ts';
import { Mailbox } from '../mailbox.ts';
import { askerOf, consentOf, type Objection, objectionTo, partyAt } from '../peers.ts';
import { readPresence } from '../presence.ts';
import { settle } from '../settle.ts';
import { type Checked, spool } from '../spool.ts';
import type { RelaySettings } from './settings.ts';

/** Applies the policy to a checked letter, spools it, and stores it if it is due. A refusal makes no intent. */
export function admit(handoffs: HandoffContext, settings: RelaySettings, id: string, letter: Checked): MailIntent {
  const { sandyHome } = handoffs;
  const question = letter.inReplyTo === null ? undefined : receivedMail(handoffs, settings.self, letter.inReplyTo);
  const { from, to: end } = endsOf(handoffs, settings, letter, question);
  const to = askerOf(sandyHome, end, question?.mail);
  const objection = objectionTo(sandyHome, from, to);
  if (objection) throw objectionRefusal(objection, from, to);
  const consent = consentOf(sandyHome, to);
  if (letter.attachments.length > 0 && consent && consent.maxHops === undefined && readPresence(sandyHome, to.sandbox))
    throw new Refusal(
      'target_not_launched',
      `${printable(addressOf(to))} runs an older sandy, which would drop attachments. The operator must launch it again.`,
    );

  const isAnswer = to.sandbox === OPERATOR;
  const routing = {
    ...{ from, to, hop: (question?.mail.hop ?? 0) + 1 },
    // Another machine applies its own limit when the mail arrives.
    maxHops: Math.min(settings.maxHops, to.host ? Infinity : (consent?.maxHops ?? DEFAULT_MAX_HOPS)),
    delayMs: isAnswer ? 0 : delayFor(handoffs, settings, to),
  };
  return spool(handoffs, id, letter, routing, (mail) => {
    // The operator decides how many messages there are, so one answer to each needs no quota.
    if (isAnswer && !question?.answered) return;
    if (sendsLeft(handoffs, settings) === 0) {
      const message = `The quota of ${settings.quota} sends for this launch is spent.`;
      throw new Refusal('quota_spent', `${message} The operator can launch again or raise SANDY_HANDOFF_QUOTA.`);
    }
    new Indexes(handoffs).addSent(id, mail);
  });
}

/** Records the receiver's receipt. The first one stands, and none starts a turn. */
export function acknowledge(handoffs: HandoffContext, self: Party, id: string, receiptId: string): MailIntent {
  receivedMail(handoffs, self, id);
  return settle(handoffs, id, (intent) =>
    intent.acknowledged ? undefined : { type: 'acknowledged', assurance: 'sandbox_receipt', receiptId },
  ).intent;
}

export function sendsLeft(handoffs: HandoffContext, { self, quota }: RelaySettings): number {
  return Math.max(0, quota - new Indexes(handoffs).countSent(self));
}

/** Only the host writes an inbox. So mail in a task's that is not addressed to it was put there by the operator. */
function receivedMail(handoffs: HandoffContext, { sandbox }: Party, id: string): MailIntent {
  const intent = readMail(handoffs, id);
  const arrived =
    (intent?.stored && intent.mail.to.sandbox === sandbox) || new Mailbox(handoffs.sandyHome, sandbox).holds(id);
  if (intent && arrived && intent.refused?.reason !== 'rejected') return intent;
  throw new Refusal('not_received', 'This sandbox received no handoff with that id. See sandy-handoff list.');
}

function endsOf(
  { sandyHome }: HandoffContext,
  settings: RelaySettings,
  letter: Letter,
  question: MailIntent | undefined,
): Pick<Mail, 'from' | 'to'> {
  const { self } = settings;
  const { from: asker, to: asked } = question?.mail ?? {};
  if (letter.kind === 'handback' && letter.to === null && asker && asked) {
    if (asker.sandbox === OPERATOR) return { from: self, to: { workspace: OPERATOR, sandbox: OPERATOR } };
    // A task that was made from a handoff's patch answers in the receiver's name, and needs the receiver's consent.
    if (asked.via !== undefined || asked.sandbox !== self.sandbox) {
      const objection = objectionTo(sandyHome, asker, asked);
      if (objection) throw objectionRefusal(objection, asker, asked);
      return { from: { ...self, task: asked.task, via: self.task }, to: partyAt(asker) };
    }
  }
  return { from: self, to: addressee(settings, letter, asker && addressOf(asker)) };
}

function addressee({ self, peers }: RelaySettings, letter: Letter, asker: string | undefined): Party {
  const wanted = (letter.to ?? asker ?? '').replace(/(?<=[^/])\/+$/, '');
  const exact = peers.filter((peer) => addressOf(peer) === wanted);
  const byAlias = peers.filter((peer) => peer.aliases.includes(wanted));
  const byName = peers.filter((peer) => shortNameOf(peer) === wanted);
  const [peer, ...others] = [exact, byAlias, byName].find((matches) => matches.length > 0) ?? [];
  const list = (some: End[]): string => some.map((one) => printable(addressOf(one))).join(', ') || 'none';
  if (peer === undefined) {
    const message = `The target is not one of this workspace's peers, which are: ${list(peers)}.`;
    throw new Refusal('not_in_sender_peers', `${message} The operator adds one with ${commandFor(self)} --pair DIR.`);
  }
  if (others.length > 0) {
    throw new Refusal('ambiguous_target', `That name fits several peers. Give one of: ${list([peer, ...others])}.`);
  }
  if (letter.kind === 'handback' && addressOf(peer) !== asker) {
    throw new Refusal('bad_front_matter', 'Bad front matter: a handback goes to the workspace that asked. Drop "to".');
  }
  const { aliases: _aliases, ...party } = peer;
  return party;
}

function objectionRefusal(objection: Objection, sender: End, target: End): Refusal {
  const name = printable(addressOf(target));
  const [{ workspace, task }, other] = sender.host ? [target, sender] : [sender, target];
  const words = ['--pair', addressOf(other), '--workspace', workspace, ...(task ? ['--task', task] : [])];
  const pair = `sandy ${printable(words.map(shellWord).join(' '))}`;
  const messages: Record<Objection, string> = {
    unpaired: `The operator unpaired this workspace from ${printable(addressOf(other))}. Only this undoes that: ${pair}`,
    target_not_launched: `${name} has not been launched with handoff on. The operator must pair it and launch it once.`,
    not_in_target_peers: `This workspace is not among the peers of ${name}. The operator must launch it again after: ${pair}`,
  };
  return new Refusal(objection, messages[objection]);
}

function delayFor(handoffs: HandoffContext, { self, intervalMs }: RelaySettings, peer: Party): number {
  if (intervalMs === 0) return 0;
  const last = new Indexes(handoffs).sentBy(self.sandbox).findLast(({ to }) => to === peer.sandbox);
  const [previous] = readAllMail(handoffs, last === undefined ? [] : [last.id]);
  if (previous === undefined) return 0;
  const now = handoffs.clock();
  // Mail that was cancelled before it was due does not delay the next.
  const previousDueIn = previous.refused ? Math.min(0, dueInMs(previous, now)) : dueInMs(previous, now);
  return Math.max(0, previousDueIn + intervalMs);
}
