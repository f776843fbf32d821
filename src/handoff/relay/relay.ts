import { basename, join } from 'node:path';
import { clearScratch } from '../../store/durable.ts';
import { ledgerFolder } from '../../store/handoff-layout.ts';
import { clearPresence, objectionTo, readPresence, recordConsent } from '../consent.ts';
import type { HandoffContext } from '../context.ts';
import { type Target, VIEWS } from '../format/mailbox.ts';
import { ensureIndexes, Indexes } from '../indexes.ts';
import { dueInMs, isSpooled, readAllMail } from '../mail.ts';
import { Mailbox } from '../mailbox.ts';
import { recover, reporting, settle, settleDue } from '../settle.ts';
import { sendsLeft } from './admit.ts';
import { Loop } from './loop.ts';
import { Notifier, type Receiver } from './notifier.ts';
import { Outbox } from './outbox.ts';
import type { RelaySettings } from './settings.ts';

export interface Relay {
  /** Looks for approved mail now. */
  nudge(): void;
  /** Call once the sandbox has stopped: it relays what is still in the outbox. */
  stop(): Promise<void>;
}

const OUTBOX_SWEEP_MS = 1000;
const NOTICE_SWEEP_MS = 5000;

/** Records this launch's consent, then carries its mail in both directions until it is stopped. */
export function startRelay(
  office: HandoffContext,
  settings: RelaySettings,
  receiver: Receiver,
  fileEvents = true,
): Relay {
  const { sandyHome, report } = office;
  const { self } = settings;
  const mailbox = new Mailbox(sandyHome, self.sandbox);
  mailbox.create();
  const peers = settings.peers.map(({ workspace }) => workspace);
  recordConsent(sandyHome, self, peers);
  for (const folder of [mailbox.folder, ledgerFolder(sandyHome)]) clearScratch(join(folder, 'staging'));
  restoreWaiting(office, mailbox, self.sandbox);

  const outbox = new Outbox(office, settings);
  const notifier = new Notifier(office, settings, receiver);
  const carry = (): number | undefined => {
    ensureIndexes(office);
    recover(office);
    const outboxMs = reporting(office, () => outbox.collect()) ?? OUTBOX_SWEEP_MS;
    const deferredMs = storeDue(office, self.sandbox);
    publishTargets(office, settings, mailbox);
    return Math.min(outboxMs, deferredMs);
  };
  carry();
  notifier.announceAtLaunch();

  const watched = (folder: string): string | undefined => (fileEvents ? folder : undefined);
  const sending = new Loop({ watched: watched(outbox.folder), sweepMs: OUTBOX_SWEEP_MS, pass: carry, report });
  // Whoever changes a handoff of this sandbox rewrites its view.
  const views = watched(join(mailbox.folder, VIEWS));
  const receiving = new Loop({ watched: views, sweepMs: NOTICE_SWEEP_MS, pass: () => notifier.pass(), report });

  return {
    nudge: () => receiving.wake(),
    async stop() {
      notifier.close();
      await sending.stop();
      try {
        outbox.drain();
        storeDue(office, self.sandbox);
      } finally {
        await receiving.stop();
        clearPresence(sandyHome, self.sandbox);
      }
    },
  };
}

/** Stores deferred mail from or to this sandbox, and returns the time until the next piece is due. */
function storeDue(office: HandoffContext, sandbox: string): number {
  const deferred = readAllMail(office, new Indexes(office).deferred());
  const ours = deferred.filter(({ mail }) => mail.from.sandbox === sandbox || mail.to.sandbox === sandbox);
  const left = settleDue(office, ours).filter(isSpooled);
  return Math.min(...left.map((intent) => dueInMs(intent, office.clock())).filter((ms) => ms > 0));
}

function restoreWaiting(office: HandoffContext, mailbox: Mailbox, sandbox: string): void {
  const missing = new Indexes(office).waiting(sandbox).filter((id) => !mailbox.holds(id));
  for (const { id } of readAllMail(office, missing)) reporting(office, () => settle(office, id));
}

function publishTargets(office: HandoffContext, settings: RelaySettings, mailbox: Mailbox): void {
  const { workspace } = settings.self;
  const targets = settings.peers.map((peer): Target => {
    const running = readPresence(office.sandyHome, peer.sandbox) !== undefined;
    const state = objectionTo(office.sandyHome, workspace, peer) ?? (running ? 'running' : 'stopped');
    return { workspace: peer.workspace, name: basename(peer.workspace), state };
  });
  mailbox.writeTargets({ version: 1, workspace, sends_left: sendsLeft(office, settings), targets });
}
