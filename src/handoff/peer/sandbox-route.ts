// A sandbox's inbox. The operator's message is mail like any other, approved from the start.

import { noSuchTarget, tooLarge } from '../../agents/delivery/failure.ts';
import { type DeliveryRoute, isSameRecipient, type Recipient, STALE } from '../../agents/delivery/types.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { FULL_VERSION } from '../../shared/release.ts';
import { publishedIn } from '../../store/durable.ts';
import { peersFile } from '../../store/handoff-layout.ts';
import { sandboxesDir } from '../../store/layout.ts';
import { PeersSchema } from '../../store/schemas/handoff.ts';
import type { Mail } from '../../store/schemas/ledger.ts';
import { readIfIntact } from '../../store/stored-json.ts';
import { type HandoffContext, openHandoffs } from '../context.ts';
import { addressOf, parseAddress } from '../format/address.ts';
import { formatLetter } from '../format/letter.ts';
import { MAX_LETTER_BYTES, OPERATOR } from '../format/names.ts';
import type { Intent } from '../ledger/intent.ts';
import { locateEnd } from '../locate.ts';
import { consentOf, partyAt } from '../peers.ts';
import { readPresence } from '../presence.ts';
import { advance, whileUnsettled } from '../settle.ts';
import { SenderLedger } from './sender-ledger.ts';
import { requireUnspent } from './steps.ts';

const HEADING = { kind: 'handoff', topic: 'message', inReplyTo: null, action: null, expiresAt: null } as const;

export const sandboxRoute: DeliveryRoute = {
  name: 'sandbox',
  prefix: 'sandy:',

  async list({ home }, { all }) {
    return publishedIn(sandboxesDir(home)).flatMap((name) => {
      const consent = readIfIntact(peersFile(home, name), PeersSchema);
      const generation = readPresence(home, name)?.generation;
      if (!consent || !(generation || all)) return [];
      return {
        agent: 'sandy',
        name: `sandy:${addressOf(consent)}`,
        cwd: consent.workspace,
        alive: generation !== undefined,
        targetGeneration: generation ?? null,
      };
    });
  },

  async resolve(context, { to }) {
    const { home } = context;
    const party = partyAt(locateEnd(context, to.slice(this.prefix.length)));
    const { workspace, task, host } = party;
    if (host) throw noSuchTarget(`${to} is on another machine.`, `Write --host ${host} --to sandy:PATH`);
    if (!consentOf(home, party)) {
      throw noSuchTarget(
        `${addressOf(party)} has no sandbox whose last launch had handoff on.`,
        'Give it a peer with sandy --pair or SANDY_HANDOFF_PEERS, and launch it.',
      );
    }
    const generation = readPresence(home, party.sandbox)?.generation ?? null;
    return {
      route: 'sandbox',
      id: addressOf(party),
      generation,
      shown: { target: { agent: 'sandy', workspace, task, running: generation !== null } },
    };
  },

  compose({ body }) {
    if (Buffer.byteLength(body) > MAX_LETTER_BYTES) throw tooLarge('256 KiB');
    return body;
  },

  /** For a sender on another machine, whose own ledger has fenced this id. Here it is prepared and released at once. */
  async deliver(context, address, target, { id = '', body }, deadline) {
    if (!isSameRecipient(await this.resolve(context, address, deadline), target)) return STALE;
    const ledger = new SenderLedger(context.home);
    prepareMail(ledger, id, target, address.to, body);
    return { outcome: releaseMail(context, ledger, id).stored ? 'submitted' : 'refused' };
  },
};

/** The stored letter. Its hash binds both the body and the target. */
export function letterFor({ id: to }: Pick<Recipient, 'id'>, body: string): Buffer {
  return Buffer.from(formatLetter({ ...HEADING, to, body }, { from: OPERATOR, hop: 1 }));
}

export function prepareMail(
  ledger: SenderLedger,
  id: string,
  target: Recipient,
  address: string,
  body: string,
): Intent {
  const letter = letterFor(target, body);
  const mail: Mail = {
    ...HEADING,
    from: { workspace: OPERATOR, sandbox: OPERATOR, launch: '', sessionNonce: '', sandyVersion: FULL_VERSION },
    to: partyAt(parseAddress(target.id)),
    ...{ hop: 1, bytes: letter.length, digest: sha256(id), delayMs: 0 },
  };
  const binding = {
    route: 'sandbox',
    target: target.id,
    generation: target.generation,
    bodySha256: sha256(letter),
    address,
    shown: target.shown.target,
  };
  return ledger.prepare(id, { binding, mail }, letter);
}

/** Moves prepared mail into the inbox. If this process dies half way, any supervisor completes it. */
export function releaseMail({ log }: Context, ledger: SenderLedger, id: string): Intent {
  const report = (error: unknown): void => log.warn(errorMessage(error));
  const handoffs = openHandoffs({
    sandyHome: ledger.home,
    actor: OPERATOR,
    report,
    clock: ledger.clock,
  }) as HandoffContext;
  return whileUnsettled(handoffs, id, () => {
    ledger.change(id, (intent) => {
      requireUnspent(ledger, intent);
      return { type: 'released' };
    });
    return advance(handoffs, id, () => undefined).intent;
  });
}
