import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { approve, findMail, reject } from '../../../src/handoff/decide.ts';
import { addressOf, parseAddress } from '../../../src/handoff/format/address.ts';
import { LedgerStore } from '../../../src/handoff/ledger/store.ts';
import { threadOf } from '../../../src/handoff/thread.ts';
import { peersFile } from '../../../src/store/handoff-layout.ts';
import { eventually, town } from './town.ts';

describe('hops', () => {
  it.each([
    [4, 6, 4],
    [6, 3, 3],
    [20, 2, 2],
  ])('with limits of %i and %i, %i letters start a turn', async (one, other, limit) => {
    const { launch, all, handoffs } = town();
    const ends = [
      launch('a', ['b'], { maxHops: one, autoTurn: true }),
      launch('b', ['a'], { maxHops: other, autoTurn: true }),
    ];
    let last = await ends[0].send();
    const unrelated = await ends[0].send();
    for (let hop = 2; hop <= limit + 1; hop++) {
      await eventually(() => all().find(({ id }) => id === last.id).notified_at).toBeTruthy();
      last = await ends[(hop + 1) % 2].reply(last.id);
    }
    expect(last).toMatchObject({ hop: limit + 1, max_hops: limit, reason: 'hop_limit' });
    expect(() => approve(handoffs, last.id)).toThrow(`beyond hop ${limit}`);
    expect(ends.flatMap(({ notices }) => notices)).toHaveLength(limit + 1);

    const hopsOf = (id) => threadOf(handoffs, findMail(handoffs, id).intent).map(({ mail }) => mail.hop);
    const whole = Array.from({ length: limit + 1 }, (_, index) => index + 1);
    expect([hopsOf(last.id), hopsOf(all()[0].id), hopsOf(unrelated.id)]).toEqual([whole, whole, [1]]);
  });

  it('a receiver that lowers its limit takes no turn for what waits', async () => {
    const { launch, view, handoffs } = town();
    const [a, b] = [launch('a', ['b'], { maxHops: 4 }), launch('b', ['a'], { maxHops: 4 })];
    const third = await a.reply((await b.reply((await a.send()).id)).id);
    await b.stop();
    approve(handoffs, third.id);
    const strict = launch('b', ['a'], { autoTurn: true });
    const { id } = await a.send();
    await eventually(() => strict.notices).toEqual([expect.stringContaining(id)]);
    expect(view(third.id).reason).toBe('hop_limit');
  });
});

describe('a receiver that holds its mail', () => {
  it('sees nothing of it until it is approved, even with automatic turns', async () => {
    const { launch, handoffs, view, home } = town();
    const [b, a] = [launch('b', ['a'], { holds: true, autoTurn: true }), launch('a', ['b'])];
    const [wanted, unwanted] = [await a.send({ files: { log: 'x' } }), await a.send()];
    await eventually(() => b.shown).toBe(2);
    expect(wanted).toMatchObject({ reason: 'withheld', stored_at: null });
    expect([b.inbox(), b.mailbox.views(), b.notices]).toEqual([[], [], []]);
    await expect(b.reply(wanted.id)).rejects.toMatchObject({ reason: 'not_received' });
    // A sender of the first release would pass over the setting, so it must not be able to read the consent.
    expect(JSON.parse(readFileSync(peersFile(home, 'b'), 'utf8')).version).toBe(2);

    reject(handoffs, unwanted.id);
    approve(handoffs, wanted.id);
    await eventually(() => view(wanted.id).notified_at).toBeTruthy();
    expect([b.inbox(), b.notices.length, view(unwanted.id).stored_at]).toEqual([[wanted.id], 1, null]);
  }, 20_000);

  it('keeps it through a launch without that peer', async () => {
    const { launch, handoffs, view } = town();
    const [b, a] = [launch('b', ['a'], { holds: true }), launch('a', ['b'])];
    const { id } = await a.send();
    await b.stop();
    await launch('b', ['c']).stop();
    const again = launch('b', ['a']);
    expect([again.inbox(), view(id).reason]).toEqual([[], 'withheld']);
    approve(handoffs, id);
    await eventually(() => again.notices).toHaveLength(1);
  });
});

it('reads no mail that only waits, for a send or for a turn', async () => {
  const { launch, handoffs } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'], { quota: 100 })];
  const waiting = [];
  for (let count = 0; count < 20; count++) waiting.push((await a.send()).id);
  await eventually(() => b.shown).toBe(20);
  const read = vi.spyOn(LedgerStore.prototype, 'read');
  const { id } = await a.send();
  approve(handoffs, waiting[0]);
  await eventually(() => b.notices).toHaveLength(1);
  expect(new Set(read.mock.calls.flat())).toEqual(new Set([id, waiting[0]]));
  read.mockRestore();
  await eventually(() => a.mailbox.targets().sends_left).toBe(79);
});

it('stores each of many deferred letters when it is due', async () => {
  const { launch, pass } = town();
  const [b, c] = [launch('b', ['a']), launch('c', ['a'])];
  const a = launch('a', ['b', 'c'], { quota: 100, intervalMs: 60_000 });
  for (const to of [...Array(30).fill('b'), 'c', 'c']) await a.send({ to });
  expect([b.inbox().length, c.inbox().length]).toEqual([1, 1]);
  pass(120_000);
  await eventually(() => [b.inbox().length, c.inbox().length]).toEqual([3, 2]);
});

it('reads back any address, and takes no path for more than a path', () => {
  const ends = fc.record(
    {
      workspace: fc.string({ unit: fc.constantFrom(...'ab:@/~. \n') }).map((path) => `/${path}`),
      task: fc.constantFrom('fix', 'a-1'),
      host: fc.constantFrom('far', 'me@far.example.com', '192.0.2.1'),
    },
    { requiredKeys: ['workspace'] },
  );
  fc.assert(
    fc.property(ends, (end) => void expect(parseAddress(addressOf(end))).toEqual(end)),
    { seed: 1, numRuns: 300 },
  );
});
