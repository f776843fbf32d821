// The operator's explicit changes to the whole ledger. Each can be cut off and run again.

import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { PeerError } from '../../../agents/delivery/failure.ts';
import { errorMessage } from '../../../shared/errors.ts';
import { makeFolders } from '../../../store/durable.ts';
import { handoffFolder, ledgerFolder } from '../../../store/handoff-layout.ts';
import { type HandoffContext, type MailIntent, openHandoffs } from '../../context.ts';
import { OPERATOR } from '../../format/names.ts';
import { elapsedMs, systemClock } from '../../ledger/clock.ts';
import type { Intent } from '../../ledger/intent.ts';
import { Ledger } from '../../ledger/ledger.ts';
import { isSpooled, isWaiting, readMail } from '../../mail.ts';
import { settle } from '../../settle.ts';
import type { Call, Outcome } from '../call.ts';
import { DETAIL_LIFE_MS, resultOf } from '../history.ts';
import { Journal } from '../journal.ts';

/** A sandbox may still answer mail this young. */
const RECENT_MAIL_MS = 24 * 60 * 60 * 1000;

export function init({ context: { home } }: Call): Outcome {
  if (Journal.exists(home) || !Ledger.create(ledgerFolder(home), systemClock())) {
    throw new PeerError(
      'handoff_already_initialized',
      `There is already a ledger in ${ledgerFolder(home)}.`,
      'Use it as it is.',
    );
  }
  const { epoch } = new Journal(home).ledger;
  return { json: { ledgerEpoch: epoch }, text: `Started the ledger ${epoch}.` };
}

/** A backup cannot know what was sent after it was made, so nothing in it may be sent. */
export function quarantine(call: Call): Outcome {
  const journal = new Journal(call.context.home);
  const office = officeOf(call);
  const count = forEach(call, journal, ({ id, quarantined }) => {
    journal.change(id, (intent) => (intent.quarantined ? undefined : { type: 'quarantined' }));
    if (readMail(office, id)) settle(office, id);
    return !quarantined;
  });
  return {
    json: { quarantined: count },
    text: `Quarantined ${count} intents. None of them will be sent or acknowledged.`,
  };
}

export function compact(call: Call): Outcome {
  const journal = new Journal(call.context.home);
  const count = forEach(call, journal, (intent) => {
    if (elapsedMs(intent.preparedAt, journal.clock()) < DETAIL_LIFE_MS || isUnderWay(journal, intent)) return false;
    journal.change(intent.id, ({ compacted }) => (compacted ? undefined : { type: 'compacted' }));
    journal.ledger.dropBody(intent.id);
    return !intent.compacted;
  });
  return { json: { compacted: count }, text: `Compacted ${count} intents. Each keeps its binding and its fence.` };
}

/** Makes room, and deletes nothing. A ledger that cannot be opened moves aside whole, and a new one starts. */
export function archive(call: Call): Outcome {
  const { home } = call.context;
  const folder = join(handoffFolder(home), 'archive', new Date().toISOString().replaceAll(':', ''));
  let journal: Journal;
  try {
    journal = new Journal(home);
  } catch (error) {
    if (!Journal.exists(home) || !(error instanceof PeerError)) throw error;
    makeFolders(folder);
    renameSync(ledgerFolder(home), join(folder, 'ledger'));
    const { json, text } = init(call);
    return {
      json: { ...json, archive: folder },
      text: `Moved the damaged ledger to ${folder}. ${text} Restart each sandbox that has handoff on.`,
    };
  }
  const count = forEach(call, journal, (intent) => {
    const isRecentMail =
      intent.mail &&
      intent.mail.from.sandbox !== OPERATOR &&
      elapsedMs(intent.preparedAt, journal.clock()) < RECENT_MAIL_MS;
    if (isRecentMail || isUnderWay(journal, intent)) return false;
    journal.ledger.moveOut(intent.id, folder);
    return true;
  });
  return {
    json: { archived: count, archive: folder },
    text: `Moved ${count} intents to ${folder}. Their ids can never be sent.`,
  };
}

function isUnderWay(journal: Journal, intent: Intent): boolean {
  const isSent = intent.mail && (intent.mail.from.sandbox !== OPERATOR || intent.released);
  const mailWaits = isSent && (isSpooled(intent as MailIntent) || isWaiting(intent as MailIntent));
  return (
    Boolean(mailWaits) || intent.waits.some((wait) => resultOf(intent, wait, journal.clock()).status === 'pending')
  );
}

/** Counts the intents for which `action` is true. A damaged one is named and left as it is. */
function forEach({ context }: Call, journal: Journal, action: (intent: Intent) => boolean): number {
  return journal.ledger.ids().filter((id) => {
    try {
      return action(journal.read(id));
    } catch (error) {
      if (!(error instanceof PeerError)) throw error;
      return context.log.warn(error.message);
    }
  }).length;
}

function officeOf({ context: { home, log } }: Call): HandoffContext {
  return openHandoffs({
    sandyHome: home,
    actor: OPERATOR,
    report: (error) => log.warn(errorMessage(error)),
  }) as HandoffContext;
}
