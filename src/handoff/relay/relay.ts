import { basename, join } from 'node:path';
import { clearScratch } from '../../store/durable.ts';
import { ledgerFolder, stagingIn } from '../../store/handoff-layout.ts';
import type { HandoffContext } from '../context.ts';
import { type PeerStatus, VIEWS } from '../format/mailbox.ts';
import { ensureIndexes, Indexes } from '../indexes.ts';
import { dueInMs, isSpooled, readAllMail } from '../mail.ts';
import { Mailbox } from '../mailbox.ts';
import { objectionTo, recordPeers } from '../peers.ts';
import { clearPresence, readPresence } from '../presence.ts';
import { recover, reporting, settle, settleDue } from '../settle.ts';
import { sendsLeft } from './admit.ts';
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
  const peers = settings.peers.map(({ workspace }) => workspace);
  recordPeers(sandyHome, self, peers);
  for (const folder of [mailbox.folder, ledgerFolder(sandyHome)]) clearScratch(stagingIn(folder));
  restoreWaiting(handoffs, mailbox, self.sandbox);

  const outbox = new Outbox(handoffs, settings);
  const notifier = new Notifier(handoffs, settings, receiver);
  const carry = (): number | undefined => {
    ensureIndexes(handoffs);
    recover(handoffs);
    const outboxMs = reporting(handoffs, () => outbox.collect()) ?? OUTBOX_SWEEP_MS;
    const deferredMs = storeDue(handoffs, self.sandbox);
    publishTargets(handoffs, settings, mailbox);
    return Math.min(outboxMs, deferredMs);
  };
  const watched = (folder: string): string | undefined => (fileEvents ? folder : undefined);
  let sending: FolderJob | undefined;
  let receiving: FolderJob;
  try {
    carry();
    notifier.announceAtLaunch();
    sending = startFolderJob({ watched: watched(outbox.folder), sweepMs: OUTBOX_SWEEP_MS, pass: carry, report });
    // Whoever changes a handoff of this sandbox rewrites its status file in this directory.
    const views = watched(join(mailbox.folder, VIEWS));
    receiving = startFolderJob({ watched: views, sweepMs: NOTICE_SWEEP_MS, pass: () => notifier.pass(), report });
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
        storeDue(handoffs, self.sandbox);
      } finally {
        await receiving.stop();
        clearPresence(sandyHome, self.sandbox);
      }
    },
  };
}

/** Stores deferred mail from or to this sandbox, and returns the time until the next piece is due. */
function storeDue(handoffs: HandoffContext, sandbox: string): number {
  const deferred = readAllMail(handoffs, new Indexes(handoffs).deferred());
  const ours = deferred.filter(({ mail }) => mail.from.sandbox === sandbox || mail.to.sandbox === sandbox);
  const left = settleDue(handoffs, ours).filter(isSpooled);
  return Math.min(...left.map((intent) => dueInMs(intent, handoffs.clock())).filter((ms) => ms > 0));
}

function restoreWaiting(handoffs: HandoffContext, mailbox: Mailbox, sandbox: string): void {
  const missing = new Indexes(handoffs).waiting(sandbox).filter((id) => !mailbox.holds(id));
  for (const { id } of readAllMail(handoffs, missing)) reporting(handoffs, () => settle(handoffs, id));
}

function publishTargets(handoffs: HandoffContext, settings: RelaySettings, mailbox: Mailbox): void {
  const { workspace } = settings.self;
  const targets = settings.peers.map((peer): PeerStatus => {
    const running = readPresence(handoffs.sandyHome, peer.sandbox) !== undefined;
    const state = objectionTo(handoffs.sandyHome, workspace, peer) ?? (running ? 'running' : 'stopped');
    return { workspace: peer.workspace, name: basename(peer.workspace), state };
  });
  mailbox.writeTargets({ version: 1, workspace, sends_left: sendsLeft(handoffs, settings), targets });
}
