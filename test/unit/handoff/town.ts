// Several workspaces' relays in one process, on real folders. Only the agent and the clock are stand-ins.
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { GuestMailbox } from '../../../src/guest/handoff/mailbox.ts';
import { startHandoffs } from '../../../src/handoff/context.ts';
import { packParcel } from '../../../src/handoff/format/attachments.ts';
import { formatLetter } from '../../../src/handoff/format/letter.ts';
import { systemClock } from '../../../src/handoff/ledger/clock.ts';
import { pendingHandoffs, readAllMail } from '../../../src/handoff/mail.ts';
import { startRelay } from '../../../src/handoff/relay/relay.ts';
import { operatorView } from '../../../src/handoff/view.ts';
import { mailboxFolder } from '../../../src/store/handoff-layout.ts';

export const eventually = (probe) => expect.poll(probe, { timeout: 8000, interval: 10 });
export const refusal = (reason) => expect.objectContaining({ reason });

export function settingsFor(name, peers, overrides = {}) {
  const launch = String(Math.random());
  return {
    self: { workspace: `/dev/${name}`, sandbox: name, launch, sessionNonce: `nonce-${name}`, sandyVersion: '1.8.0' },
    peers: peers.map((peer) =>
      typeof peer === 'string'
        ? { workspace: `/dev/${peer}`, sandbox: peer, aliases: [`~/${peer}`] }
        : { ...peer, aliases: [] },
    ),
    autoTurn: false,
    maxHops: 2,
    holds: false,
    quota: 10,
    intervalMs: 0,
    secrets: [],
    ...overrides,
  };
}

export function letter(fields = {}) {
  const blank = { kind: 'handoff', topic: 'topic', to: 'b', inReplyTo: null, action: null, expiresAt: null };
  return { ...blank, body: `text ${Math.random()}\n`, ...fields };
}

/** `files` has each attachment's content under its name. */
export function parcelOf(text: Buffer, files = {}) {
  const attachments = Object.entries(files).map(([name, content]) => ({
    name,
    kind: 'file' as const,
    content: Buffer.from(content),
  }));
  return packParcel({ letter: text, attachments });
}

export function town() {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'sandy-handoff-')));
  const real = systemClock();
  const ahead = { monotonicMs: 0, utcMs: 0 };
  const clock = () => {
    const now = real();
    return { ...now, utcMs: now.utcMs + ahead.utcMs, monotonicMs: now.monotonicMs + ahead.monotonicMs };
  };
  const faults: unknown[] = [];
  const handoffsOf = (actor) => startHandoffs({ sandyHome: home, actor, clock, report: (error) => faults.push(error) });
  const handoffs = handoffsOf('operator');
  const running = new Set<() => Promise<void>>();
  onTestFinished(async () => {
    for (const stop of running) await stop();
    rmSync(home, { recursive: true, force: true });
    expect(faults).toEqual([]);
  });

  function launch(name, peers, { fileEvents = true, ...overrides } = {}) {
    const agent = {
      notices: [] as string[],
      announcements: [] as string[],
      shown: 0,
      obstacle: undefined as string | undefined,
      take: async (_text) => ({ outcome: 'taken' }) as { outcome: 'taken' | 'unknown' | 'blocked'; reason?: string },
    };
    const receiver = {
      obstacle: async () => agent.obstacle,
      notify: (text) => {
        agent.notices.push(text);
        return agent.take(text);
      },
      showWaiting: (count) => {
        agent.shown = count;
      },
      announce: (text) => agent.announcements.push(text),
    };
    const relay = startRelay(handoffsOf(name), settingsFor(name, peers, overrides), receiver, fileEvents);
    const stop = async () => {
      if (running.delete(stop)) await relay.stop();
    };
    running.add(stop);
    return Object.assign(agent, { stop }, mailboxOf(name));
  }

  function mailboxOf(name) {
    const folder = mailboxFolder(home, name);
    const mailbox = GuestMailbox.open({ SANDY_HANDOFF_HOME: folder });
    const send = ({ files = undefined, ...fields } = {}) => {
      const mail = letter(fields);
      const [name, text] = [`${mail.kind}_${mail.topic}.md`, Buffer.from(formatLetter(mail))];
      return files ? mailbox.post('pack', name, Buffer.from(parcelOf(text, files))) : mailbox.post('send', name, text);
    };
    return {
      folder,
      mailbox,
      outbox: join(folder, 'outbox'),
      send,
      reply: (id, fields = {}) => send({ kind: 'handback', to: null, inReplyTo: id, ...fields }),
      ack: (id) => mailbox.post('ack', id, Buffer.alloc(0)),
      inbox: () => readdirSync(join(folder, 'inbox')).filter((entry) => !entry.startsWith('note_')),
      notes: () => mailbox.notes().map(({ text }) => text),
      stored: (id) => readFileSync(mailbox.letterPath(mailbox.manifest(id)), 'utf8'),
      pending: () => pendingHandoffs(home, name),
    };
  }

  const all = () => readAllMail(handoffs, handoffs.ledger.ids()).map((intent) => operatorView(home, intent));
  const pass = (ms) => {
    ahead.monotonicMs += ms;
    ahead.utcMs += ms;
  };
  return {
    home,
    handoffs,
    handoffsOf,
    faults,
    ahead,
    pass,
    launch,
    all,
    view: (id) => all().find((one) => one.id === id),
  };
}
