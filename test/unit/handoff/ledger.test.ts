import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { GuestMailbox } from '../../../src/guest/handoff/mailbox.ts';
import { findMail } from '../../../src/handoff/decide.ts';
import { isId } from '../../../src/handoff/format/names.ts';
import { Indexes } from '../../../src/handoff/indexes.ts';
import { elapsedMs } from '../../../src/handoff/ledger/clock.ts';
import { LedgerStore } from '../../../src/handoff/ledger/store.ts';
import { pendingHandoffs, readAllMail } from '../../../src/handoff/mail.ts';
import { isUnpaired, pairsOf, recordPair } from '../../../src/handoff/pairs.ts';
import { objectionTo } from '../../../src/handoff/peers.ts';
import { viewOf } from '../../../src/handoff/view.ts';
import { indexFolder, ledgerFolder, mailboxFolder } from '../../../src/store/handoff-layout.ts';
import { DamagedError } from '../../../src/store/stored-json.ts';
import { town } from './town.ts';

const BINDING = { route: 'elsewhere', target: 'worker', generation: null, bodySha256: '0'.repeat(64) };
const folderOf = (home, id) => join(ledgerFolder(home), 'intents', id.slice(0, 2), id);

it('gives one of two writers with the same history the next event', () => {
  const { ledger } = town().handoffs;
  const id = ledger.idFor('origin');
  expect([isId(id), ledger.idFor('origin'), town().handoffs.ledger.idFor('origin') === id]).toEqual([true, id, false]);
  expect([ledger.prepare(id, { binding: BINDING }), ledger.prepare(id, { binding: BINDING })]).toEqual([true, false]);
  const seen = ledger.read(id);
  expect(ledger.append(seen, { type: 'fenced', generation: null, automatic: false })).toBeDefined();
  expect(ledger.append(seen, { type: 'refused', reason: 'rejected' })).toBeUndefined();
  expect(ledger.read(id)).toMatchObject({ epoch: ledger.epoch, length: 2, fenced: { generation: null } });
  expect(ledger.read(id).refused).toBeUndefined();
});

it('passes over events and routes that it does not know', async () => {
  const { launch, handoffs, home, all } = town();
  launch('b', ['a']);
  const { id } = await launch('a', ['b']).send();
  handoffs.ledger.prepare(handoffs.ledger.idFor('other'), { binding: BINDING });
  const later = { version: 1, at: handoffs.clock(), event: { type: 'wait_started', for: 'acknowledged' } };
  fs.writeFileSync(join(folderOf(home, id), '000003.json'), JSON.stringify(later));
  expect(handoffs.ledger.read(id).length).toBe(4);
  expect(all()).toMatchObject([{ id, reason: 'awaiting_approval' }]);
});

it.each([
  ['a torn event', (folder) => fs.writeFileSync(join(folder, '000001.json'), '{"vers')],
  ['a gap', (folder) => fs.rmSync(join(folder, '000001.json'))],
  ['a newer version', (folder) => fs.writeFileSync(join(folder, '000003.json'), '{"version":2}')],
])('reports %s, and still lists the other mail', async (_, damage) => {
  const { launch, home, all, faults } = town();
  await launch('b', ['a']).stop();
  const a = launch('a', ['b']);
  const [broken, sound] = [await a.send(), await a.send()];
  damage(folderOf(home, broken.id));
  expect(all().map(({ id }) => id)).toEqual([sound.id]);
  expect(faults.splice(0)).toEqual([expect.any(DamagedError)]);
});

it('refuses a changed body, an ambiguous prefix and a ledger that lost its header', async () => {
  const { launch, home, handoffs, handoffsOf } = town();
  await launch('b', ['a']).stop();
  const { id } = await launch('a', ['b']).send();
  fs.appendFileSync(join(folderOf(home, id), 'body'), 'more');
  expect(() => handoffs.ledger.body(handoffs.ledger.read(id))).toThrow(DamagedError);
  handoffs.ledger.prepare(`${id.slice(0, 24)}000000000000`, { binding: BINDING });
  expect(() => findMail(handoffs, id.slice(0, 8))).toThrow('2 handoffs');
  expect(findMail(handoffs, id).intent.id).toBe(id);
  fs.rmSync(join(ledgerFolder(home), 'ledger.json'));
  expect(LedgerStore.create(ledgerFolder(home), handoffs.clock)).toBe(false);
  expect(() => handoffsOf('operator')).toThrow(DamagedError);
});

