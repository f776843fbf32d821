import { expect, onTestFinished, test, vi } from 'vitest';
import { PeerError } from '../../../src/api/ledger.ts';
import { ledgerOf } from '../../../src/api/library/ledger.ts';
import { SenderLedger } from '../../../src/handoff/peer/sender-ledger.ts';
import { presentReceipt } from '../../../src/handoff/peer/steps.ts';
import { createContext } from '../../../src/host/context.ts';
import { recordingInbox } from '../../e2e/peer/kit.ts';
import { until, world } from '../../lab/index.ts';

async function ledgerWithAgent() {
  const w = world();
  const inbox = await recordingInbox(w, 'Worker');
  const ledger = ledgerOf(() => createContext({ ...w.env }));
  await ledger.init();
  const message = { to: 'worker', body: 'Do it.' };
  const { correlationId } = (await ledger.prepare(message)).handoff;
  return { w, inbox, ledger, correlationId, message: { ...message, correlationId, requestAck: true } };
}

test('a prepared message is sent once, and a wait ends with its receipt', async () => {
  const { w, inbox, ledger, correlationId, message } = await ledgerWithAgent();
  const { ledgerEpoch } = await ledger.init();
  const to = String(inbox.running.child.pid);
  expect(await ledger.targets()).toMatchObject({ ok: true, sessions: [{ to, name: 'Worker', alive: true }] });
  expect(await ledger.status(correlationId)).toMatchObject({ handoff: { state: 'validated', ledgerEpoch } });

  const [first, second] = await Promise.allSettled([ledger.send(message), ledger.send(message)]);
  expect(first.value).toMatchObject({ ok: true, handoff: { state: 'submitted' } });
  expect(second.reason).toBeInstanceOf(PeerError);
  expect(second.reason).toMatchObject({ code: 'peer_refused', reason: 'handoff_already_attempted' });

  const waiting = ledger.wait(correlationId);
  presentReceipt(new SenderLedger(w.sandyHome), JSON.parse(await until(inbox.receipt)));
  expect(await waiting).toMatchObject({ ok: true, handoff: { state: 'acknowledged' } });
  expect(await inbox.messages()).toHaveLength(1);
});

test('a deadline counts from the call, however old the process is', async () => {
  const { ledger, correlationId, message } = await ledgerWithAgent();
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 5 * 3_600_000);
  onTestFinished(() => clock.mockRestore());
  expect(await ledger.send(message)).toMatchObject({ ok: true });

  const controller = new AbortController();
  const waiting = ledger.wait(correlationId, { timeoutMs: 600_000, signal: controller.signal });
  expect((await ledger.status(correlationId)).handoff.wait.status).toBe('pending');
  controller.abort(new Error('enough'));
  await expect(waiting).rejects.toThrow('enough');
  expect((await ledger.status(correlationId)).handoff.wait.status).toBe('stopped');
});

test('a wait that runs out says so, and a bad timeout or id is refused', async () => {
  const { ledger, correlationId, message } = await ledgerWithAgent();
  await ledger.send(message);
  const result = await ledger.wait(correlationId, { timeoutMs: 200 });
  expect(result).toMatchObject({ ok: false, handoff: { state: 'timed_out_unknown' } });
  for (const timeoutMs of [0, Number.NaN, Number.POSITIVE_INFINITY])
    await expect(ledger.wait(correlationId, { timeoutMs })).rejects.toMatchObject({ code: 'invalid_argument' });
  await expect(ledger.send({ ...message, correlationId: '../..' })).rejects.toMatchObject({
    reason: 'handoff_history_unavailable',
  });
});

test('a mistyped option sends nothing and leaves the id unspent', async () => {
  const { inbox, ledger, correlationId, message } = await ledgerWithAgent();
  for (const fault of [
    { dryrun: true },
    { waitFor: 'ack' },
    { timeoutMs: '300' },
    { body: undefined },
    { to: 5 },
    { signal: {} },
  ])
    await expect(ledger.send({ ...message, ...fault })).rejects.toMatchObject({ code: 'invalid_argument' });
  await expect(ledger.send()).rejects.toThrow('send(): the options must be given.');
  expect((await ledger.status(correlationId)).handoff.state).toBe('validated');
  expect((await ledger.send(message)).ok).toBe(true);
  await until(inbox.receipt);
  expect(await inbox.messages()).toHaveLength(1);
});
