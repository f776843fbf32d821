// The operator's explicit changes to the whole ledger. Each can be cut off and run again.

import { renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { PeerError } from '../../agents/delivery/failure.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import { makeFolders } from '../../store/durable.ts';
import { archiveFolder, ledgerFolder } from '../../store/handoff-layout.ts';
import { type HandoffContext, type MailIntent, openHandoffs } from '../context.ts';
import { OPERATOR } from '../format/names.ts';
import { elapsedMs, systemClock } from '../ledger/clock.ts';
import type { Intent } from '../ledger/intent.ts';
import { LedgerStore } from '../ledger/store.ts';
import { isSpooled, isWaiting, readMail } from '../mail.ts';
import { isOwed } from '../remote/receipt.ts';
import { settle } from '../settle.ts';
import { DETAIL_LIFE_MS, resultOf } from './history.ts';
import { SenderLedger } from './sender-ledger.ts';

/** A sandbox may still answer mail this young. */
const RECENT_MAIL_MS = 24 * 60 * 60 * 1000;

export function startLedger({ home }: Context): { ledgerEpoch: string } {
  if (SenderLedger.exists(home) || !LedgerStore.create(ledgerFolder(home), systemClock())) {
    throw new PeerError(
      'handoff_already_initialized',
      `There is already a ledger in ${ledgerFolder(home)}.`,
      'Use it as it is.',
    );
  }
  return { ledgerEpoch: new SenderLedger(home).store.epoch };
}

/** Starts a ledger unless there is one, and gives its epoch. */
export function ensureLedger(home: string): string {
  if (!SenderLedger.exists(home)) LedgerStore.create(ledgerFolder(home), systemClock());
  return new SenderLedger(home).store.epoch;
}

/** A backup cannot know what was sent after it was made, so nothing in it may be sent. */
export function quarantine(context: Context): { quarantined: number } {
  const ledger = new SenderLedger(context.home);
  const handoffs = handoffsOf(context);
  const count = forEach(context, ledger, ({ id, quarantined }) => {
    ledger.change(id, (intent) => (intent.quarantined ? undefined : { type: 'quarantined' }));
    if (readMail(handoffs, id)) settle(handoffs, id);
    return !quarantined;
  });
  return { quarantined: count };
}

export function compact(context: Context): { compacted: number } {
  const ledger = new SenderLedger(context.home);
  const count = forEach(context, ledger, (intent) => {
    if (elapsedMs(intent.preparedAt, ledger.clock()) < DETAIL_LIFE_MS || isUnderWay(ledger, intent)) return false;
    ledger.change(intent.id, ({ compacted }) => (compacted ? undefined : { type: 'compacted' }));
    ledger.store.dropBody(intent.id);
    return !intent.compacted;
  });
  return { compacted: count };
}

/** Makes room, and deletes nothing. A ledger that cannot be opened moves aside whole, and a new one starts. */
export function archive(
  context: Context,
): { archived: number; archive: string } | { ledgerEpoch: string; archive: string } {
  const { home } = context;
  const folder = archiveFolder(home, new Date());
  let ledger: SenderLedger;
  try {
    ledger = new SenderLedger(home);
  } catch (error) {
    if (!SenderLedger.exists(home) || !(error instanceof PeerError)) throw error;
    makeFolders(folder);
    renameSync(ledgerFolder(home), join(folder, basename(ledgerFolder(home))));
    return { ...startLedger(context), archive: folder };
  }
  const count = forEach(context, ledger, (intent) => {
    const isRecentMail =
      intent.mail &&
      intent.mail.from.sandbox !== OPERATOR &&
      elapsedMs(intent.preparedAt, ledger.clock()) < RECENT_MAIL_MS;
    if (isRecentMail || isUnderWay(ledger, intent)) return false;
    ledger.store.moveOut(intent.id, folder);
    return true;
  });
  return { archived: count, archive: folder };
}

function isUnderWay(ledger: SenderLedger, intent: Intent): boolean {
  const isSent = intent.mail && (intent.mail.from.sandbox !== OPERATOR || intent.released);
  const mailWaits = isSent && [isSpooled, isWaiting, isOwed].some((holds) => holds(intent as MailIntent));
  return Boolean(mailWaits) || intent.waits.some((wait) => resultOf(intent, wait, ledger.clock()).status === 'pending');
}

/** Counts the intents for which `action` is true. A damaged one is named and left as it is. */
function forEach(context: Context, ledger: SenderLedger, action: (intent: Intent) => boolean): number {
  return ledger.store.ids().filter((id) => {
    try {
      return action(ledger.read(id));
    } catch (error) {
      if (!(error instanceof PeerError)) throw error;
      return context.log.warn(error.message);
    }
  }).length;
}

function handoffsOf({ home, log }: Context): HandoffContext {
  return openHandoffs({
    sandyHome: home,
    actor: OPERATOR,
    report: (error) => log.warn(errorMessage(error)),
  }) as HandoffContext;
}
