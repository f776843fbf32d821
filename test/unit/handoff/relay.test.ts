import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { approve, findMail, reject } from '../../../src/handoff/decide.ts';
import { recordPair } from '../../../src/handoff/pairs.ts';
import { Drafts } from '../../../src/handoff/relay/drafts.ts';
import { settleAll } from '../../../src/handoff/settle.ts';
import { sha256 } from '../../../src/shared/hash.ts';
import { indexFolder } from '../../../src/store/handoff-layout.ts';
import { eventually, refusal, town } from './town.ts';

const HOUR = 3_600_000;

it('reports four separate facts through a round trip, and stops turns after hop 2', async () => {
  const { launch, handoffs, view } = town();
  const [a, b] = [launch('a', ['b']), launch('b', ['a'])];
  const { id } = await a.send({ topic: 'marker-topic', body: 'marker-body\n', action: 'review' });
  const facts = () => ['stored', 'notified', 'acknowledged', 'answered'].filter((fact) => view(id)[`${fact}_at`]);
  expect(b.mailbox.manifest(id)).toMatchObject({
    hop: 1,
    from_workspace: '/dev/a',
    from_session_nonce: 'nonce-a',
    sha256: sha256(b.stored(id)),
    bytes: b.stored(id).length,
  });
  await eventually(() => [b.shown, b.announcements.length]).toEqual([1, 1]);
  expect([facts(), b.notices, b.pending()]).toEqual([['stored'], [], 1]);

  expect([approve(handoffs, id).recorded, approve(handoffs, id).recorded]).toEqual([true, false]);
  await eventually(facts).toEqual(['stored', 'notified']);
  expect(approve(handoffs, id).recorded).toBe(false);
  expect(() => reject(handoffs, id)).toThrow('no longer');

  const handback = await b.reply(id);
  expect(facts()).toEqual(['stored', 'notified', 'answered']);
  await b.ack(id);
  expect(a.mailbox.view(id)?.handoff).toMatchObject({ acknowledged_at: expect.any(String), answered_by: handback.id });

  const third = await a.reply(handback.id);
  expect(third).toMatchObject({ hop: 3, reason: 'hop_limit', stored_at: expect.any(String) });
  expect(() => approve(handoffs, third.id)).toThrow('beyond hop 2');
  for (const end of [a, b]) expect(end.notes()).toEqual([expect.stringContaining('hop 3')]);
  expect([a.notices, b.notices, b.pending()]).toEqual([[], [expect.stringContaining(id)], 0]);
  expect(b.notices[0]).not.toContain('marker');
});

describe('hand-written files', () => {
  const text = '\ufeff---\r\nsandy_handoff: 1\r\nto: /dev/b  # them\r\nfrom: /dev/boss\r\nhop: 0\r\n---\r\nHello\r\n';

  it('are delivered with no file events, with the sender and hop that the host knows', async () => {
    const { launch } = town();
    const [a, b] = [launch('a', ['b'], { fileEvents: false }), launch('b', ['a'])];
    fs.writeFileSync(join(a.outbox, 'handoff_by-hand.md'), text);
    await eventually(b.inbox).toHaveLength(1);
    expect(b.stored(b.inbox()[0])).toMatch(/^---\n.*from: \/dev\/a\nhop: 1\n.*---\nHello\r\n$/s);
  });

  it('can be written again after the agent closed its outbox', async () => {
    const { launch } = town();
    const first = launch('a', ['b']);
    await first.stop();
    fs.chmodSync(first.outbox, 0);
    expect(fs.statSync(launch('a', ['b']).outbox).mode & 0o777).toBe(0o700);
  });

  it('are relayed when the sandbox stops', async () => {
    const { launch } = town();
    const [a, b] = [launch('a', ['b']), launch('b', ['a'])];
    fs.writeFileSync(join(a.outbox, 'handoff_last.md'), text);
    await a.stop();
    expect(b.inbox()).toHaveLength(1);
  });

  it.runIf(process.platform === 'linux')('wait while they change or are open, however long that is', () => {
    const { home } = town();
    const names = ['handoff_slow.md'];
    const drafts = new Drafts(home);
    const writer = fs.openSync(join(home, names[0]), 'w');
    fs.writeSync(writer, text);
    expect([0, HOUR].map((now) => drafts.finished(names, now))).toEqual([[], []]);
    expect(drafts.atExit(names, HOUR)).toEqual({ finished: [], cutOff: names });
    fs.writeSync(writer, 'the rest');
    fs.closeSync(writer);
    expect([0, 500, 2000].map((ms) => drafts.finished(names, 2 * HOUR + ms))).toEqual([[], [], names]);
  });
});

