import { join } from 'node:path';
import { clearScratch } from '../../store/durable.ts';
import { ledgerFolder, stagingIn } from '../../store/handoff-layout.ts';
import type { HandoffContext } from '../context.ts';
import { addressOf, shortNameOf } from '../format/address.ts';
import { type PeerStatus, VIEWS } from '../format/mailbox.ts';
import { ensureIndexes, Indexes } from '../indexes.ts';
import { readAllMail } from '../mail.ts';
import { Mailbox } from '../mailbox.ts';
import { objectionTo, recordConsent } from '../peers.ts';
import { clearPresence, readPresence } from '../presence.ts';
import { recover, reporting, settle } from '../settle.ts';
import { sendsLeft } from './admit.ts';
import { DeferredMail } from './deferred.ts';
import type { FolderJob } from './folder-job.ts';
import { startFolderJob } from './folder-job.ts';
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

/** Records this launch's peers, then carries its mail in both directions until it is stopped. */
export function startRelay(
  handoffs: HandoffContext,
  settings: RelaySettings,
  receiver: Receiver,
  fileEvents = true,
): Relay {
  const { sandyHome, report } = handoffs;
  const { self } = settings;
  const mailbox = new Mailbox(sandyHome, self.sandbox);
  mailbox.create();
  recordConsent(sandyHome, self, settings);
  for (const folder of [mailbox.folder, ledgerFolder(sandyHome)]) clearScratch(stagingIn(folder));
  restoreWaiting(handoffs, mailbox, self.sandbox);

  const deferred = new DeferredMail(handoffs);
  const outbox = new Outbox(handoffs, settings, (intent) => deferred.expect(intent));
  const notifier = new Notifier(handoffs, settings, receiver);
  const carry = (): number | undefined => {
    ensureIndexes(handoffs);
    recover(handoffs);
    const outboxMs = reporting(handoffs, () => outbox.collect()) ?? OUTBOX_SWEEP_MS;
    const deferredMs = deferred.storeDue();
    publishTargets(handoffs, settings, mailbox);
    return Math.min(outboxMs, deferredMs);
  };
  const watched = (folder: string): string | undefined => (fileEvents ? folder : undefined);
  let sending: FolderJob | undefined;
  let receiving: FolderJob;
  try {
    carry();
    notifier.announceAtLaunch();
    sending = startFolderJob({ watched: watched(outbox.folder), sweepMs: () => OUTBOX_SWEEP_MS, pass: carry, report });
    // Whoever changes a handoff of this sandbox rewrites its status file in this directory.
    const views = watched(join(mailbox.folder, VIEWS));
    // A pass lists all that waits. Where events bring each change, more mail makes for fewer sweeps.
    const sweepMs = (hasEvents: boolean): number => NOTICE_SWEEP_MS * (1 + (hasEvents ? notifier.count / 100 : 0));
    receiving = startFolderJob({ watched: views, sweepMs, pass: () => notifier.pass(), report });
  } catch (error) {
    // The process may live on, and its sandbox would then pass for running.
    void sending?.stop();
    clearPresence(sandyHome, self.sandbox);
    throw error;
  }

  return {
    nudge: () => receiving.ask(),
    async stop() {
      notifier.close();
      await sending.stop();
      try {
        outbox.drain();
        deferred.storeDue();
      } finally {
        await receiving.stop();
        clearPresence(sandyHome, self.sandbox);
      }
    },
  };
}

function restoreWaiting(handoffs: HandoffContext, mailbox: Mailbox, sandbox: string): void {
  const missing = new Indexes(handoffs).waiting(sandbox).filter((id) => !mailbox.holds(id));
  for (const { id } of readAllMail(handoffs, missing)) reporting(handoffs, () => settle(handoffs, id));
}

function publishTargets(handoffs: HandoffContext, settings: RelaySettings, mailbox: Mailbox): void {
  const { self } = settings;
  const targets = settings.peers.map((peer): PeerStatus => {
    const running = readPresence(handoffs.sandyHome, peer.sandbox) !== undefined;
    const state =
      objectionTo(handoffs.sandyHome, self, peer) ?? (peer.host ? 'remote' : running ? 'running' : 'stopped');
    return { workspace: addressOf(peer), name: shortNameOf(peer), state };
  });
  mailbox.writeTargets({ version: 1, workspace: addressOf(self), sends_left: sendsLeft(handoffs, settings), targets });
}
