import { randomUUID } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { approve, reject } from '../../../src/handoff/decide.ts';
import { formatLetter } from '../../../src/handoff/format/letter.ts';
import { Indexes } from '../../../src/handoff/indexes.ts';
import { readAllMail } from '../../../src/handoff/mail.ts';
import { recordPair } from '../../../src/handoff/pairs.ts';
import { consentOf } from '../../../src/handoff/peers.ts';
import { call } from '../../../src/handoff/remote/greeting.ts';
import { Reply, Welcome, Wire, WireError } from '../../../src/handoff/remote/wire.ts';
import { settleAll } from '../../../src/handoff/settle.ts';
import { operatorView } from '../../../src/handoff/view.ts';
import { indexFolder } from '../../../src/store/handoff-layout.ts';
import { twoMachines } from './machines.ts';
import { eventually, letter, parcelOf, town } from './town.ts';

const TIME = expect.any(String);
const GREETING = { sandy_exchange: [1], sandy: '1.8.0', to: '~/b', from: ['/dev/a'] };

it('carries a letter, each of its facts and its answer, though only one side dials', async () => {
  const { a, b, meet } = twoMachines();
  const { id, ...sent } = await a.box.send({ files: { log: 'there' } });
  expect(sent).toMatchObject({ to: 'host-b:/dev/b', reason: 'in_transit', stored_at: null });
  expect(() => approve(a.handoffs, id)).toThrow('whose operator decides');

  expect((await meet()).problem).toBeUndefined();
  expect(b.box.mailbox.manifest(id)).toMatchObject({ from_host: 'host-a', from_workspace: '/dev/a', hop: 1 });
  expect(a.view(id)).toMatchObject({ stored_at: TIME, notified_at: null, reason: 'awaiting_approval' });
  expect([a.box.pending(), b.box.pending(), b.box.notices]).toEqual([0, 1, []]);
  expect(() => reject(a.handoffs, id)).toThrow('whose operator decides');

  approve(b.handoffs, id);
  await eventually(() => b.view(id).notified_at).toBeTruthy();
  const handback = await b.box.reply(id, { files: { log: 'back' } });
  await meet();
  expect(a.view(id)).toMatchObject({ notified_at: TIME, acknowledged_at: null, answered_by: handback.id });
  expect(b.view(id).answered_by).toBe(handback.id);
  expect(a.view(handback.id)).toMatchObject({ hop: 2, reason: 'awaiting_approval', attachments: [{ name: 'log' }] });

  await b.box.ack(id);
  reject(a.handoffs, handback.id);
  await meet();
  expect([a.view(id).acknowledged_at, b.view(handback.id).reason]).toEqual([TIME, 'rejected']);
  expect([(await meet()).moved, a.box.notices]).toEqual([0, []]);
});

it('loses and doubles nothing, at whichever bytes the connection is cut', async () => {
  const { a, b, meet } = twoMachines();
  const send = async () => [(await a.box.send({ files: { log: 'x' } })).id, (await b.box.send({ to: 'a' })).id];
  await send();
  const { bytes } = await meet();
  let count = 1;
  const cuts = fc.array(fc.nat(bytes), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(cuts, async (places) => {
    const [there, back] = await send();
    const isTruthful = () =>
      (!a.view(there).stored_at || b.box.inbox().includes(there)) &&
      (!b.view(back).stored_at || a.box.inbox().includes(back));
    for (const cutAfter of places) {
      const { error } = await meet({ cutAfter });
      expect([error === undefined || error instanceof WireError, isTruthful()]).toEqual([true, true]);
    }
    await meet();
    count++;
    expect([a.box.inbox().length, b.box.inbox().length]).toEqual([count, count]);
    for (const { handoffs } of [a, b])
      expect([handoffs.ledger.size(), new Indexes(handoffs).owed()]).toEqual([2 * count, []]);
  });
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 25) });
  expect([...a.all(), ...b.all()].filter(({ stored_at }) => !stored_at)).toEqual([]);
}, 120_000);

it('stores mail once when both sides meet twice at a time', async () => {
  const { a, b, meet } = twoMachines();
  const { id } = await a.box.send();
  await Promise.all([meet(), meet()]);
  expect([b.box.inbox(), a.view(id).reason]).toEqual([[id], 'awaiting_approval']);
});