describe('deferral', () => {
  it('spaces mail by the interval, whatever the wall clock does, and outlives the sender', async () => {
    const { launch, handoffs, ahead, pass } = town();
    const [a, b] = [launch('a', ['b', 'c'], { intervalMs: 30_000 }), launch('b', ['a'])];
    launch('c', ['a']);
    const sent = [await a.send(), await a.send(), await a.send(), await a.send({ to: 'c' })];
    expect(sent.map(({ stored_at }) => stored_at !== null)).toEqual([true, false, false, true]);
    await a.stop();
    ahead.utcMs += HOUR;
    settleAll(handoffs);
    expect(b.inbox()).toHaveLength(1);
    pass(30_000);
    await eventually(b.inbox).toHaveLength(2);
    await b.stop();
    pass(30_000);
    settleAll(handoffs);
    expect(b.inbox()).toHaveLength(3);
  });

  it('ends for good with an unpairing, as does a pending approval', async () => {
    const { launch, handoffs, home, pass, all } = town();
    const a = launch('a', ['b'], { intervalMs: 30_000 });
    await launch('b', ['a']).stop();
    const [stored] = [await a.send(), await a.send()];
    approve(handoffs, stored.id);
    recordPair(home, { here: { workspace: '/dev/a' }, there: { workspace: '/dev/b' } }, 'unpaired');
    settleAll(handoffs);
    recordPair(home, { here: { workspace: '/dev/a' }, there: { workspace: '/dev/b' } }, 'paired');
    pass(HOUR);
    const b = launch('b', ['a']);
    expect(all().map(({ reason }) => reason)).toEqual(['unpaired', 'unpaired']);
    expect([b.inbox(), b.pending(), a.notes().length]).toEqual([[stored.id], 0, 2]);
  });

  it('says that mail was seen when an unpairing cancels only its notice', async () => {
    const { launch, handoffs, home, view } = town();
    const [a, b] = [launch('a', ['b']), launch('b', ['a'])];
    const ids = [await a.send(), await a.send(), await a.send()].map(({ id }) => id);
    await b.reply(ids[0]);
    await b.ack(ids[1]);
    await b.stop();
    for (const id of ids) approve(handoffs, id);
    recordPair(home, { here: { workspace: '/dev/a' }, there: { workspace: '/dev/b' } }, 'unpaired');
    settleAll(handoffs);
    expect(ids.map((id) => view(id).detail.replace(/^Cancelled: .*?\./, ''))).toEqual([
      ' The receiver has answered it all the same.',
      ' The receiver has acknowledged it all the same.',
      '',
    ]);
  });

  it('stores nothing for a receiver that has dropped the sender meanwhile', async () => {
    const { launch, handoffs, pass, view } = town();
    const a = launch('a', ['b'], { intervalMs: 30_000 });
    await launch('b', ['a']).stop();
    const [stored, deferred] = [await a.send(), await a.send()];
    const b = launch('b', ['c'], { autoTurn: true });
    pass(HOUR);
    settleAll(handoffs);
    expect(view(deferred.id)).toMatchObject({ reason: 'consent_withdrawn', stored_at: null });
    await eventually(() => b.announcements).toHaveLength(1);
    expect([view(stored.id).reason, b.notices]).toEqual(['consent_withdrawn', []]);
  });
});