it('takes a damaged pair for a revocation', () => {
  const { home } = town();
  recordPair(home, { here: { workspace: '/a' }, there: { workspace: '/b' } }, 'paired');
  expect([
    isUnpaired(home, { workspace: '/b' }, { workspace: '/a' }),
    pairsOf(home, { workspace: '/b' }).pairs[0].there,
  ]).toEqual([false, { workspace: '/a' }]);
  const folder = join(home, 'handoff/pairs');
  fs.writeFileSync(join(folder, fs.readdirSync(folder)[0]), 'null');
  expect(isUnpaired(home, { workspace: '/b' }, { workspace: '/a' })).toBe(true);
  expect(pairsOf(home, { workspace: '/b' })).toMatchObject({ pairs: [], problems: [expect.any(Error)] });
});

it('measures time by the wall clock only across a reboot', () => {
  const since = { utcMs: 10_000, bootId: 'one', monotonicMs: 500 };
  expect(elapsedMs(since, { utcMs: 0, bootId: 'one', monotonicMs: 700 })).toBe(200);
  expect(elapsedMs(since, { utcMs: 19_000, bootId: 'two', monotonicMs: 100 })).toBe(9000);
  expect(elapsedMs(since, { utcMs: 0, bootId: 'two', monotonicMs: 100 })).toBe(100);
});

describe('the frozen sample of version 1', () => {
  function opened(withIndexes) {
    const { home, handoffsOf } = town();
    fs.rmSync(join(home, 'handoff'), { recursive: true });
    fs.cpSync(join(import.meta.dirname, '../../fixtures/handoff/v1'), home, { recursive: true });
    if (!withIndexes) fs.rmSync(indexFolder(home), { recursive: true });
    return { home, handoffs: handoffsOf('operator') };
  }

  it.each([true, false])('opens, with its indexes or without (%s)', (withIndexes) => {
    const { home, handoffs } = opened(withIndexes);
    const views = readAllMail(handoffs, handoffs.ledger.ids()).map(viewOf);
    const facts = (view) => ['stored', 'notified', 'acknowledged', 'answered'].filter((fact) => view[`${fact}_at`]);
    expect(views.map((view) => [view.topic, view.hop, view.reason, ...facts(view)].join(' '))).toEqual([
      'question 1  stored notified acknowledged answered',
      'question 2 awaiting_approval stored',
      'held 1 turn_quota_spent stored',
      'unwanted 1 rejected stored',
      'later 1 deferred',
    ]);
    const indexes = new Indexes(handoffs);
    expect([pendingHandoffs(home, 'a'), pendingHandoffs(home, 'b'), indexes.deferred()]).toEqual([1, 1, [views[4].id]]);
    expect(indexes.sentBy('a').at(-1)?.id).toBe(views[4].id);
    expect(handoffs.ledger.body(handoffs.ledger.read(views[0].id)).toString()).toContain('Which port?');
  });

  it('gives its consent, its pair and its mailbox', () => {
    const { home } = opened(true);
    expect(pairsOf(home, { workspace: '/dev/a' }).pairs).toEqual([
      { here: { workspace: '/dev/a' }, there: { workspace: '/dev/b' } },
    ]);
    expect(objectionTo(home, { workspace: '/dev/a' }, { workspace: '/dev/b', sandbox: 'b' })).toBeUndefined();
    const mailbox = GuestMailbox.open({ SANDY_HANDOFF_HOME: mailboxFolder(home, 'b') });
    const [{ handoff }] = mailbox.views();
    expect(mailbox.manifest(handoff.id)).toMatchObject({ schema: 1, file: 'handoff_question.md', from_sandbox: 'a' });
    expect(mailbox.targets()?.targets).toMatchObject([{ name: 'a' }]);
  });
});
