import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { route as codex } from '../../../src/agents/codex/route.ts';
import { Deadline, runBefore } from '../../../src/agents/delivery/deadline.ts';
import { whole } from '../../../src/cli/peer/options.ts';
import { watch } from '../../../src/cli/peer/watch.ts';
import { systemClock } from '../../../src/handoff/ledger/clock.ts';
import { sandboxRoute } from '../../../src/handoff/peer/sandbox-route.ts';
import { SenderLedger } from '../../../src/handoff/peer/sender-ledger.ts';
import { beginWait } from '../../../src/handoff/peer/steps.ts';
import { compact, ensureLedger } from '../../../src/handoff/peer/upkeep.ts';
import { ledgerWithAgent, peer } from '../../e2e/peer/kit.ts';
import { world } from '../../lab/index.ts';
import { KIB, listening, MIB, stopClock, times } from '../limits/kit.ts';

function ledger() {
  const w = world();
  ensureLedger(w.sandyHome);
  const prepare = ({ shown = undefined, daysAgo = 0 } = {}) => {
    const now = systemClock()();
    const then = { ...now, bootId: 'earlier', utcMs: now.utcMs - daysAgo * 86_400_000 };
    const binding = { route: 'claude', target: '9', generation: 'g', bodySha256: '', address: '9', shown };
    const sender = new SenderLedger(w.sandyHome, undefined, () => (daysAgo ? then : now));
    return sender.prepare(randomUUID(), { binding }, Buffer.from(`body of ${daysAgo} days`)).id;
  };
  return { w, prepare, context: listening(w).context, sender: new SenderLedger(w.sandyHome) };
}

test('the 65th wait on an intent is refused, with the commands that still work', () => {
  const { prepare, sender } = ledger();
  const id = prepare();
  const begin = () => beginWait(sender, id, 'acknowledged', 1000);
  times(64, begin);
  expect(begin).toThrow(
    expect.objectContaining({ reason: 'handoff_wait_capacity', fix: expect.stringContaining('watch') }),
  );
  expect(sender.read(id).waits).toHaveLength(64);
});

test('a message of over 4 MB, or over a million characters, is refused and not sent', async () => {
  const { w, inbox } = await ledgerWithAgent();
  const send = (input: string, ...more: string[]) => peer(w, ['send', '--to', 'worker', ...more], { input });
  const heavy = '😀'.repeat(1_000_001);
  expect(await send(heavy)).toMatchObject({ code: 1, error: expect.stringContaining('over 4 MB') });
  expect(await send('', '--message-file', w.write('heavy', heavy, 0o600))).toMatchObject({
    code: 1,
    error: expect.stringContaining('too large'),
  });
  expect(await send('x'.repeat(1_000_001))).toMatchObject({ code: 1, reason: 'message_too_large' });
  expect(await inbox.messages()).toEqual([]);
  expect((await send('x'.repeat(999_000))).code).toBe(0);
});

test.each([
  ['Codex', codex, 31 * KIB, 32 * KIB, 'over 32 KiB'],
  ['a sandbox', sandboxRoute, 256 * KIB, 256 * KIB + 1, 'over 256 KiB'],
])('a message that is too long for %s is refused', (_, route, most, beyond, words) => {
  const compose = (bytes: number) => route.compose({ body: 'x'.repeat(bytes), claims: [] });
  expect(compose(most)).toContain('x'.repeat(most));
  expect(() => compose(beyond)).toThrow(words);
});

test.each([
  ['wait-timeout', 'acknowledged', 1, 60, 30],
  ['watch-timeout', undefined, 1, 60, 30],
  ['wait-timeout', 'answered', 1, 86_400, 600],
  ['interval-ms', undefined, 1000, 5000, 1000],
])('--%s for %s takes %i to %i, and exits 2 beyond', (name, waitFor, least, most, usual) => {
  const read = (value?: number) => whole({ 'wait-for': waitFor, [name]: value?.toString() }, name);
  expect([read(least), read(most), read()]).toEqual([least, most, usual]);
  const refusal = expect.objectContaining({ exitCode: 2, message: expect.stringContaining(`${least} to ${most}`) });
  for (const value of [least - 1, most + 1]) expect(() => read(value)).toThrow(refusal);
});

test("a program's output of 1 MiB counts as no answer", async () => {
  const outputOf = async (bytes: number) =>
    (await runBefore(new Deadline(15_000), ['head', '-c', String(bytes), '/dev/zero'], { PATH: '/usr/bin:/bin' }))
      .stdout;
  expect([(await outputOf(MIB - 1)).length, await outputOf(MIB)]).toEqual([MIB - 1, undefined]);
});

test('compact deletes the bodies that are 30 days old, and no younger one', async () => {
  const { w, prepare, context } = ledger();
  for (const daysAgo of [29, 31]) prepare({ daysAgo });
  expect(compact(context)).toEqual({ compacted: 1 });
  expect((await w.run(['grep', '-rh', 'body of', w.sandyHome])).stdout).toBe('body of 29 days\n');
});

test.each([
  ['a frame of over 16 KiB', 16 * KIB, 0],
  ['256 KiB in all', 14 * KIB, 17],
])('watch ends before %s, and says why', async (_, size, snapshotsEmitted) => {
  const { prepare, context, sender } = ledger();
  const id = prepare({ shown: { name: 'x'.repeat(size) } });
  const frames: string[] = [];
  stopClock();
  const stdout = vi.spyOn(process.stdout, 'write').mockImplementation((text, done) => {
    frames.push(text);
    // Each frame is followed by a change, so that the next sample gives another.
    beginWait(sender, id, 'acknowledged', 1000);
    done();
  });
  onTestFinished(() => stdout.mockRestore());
  const render = ({ json }) => JSON.stringify(json);
  const watching = watch({
    context,
    options: { 'correlation-id': [id] },
    signal: new AbortController().signal,
    render,
  });
  await vi.advanceTimersByTimeAsync(30_000);
  expect([await watching, JSON.parse(frames.at(-1))]).toMatchObject([1, { reason: 'output_limit', snapshotsEmitted }]);
  expect(frames.join('').length).toBeLessThan(256 * KIB);
});