describe('the gate', () => {
  it('holds an approval for a stopped receiver, through a reset of its sandbox', async () => {
    const { launch, handoffs, view } = town();
    const a = launch('a', ['b']);
    const before = launch('b', ['a']);
    await before.stop();
    const [approved] = [await a.send(), await a.send()];
    approve(handoffs, findMail(handoffs, approved.id.slice(0, 8)).intent.id);
    expect(view(approved.id).reason).toBe('receiver_stopped');
    fs.rmSync(before.folder, { recursive: true });
    const b = launch('b', ['a']);
    expect(b.announcements).toEqual([expect.stringContaining('2 handoffs are waiting')]);
    expect(b.inbox()).toHaveLength(2);
    await eventually(() => b.notices).toEqual([expect.stringContaining(approved.id)]);
  });

  it('takes rejected mail away and tells the sender', async () => {
    const { launch, handoffs } = town();
    const [a, b] = [launch('a', ['b']), launch('b', ['a'])];
    const { id } = await a.send();
    reject(handoffs, id);
    expect([b.inbox(), b.pending(), a.notes()]).toEqual([[], 0, [expect.stringContaining('rejected')]]);
    expect(() => approve(handoffs, id)).toThrow('rejected');
    await expect(b.reply(id)).rejects.toEqual(refusal('not_received'));
  });

  it('starts no turn for mail that expired while it waited', async () => {
    const { launch, handoffs, pass } = town();
    const [a, b] = [launch('a', ['b']), launch('b', ['a'])];
    const { id } = await a.send({ expiresAt: new Date(Date.now() + HOUR).toISOString() });
    pass(2 * HOUR);
    expect(() => approve(handoffs, id)).toThrow('expired');
    expect([b.notices, b.pending()]).toEqual([[], 0]);
  });

  it('waits out an obstacle and says why, and retries only when nothing was sent', async () => {
    const { launch, view } = town();
    const [a, b] = [launch('a', ['b']), launch('b', ['a'], { autoTurn: true })];
    const outcomes = ['blocked', 'unknown', 'taken'];
    b.take = async () => ({ outcome: outcomes.shift() });
    b.obstacle = 'a draft is in the way';
    const first = await a.send();
    await eventually(() => view(first.id).detail).toContain('a draft is in the way');
    expect(b.notices).toEqual([]);
    b.obstacle = undefined;
    const second = await a.send();
    await eventually(() => view(second.id).notified_at).not.toBeNull();
    expect(b.notices.map((text) => text.includes(first.id))).toEqual([true, true, false]);
    expect(view(first.id)).toMatchObject({ reason: 'notice_unknown', notified_at: null });
  });

  it('reads a revocation just before the notice', async () => {
    const { launch, home, view } = town();
    const [a, b] = [launch('a', ['b']), launch('b', ['a'], { autoTurn: true })];
    b.obstacle = 'busy';
    const { id } = await a.send();
    recordPair(home, { here: { workspace: '/dev/a' }, there: { workspace: '/dev/b' } }, 'unpaired');
    b.obstacle = undefined;
    await eventually(() => view(id).reason).toBe('unpaired');
    expect(b.notices).toEqual([]);
  });
});

describe('automatic turns', () => {
  it('run out in a ring of three agents that always send', async () => {
    const { launch, all } = town();
    const names = ['a', 'b', 'c'];
    const start = (index) => launch(names[index], names.toSpliced(index, 1), { autoTurn: true, quota: 3 });
    const ring = [0, 1, 2].map(start);
    for (let turn = 0; turn < 20; turn++) {
      // Each send comes from a new launch, so only the receivers' budget can end this.
      await ring[turn % 3].stop();
      ring[turn % 3] = start(turn % 3);
      const { id } = await ring[turn % 3].send({ to: names[(turn + 1) % 3] });
      const state = () => all().find((view) => view.id === id);
      await eventually(() => state().notified_at !== null || state().reason === 'turn_quota_spent').toBe(true);
      if (state().notified_at === null) break;
    }
    expect(all().map(({ reason }) => reason)).toEqual([...Array(9).fill(null), 'turn_quota_spent']);
  });

  it('are counted over all senders for 24 hours, also after the indexes are lost', async () => {
    const { launch, handoffs, home, pass, view } = town();
    const [a, c] = [launch('a', ['b']), launch('c', ['b'])];
    const b = launch('b', ['a', 'c'], { autoTurn: true, quota: 2 });
    await Promise.all([a.send({ body: 'first' }), c.send()]);
    await eventually(() => b.notices).toHaveLength(2);
    fs.rmSync(indexFolder(home), { recursive: true });
    await expect(a.send({ body: 'first' })).rejects.toEqual(refusal('duplicate'));
    const held = await a.send();
    await eventually(() => view(held.id).reason).toBe('turn_quota_spent');
    pass(24 * HOUR);
    const nextDay = await c.send();
    await eventually(() => view(nextDay.id).notified_at).not.toBeNull();
    expect(view(held.id).notified_at).toBeNull();
    approve(handoffs, held.id);
    await eventually(() => b.notices).toHaveLength(4);
  });
});
