import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { exchangeWith } from '../../../src/api/pairs.ts';
import { wait } from '../../../src/guest/handoff/inspect.ts';
import { parseLetter } from '../../../src/handoff/format/letter.ts';
import { Drafts } from '../../../src/handoff/relay/drafts.ts';
import { Notifier } from '../../../src/handoff/relay/notifier.ts';
import { Outbox } from '../../../src/handoff/relay/outbox.ts';
import { startCourier } from '../../../src/handoff/remote/courier.ts';
import { Unpacker } from '../../../src/handoff/scan/unpack.ts';
import { world } from '../../lab/index.ts';
import { endsBetween, fill, KIB, listening, stopClock, times, turnUntil } from '../limits/kit.ts';
import { twoMachines } from './machines.ts';
import { eventually, settingsFor, town } from './town.ts';

it('refuses front matter of over 16 KiB, and names that limit', () => {
  const withHeader = (bytes: number) =>
    parseLetter(`${'---\nsandy_handoff: 1\nto: b\n#'.padEnd(bytes - 5)}\n---\ntext`, { kind: 'handoff', topic: 't' });
  expect(withHeader(16 * KIB).body).toBe('text');
  expect(() => withHeader(16 * KIB + 2)).toThrow('at most 16 KiB');
});

it('refuses a topic of 65 characters', async () => {
  const { launch } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'])];
  await expect(a.send({ topic: 'x'.repeat(65) })).rejects.toThrow('a topic is 1 to 64');
  const { id } = await a.send({ topic: 'x'.repeat(64) });
  expect(b.inbox()).toEqual([id]);
});

it('scans 2,000 streams of a letter and 4 levels of packing, and refuses more', () => {
  const unpack = (unpacker: Unpacker, content: Buffer) => [...unpacker.contentsOf(content, () => 'it')];
  const packed = (levels: number) => (levels === 0 ? Buffer.from('text') : gzipSync(packed(levels - 1)));
  expect(unpack(new Unpacker(), packed(4))).toHaveLength(4);
  expect(() => unpack(new Unpacker(), packed(5))).toThrow('packed too many times over');
  const [unpacker, stream] = [new Unpacker(), packed(1)];
  expect(times(2000, () => unpack(unpacker, stream)).flat()).toHaveLength(2000);
  expect(() => unpack(unpacker, stream)).toThrow('unpacks to more than sandy reads');
});

it('takes a hand-written file once it has been quiet for 1.5 s', () => {
  const w = world();
  w.write('outbox/handoff_a.md', 'text');
  const takenAfter = (ms: number) => {
    const drafts = new Drafts(join(w.home, 'outbox'));
    return [0, ms].flatMap((now) => drafts.finished(['handoff_a.md'], now));
  };
  expect([1499, 1500].map(takenAfter)).toEqual([[], ['handoff_a.md']]);
});

it('reads 5,000 entries of an outbox at once, and the rest in a later pass', async () => {
  const { launch, handoffs } = town();
  const a = launch('a', ['b']);
  await a.stop();
  fill(a.outbox, 5001, '.md');
  const seen = vi.spyOn(Drafts.prototype, 'atExit').mockReturnValue({ finished: [], cutOff: [] });
  onTestFinished(() => seen.mockRestore());
  const outbox = new Outbox(handoffs, settingsFor('a', ['b']), () => undefined);
  outbox.drain();
  const first = new Set(seen.mock.calls[0][0]);
  const rest = readdirSync(a.outbox).filter((name) => !first.has(name));
  expect([first.size, rest.length]).toEqual([5000, 1]);
  expect(a.notes()).toEqual([expect.stringContaining('reads only 5000 entries of the outbox')]);
  rmSync(join(a.outbox, [...first][0]));
  outbox.drain();
  expect(seen.mock.calls[1][0]).toContain(rest[0]);
});

it('abandons a notice that the sandbox has turned away 50 times, and keeps the letter', async () => {
  const { launch, handoffsOf, view } = town();
  const [a, b] = [launch('a', ['b']), launch('b', ['a'], { autoTurn: true })];
  await b.stop();
  const { id } = await a.send();
  await a.stop();
  const notify = vi.fn(async () => ({ outcome: 'blocked' }));
  const receiver = { notify, obstacle: async () => undefined, showWaiting: vi.fn(), announce: vi.fn() };
  stopClock();
  const notifier = new Notifier(handoffsOf('b'), settingsFor('b', ['a'], { autoTurn: true }), receiver);
  for (let pass = 0; pass < 55; pass++) {
    await notifier.pass();
    vi.advanceTimersByTime(60_000);
  }
  expect([notify.mock.calls.length, view(id).reason, b.inbox()]).toEqual([50, 'notice_abandoned', [id]]);
});

it('lets sandy-handoff wait for 60 s, and then says to wait again', async () => {
  const { launch } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'])];
  const { id } = await a.send();
  await Promise.all([a.stop(), b.stop()]);
  stopClock();
  const waiting = wait.run({
    mailbox: a.mailbox,
    positionals: [id],
    option: () => undefined,
    required: () => 'answered',
  });
  expect(await endsBetween(59_900, 60_100, waiting)).toMatchObject({
    failed: true,
    remark: expect.stringMatching(/after 60 s.*wait again/),
  });
});

it('exits 3 when the host has not answered in 20 s, and the mail goes later', async () => {
  const { launch } = town();
  const [b, a] = [launch('b', ['a']), launch('a', ['b'])];
  await Promise.all([a.stop(), b.stop()]);
  stopClock();
  expect(await endsBetween(19_900, 20_100, a.send())).toMatchObject({
    exitCode: 3,
    fix: expect.stringContaining('Do not send it again'),
  });
  vi.useRealTimers();
  launch('a', ['b']);
  await eventually(b.inbox).toHaveLength(1);
});

/** Mail that waits for a machine whose ssh never answers. */
async function stalled() {
  const w = world();
  const { a, b, meet } = twoMachines();
  w.write('bin/ssh', '#!/bin/sh\ntouch ~/dialled; exec sleep 100', 0o755);
  const { context } = listening(w, { SANDY_HOME: a.home, PATH: `${w.home}/bin:/usr/bin:/bin` });
  await a.box.send();
  await Promise.all([a.box.stop(), b.box.stop()]);
  const arrives = async () => {
    vi.useRealTimers();
    await meet();
    return b.box.inbox().length === 1;
  };
  return { a, context, arrives, hasDialled: () => existsSync(join(w.home, 'dialled')) };
}

it('gives an exchange 60 s, and the mail goes with the next', async () => {
  const { a, context, arrives, hasDialled } = await stalled();
  const timeUp = new AbortController();
  const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(timeUp.signal);
  onTestFinished(() => timeout.mockRestore());
  const exchange = exchangeWith(context, [a.ends], new AbortController().signal);
  await turnUntil(hasDialled);
  timeUp.abort();
  expect([timeout.mock.calls, await exchange]).toEqual([[[60_000]], ['No exchange with host-b: it took too long.']]);
  expect(await arrives()).toBe(true);
});

it('gives the exchange at the end of a run 5 s, and the mail goes with the next', async () => {
  const { a, context, arrives, hasDialled } = await stalled();
  stopClock();
  const stop = startCourier(a.handoffs, context, a.ends);
  const stopping = stop();
  await turnUntil(hasDialled);
  await endsBetween(4999, 5000, stopping);
  expect(await arrives()).toBe(true);
});
