import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../../lab/index.ts';
import { about, ledgerWithAgent, PEER, peer, snapshot, UNKNOWN_ID } from './kit.ts';

test('a late receipt is recorded and rewrites no wait; forged, conflicting and malformed ones are refused', async () => {
  const { w, inbox, prepare, send, ack } = await ledgerWithAgent();
  const id = await prepare();
  const sent = await send(id, '--wait-for', 'acknowledged', '--wait-timeout', '6');
  expect(sent).toMatchObject({
    code: 1,
    handoff: {
      state: 'timed_out_unknown',
      submission: { status: 'submitted' },
      nextActions: ['keep_waiting', 'reconcile'],
    },
  });
  const receipt = await inbox.receipt();
  const { capability } = JSON.parse(receipt);
  const altered = (change: object) => JSON.stringify({ ...JSON.parse(receipt), ...change });
  const before = await snapshot(w);
  for (const forged of [{ capability: 'A'.repeat(43) }, { targetGeneration: 'other' }, { ledgerEpoch: UNKNOWN_ID }]) {
    expect((await ack(altered(forged))).reason).toBe('receipt_operation_refused');
  }
  for (const malformed of [
    altered({ extra: 1 }),
    receipt.replace('{', '{"kind":"receipt",'),
    receipt.replace(':1,', ':1.0,'),
    `${receipt}x`,
    receipt + ' '.repeat(4096),
  ]) {
    expect((await ack(malformed)).reason).toBe('invalid_receipt');
  }
  expect(await snapshot(w)).toBe(before);

  const answers = [await ack(receipt), await ack(receipt), await ack(altered({ receiptId: UNKNOWN_ID }))];
  expect(answers).toMatchObject([{ duplicate: false, classification: 'committed' }, { duplicate: true }, { code: 1 }]);
  const status = await peer(w, about('status', id));
  expect(status.handoff).toMatchObject({
    state: 'acknowledged',
    ack: { assurance: 'token_possession', late: true },
    wait: sent.handoff.wait,
  });
  expect((await peer(w, about('wait', id, '--wait-for', 'acknowledged'))).handoff).toMatchObject({
    wait: { status: 'satisfied' },
    ack: { late: true },
  });
  expect(JSON.stringify([sent, answers, status]) + (await w.run(['grep', '-r', '', w.sandyHome])).stdout).not.toContain(
    capability,
  );

  expect((await peer(w, ['handoff', 'quarantine'])).quarantined).toBe(1);
  expect(await peer(w, about('status', id))).toMatchObject({
    code: 0,
    handoff: {
      state: 'unknown',
      ack: { status: 'pending' },
      wait: { status: 'failed', reason: 'history_unavailable' },
    },
  });
});

test('a wait that cannot be met refuses before any effect, and the operator can vouch for a reply', async () => {
  const { w, inbox, prepare, send } = await ledgerWithAgent();
  expect(await send(await prepare(), '--wait-for', 'delivered')).toMatchObject({
    code: 1,
    handoff: { state: 'refused', wait: { status: 'unsupported' } },
  });
  expect(await send(await prepare(), '--wait-for', 'acknowledged', '--wait-timeout', '5')).toMatchObject({
    code: 1,
    handoff: { state: 'refused', wait: { reason: 'insufficient_budget' } },
  });
  expect(await inbox.messages()).toEqual([]);
  const { correlationId, ledgerEpoch, targetGeneration, observation } = (
    await send(await prepare(), '--observe-delivery')
  ).handoff;
  expect(observation.status).toBe('unsupported');
  const input = JSON.stringify({ schemaVersion: 1, ledgerEpoch, correlationId, targetGeneration, confirmed: true });
  expect((await peer(w, ['handoff', 'confirm', '--receipt', '-'], { input })).handoff.ack).toMatchObject({
    assurance: 'operator_confirmed',
    late: false,
  });
});

test('SIGINT gives 130 with whole JSON, and stdin that stalls ends on time', async () => {
  const { w, message, prepare } = await ledgerWithAgent();
  const id = await prepare();
  const waiting = w.spawnProgram([
    ...PEER,
    'send',
    ...message,
    '--correlation-id',
    id,
    '--wait-for',
    'acknowledged',
    '--json',
  ]);
  await until(async () => (await peer(w, about('status', id))).handoff.state === 'submitted');
  waiting.kill('SIGINT');
  const { code, stdout } = await waiting.done;
  expect([code, JSON.parse(stdout).handoff]).toMatchObject([
    130,
    { state: 'submitted', wait: { status: 'stopped', reason: 'stopped_by_operator' } },
  ]);

  const stalled = [
    ['send', '--to', 'worker', '--request-ack', '--wait-timeout', '6'],
    ['ack', '--receipt', '-'],
  ].map((args) => w.spawnProgram([...PEER, ...args, '--json']).done);
  expect((await Promise.all(stalled)).map((result) => JSON.parse(result.stdout).reason)).toEqual([
    'invalid_message_input',
    'invalid_receipt',
  ]);
  expect((await peer(w, ['handoff', 'list'])).handoffs).toHaveLength(1);
});

test('watch prints changes only, writes nothing, and ends when history goes or its reader stalls', async () => {
  const { w, prepare, send } = await ledgerWithAgent();
  const id = await prepare();
  const watch = (seconds: string) => [...PEER, ...about('watch', id, '--watch-timeout', seconds, '--json')];
  const frames = (text: string) =>
    text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const before = await snapshot(w);
  const quiet = await w.run(watch('2'));
  expect([quiet.code, frames(quiet.stdout), await snapshot(w)]).toMatchObject([
    0,
    [
      { operation: 'watch', event: 'snapshot', sequence: 1, historyPhase: 'prepared' },
      { event: 'end', reason: 'duration_elapsed', snapshotsEmitted: 1 },
    ],
    before,
  ]);

  // The pipe is full before the watch starts, and its reader only waits for the watch to end.
  const stalled = await w.run([
    'bash',
    '-c',
    '{ head -c 65536 /dev/zero; "$@"; echo $? >status; } | until [ -s status ]; do sleep .1; done; cat status',
    'bash',
    ...watch('1'),
  ]);
  expect(stalled.stdout).toBe('1\n');

  const running = w.spawnProgram(watch('60'));
  await running.waitFor(/prepared/);
  await send(id);
  await running.waitFor(/terminal/);
  rmSync(join(w.sandyHome, 'handoff'), { recursive: true });
  const { code, stdout } = await running.done;
  expect([code, frames(stdout).at(-1)]).toMatchObject([
    1,
    { reason: 'history_unavailable', queryContext: 'ledger_missing' },
  ]);
});