describe('consent', () => {
  it.each([
    [
      'another name',
      { name: 'host-c' },
      () => undefined,
      /sandy --pair host-c:\/dev\/a --incoming --workspace \/dev\/b$/,
    ],
    ['an unpairing there', {}, (b) => recordPair(b.home, b.ends, 'unpaired'), /has no such pair/],
    [
      'a launch there without the peer',
      {},
      (b) => b.box.stop().then(() => b.launch(['c']).stop()),
      /not been launched/,
    ],
  ])('with %s, mail waits and says why', async (_name, options, prepare, why) => {
    const { a, b, meet } = twoMachines();
    const { id } = await a.box.send();
    await prepare(b);
    expect((await meet(options)).problem).toMatch(why);
    expect([b.all(), a.view(id).reason]).toEqual([[], 'in_transit']);
    recordPair(b.home, b.ends, 'paired');
    await b.box.stop();
    b.launch();
    await meet();
    expect(b.box.inbox()).toEqual([id]);
  });

  it('sends nothing that was rejected, has expired or is not due', async () => {
    const { a, b, meet } = twoMachines({ intervalMs: 60_000 });
    const rejected = await a.box.send();
    const expiring = await a.box.send({ expiresAt: new Date(Date.now() + 90_000).toISOString() });
    const late = await a.box.send();
    reject(a.handoffs, rejected.id);
    a.pass(100_000);
    await meet();
    expect([b.all(), a.view(expiring.id).reason]).toEqual([[], 'expired']);
    a.pass(30_000);
    await meet();
    expect(b.box.inbox()).toEqual([late.id]);
  });

  it('admits that mail may have arrived when an unpairing follows a cut', async () => {
    const { a, meet } = twoMachines();
    const { id } = await a.box.send();
    await meet({ cutAfter: 300 });
    recordPair(a.home, a.ends, 'unpaired');
    settleAll(a.handoffs);
    expect(a.view(id)).toMatchObject({ reason: 'unpaired', detail: expect.stringContaining('may have got it') });
  });

  it("holds mail by the receiver's setting, and counts the lower limit of hops", async () => {
    const { a, b, meet } = twoMachines({ maxHops: 9 }, { holds: true, maxHops: 3 });
    const { id } = await a.box.send();
    await meet();
    expect([b.box.inbox(), a.view(id)]).toMatchObject([[], { reason: 'withheld', stored_at: null, max_hops: 3 }]);
    approve(b.handoffs, id);
    await meet();
    expect([b.box.inbox(), a.view(id).stored_at]).toEqual([[id], TIME]);
  });
});

describe('a machine that lies', () => {
  const parcel = (fields = {}, id = randomUUID()) => {
    const mail = letter(fields);
    const text = formatLetter(mail, { from: 'operator', hop: 0 });
    return {
      do: 'take',
      id,
      file: `${mail.kind}_topic.md`,
      maxHops: 20,
      parcel: parcelOf(Buffer.from(text), fields.files),
    };
  };
  const say = (meet, ...requests) =>
    meet({
      async caller(wire) {
        wire.send(GREETING);
        await wire.greeting(Welcome);
        const replies = [];
        for (const request of requests) {
          wire.send(request);
          replies.push(await wire.receive(Reply));
        }
        return { replies };
      },
    });

  it('chooses neither its name, its hop, its limit nor an approval', async () => {
    const { b, meet } = twoMachines();
    const request = { ...parcel({ to: '/dev/elsewhere' }), hop: 0, approved: true };
    const receipt = { id: request.id, maxHops: 20, facts: ['approved', 'acknowledged'] };
    await say(meet, request, { do: 'note', receipt });
    expect(b.all()).toMatchObject([
      { from: 'host-a:/dev/a', to: '/dev/b', hop: 1, max_hops: 2, approved_at: null, acknowledged_at: null },
    ]);
    expect(b.box.stored(request.id)).toMatch(/to: \/dev\/b\nfrom: host-a:\/dev\/a\nhop: 1\n/);
  });

  it("learns nothing of others' mail, and can neither answer it nor take its id", async () => {
    const { b, meet } = twoMachines();
    await b.box.stop();
    const box = b.launch([b.ends.there, 'c']);
    b.launchOther('c', [b.ends.here]);
    const { id } = await box.send({ to: 'c' });
    const before = b.all();
    const { replies } = await say(
      meet,
      parcel({ kind: 'handback', inReplyTo: id }),
      parcel({}, id),
      { do: 'note', receipt: { id, maxHops: 2, facts: ['approved', 'rejected'] } },
      parcel({ files: { '../x': '' } }),
      parcel({ body: 'AKIAABCDEFGHIJKLMNOP' }),
    );
    expect(replies.map(({ reason }) => reason)).toEqual([
      'not_received',
      'id_taken',
      undefined,
      'bad_attachment',
      'secret_content',
    ]);
    expect(b.all()).toEqual(before);
  });

  it('cannot fill the disk', async () => {
    const { b, meet } = twoMachines();
    const indexes = new Indexes(b.handoffs);
    for (let count = 1; count < 200; count++) indexes.addTurn(b.ends.there.sandbox, randomUUID(), b.handoffs.clock());
    expect((await say(meet, parcel(), parcel())).replies.map(({ is }) => is)).toEqual(['taken', 'later']);
    b.pass(24 * 3_600_000);
    expect((await say(meet, parcel())).replies[0].is).toBe('taken');
  });

  it('changes nothing with lines of any other shape', async () => {
    const { b, meet } = twoMachines();
    const damaged = fc.tuple(
      fc.constantFrom('do', 'id', 'file', 'maxHops', 'parcel'),
      fc.jsonValue().filter((it) => typeof it !== 'number'),
    );
    const property = fc.asyncProperty(damaged, async ([key, value]) => {
      const { error, replies } = await say(meet, { ...parcel(), [key]: value });
      expect(error instanceof WireError || replies[0].is === 'refused').toBe(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
    expect(b.all()).toEqual([]);
  });
});

it('refuses in words when the versions share no protocol, and passes over what a login script prints', async () => {
  const { a, b, meet } = twoMachines();
  const { id } = await a.box.send();
  const later = new PassThrough().end(
    'Welcome!\nno line feed{"sandy_exchange":[2,3],"sandy":"3.0.0","paired":true,"name":"x"}\n',
  );
  const { problem } = await call(a.handoffs, a.context, a.ends, new Wire(later, new PassThrough()));
  expect(problem).toMatch(
    /sandy 3\.0\.0 on host-b speaks protocol 2, 3, and this one, .* speaks 1\. Upgrade the older/,
  );

  const caller = async (wire) => {
    wire.send({ ...GREETING, sandy_exchange: [2] });
    return { welcome: await wire.greeting(Welcome), next: await wire.receive(Reply).catch(String) };
  };
  expect(await meet({ caller })).toMatchObject({
    welcome: { sandy_exchange: [1] },
    next: expect.stringContaining('broke'),
  });
  expect([b.all(), a.view(id).reason]).toEqual([[], 'in_transit']);
});

it.each([true, false])('opens the frozen sample, with its indexes or without (%s)', (withIndexes) => {
  const { home, handoffsOf } = town();
  rmSync(join(home, 'handoff'), { recursive: true });
  cpSync(join(import.meta.dirname, '../../fixtures/handoff/v1-machines'), home, { recursive: true });
  if (!withIndexes) rmSync(indexFolder(home), { recursive: true });
  const handoffs = handoffsOf('operator');
  const all = readAllMail(handoffs, handoffs.ledger.ids());
  expect(
    all.map((intent) => operatorView(home, intent)).map(({ topic, to, reason }) => `${topic} ${to} ${reason}`),
  ).toEqual([
    'question /dev/b null',
    'second /dev/b withheld',
    'answer host-a:/dev/a awaiting_approval',
    'unsent host-a:/dev/a in_transit',
  ]);
  expect(handoffs.ledger.attachments(all[0]).map(({ content }) => String(content))).toEqual(['It failed.\n']);
  expect([new Indexes(handoffs).owed(), consentOf(home, all[0].mail.to)]).toMatchObject([
    [all[3].id],
    { holds: true, maxHops: 4 },
  ]);
});
