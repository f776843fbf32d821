// Any order of steps, with any of them never taken, is what races and crashes come to: each step is one write.
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PeerError } from '../../../src/agents/delivery/failure.ts';
import { RECEIPT } from '../../../src/cli/peer/receipts.ts';
import { parseStrictly } from '../../../src/cli/peer/strict-json.ts';
import { LedgerStore } from '../../../src/handoff/ledger/store.ts';
import { phaseOf } from '../../../src/handoff/peer/history.ts';
import { publicHandoff } from '../../../src/handoff/peer/public-view.ts';
import { SenderLedger } from '../../../src/handoff/peer/sender-ledger.ts';
import * as steps from '../../../src/handoff/peer/steps.ts';
import { ledgerFolder } from '../../../src/store/handoff-layout.ts';
import { world } from '../../lab/index.ts';

const DAY = 86_400_000;
const SUBMISSIONS = {
  validated: ['not_attempted'],
  refused: ['refused'],
  unknown: ['unknown'],
  submitted: ['submitted'],
  acknowledged: ['submitted'],
  timed_out_unknown: ['submitted', 'unknown'],
};

function scene(home: string, generation: string | null) {
  const now = { utcMs: 1e12, bootId: 'first', monotonicMs: 1000 };
  LedgerStore.create(ledgerFolder(home), () => now);
  const ledger = new SenderLedger(home, undefined, () => ({ ...now }));
  const { id, epoch } = ledger.prepare(randomUUID(), {
    binding: { route: 'claude', target: '9', generation, bodySha256: '', address: '9' },
  });
  const seen = { effects: 0, receipt: undefined, wait: '', vouched: false, restored: false };
  const pass = (ms: number) => Object.assign(now, { utcMs: now.utcMs + ms, monotonicMs: now.monotonicMs + ms });
  const present = (change = {}) => seen.receipt && steps.presentReceipt(ledger, { ...seen.receipt, ...change });
  const actions = {
    send() {
      steps.claimSend(ledger, id, { ack: true, observation: false });
      seen.receipt = steps.fence(ledger, id, generation !== null);
      seen.effects++;
    },
    crashBeforeFence: () => steps.claimSend(ledger, id, { ack: true, observation: true }),
    refuse: () => steps.refuse(ledger, id, 'stale_target'),
    submitted: () => steps.recordAttempt(ledger, id, { outcome: 'submitted' }),
    failed: () => steps.recordAttempt(ledger, id, { outcome: 'refused' }),
    unknown: () => steps.recordAttempt(ledger, id, { outcome: 'unknown' }),
    receipt: () => present() && Object.assign(seen, { vouched: true }),
    otherReceipt: () => present({ receiptId: randomUUID() }) && Object.assign(seen, { vouched: true }),
    forgery: () => expect(present({ capability: 'A'.repeat(43) })).toBeUndefined(),
    confirm: () =>
      steps.confirm(ledger, { ledgerEpoch: epoch, correlationId: id, targetGeneration: 'g' }) &&
      Object.assign(seen, { vouched: true }),
    wait: () => Object.assign(seen, { wait: steps.beginWait(ledger, id, 'acknowledged', 25_000) }),
    stop: () => seen.wait && steps.endWait(ledger, id, seen.wait, { status: 'stopped', reason: 'stopped_by_operator' }),
    second: () => pass(1000),
    minute: () => pass(60_000),
    day: () => pass(DAY),
    month: () => pass(30 * DAY),
    reboot: () => Object.assign(now, { utcMs: now.utcMs + 60_000, bootId: randomUUID(), monotonicMs: 1000 }),
    restore: () => ledger.change(id, () => ({ type: 'quarantined' })),
  };
  const view = (intent, at) => ({ ...publicHandoff(intent, at), phase: phaseOf(intent, at) });
  const look = (at = now) => view(ledger.read(id), at);
  return { actions, look, seen, now };
}

test('every invariant holds after every step', () => {
  const { root } = world();
  const common = fc.constantFrom('send', 'submitted', 'receipt', 'wait', 'second', 'minute');
  const action = fc.oneof(common, fc.constantFrom(...Object.keys(scene(root, null).actions)));
  const states = new Set();
  const property = fc.property(
    fc.constantFrom('g', 'g', 'g', null),
    fc.array(action, { minLength: 6, maxLength: 16 }),
    (generation, names) => {
      const { actions, look, seen, now } = scene(root, generation);
      let before = look();
      for (const name of names) {
        try {
          actions[name]();
        } catch (error) {
          if (!(error instanceof PeerError)) throw error;
          expect({ ...look(), observation: 0, ack: 0 }, `${name} was refused`).toEqual({
            ...before,
            observation: 0,
            ack: 0,
          });
        }
        const after = look();
        const { state, submission, ack, wait, nextActions, phase } = after;
        const isWhole = phase !== 'tombstone' && phase !== 'quarantined';
        states.add(state).add(phase).add(wait.status).add(`late ${ack.late}`);

        expect(seen.effects).toBeLessThanOrEqual(1);
        expect(SUBMISSIONS[state]).toContain(submission.status);
        if (seen.effects === 1) expect(submission.status).not.toBe('not_attempted');
        if (!isWhole) expect(submission.status).toBe('unknown');
        expect(state === 'acknowledged').toBe(ack.status === 'acknowledged');
        expect(state === 'timed_out_unknown').toBe(
          wait.status === 'timed_out_unknown' &&
            ack.status !== 'acknowledged' &&
            ['submitted', 'unknown'].includes(submission.status),
        );
        expect('assurance' in ack).toBe(ack.status === 'acknowledged');
        if (ack.status === 'acknowledged') expect(seen.vouched).toBe(true);
        if (['pending', 'acknowledged'].includes(ack.status)) expect(after.targetGeneration).not.toBeNull();
        if (wait.status === 'satisfied') expect(ack.status).toBe('acknowledged');
        expect('operationId' in wait && 'deadlineAtUtcMs' in wait).toBe(wait.for !== 'none');
        expect(nextActions.includes('reconcile')).toBe(['submitted', 'unknown'].includes(submission.status));
        expect(nextActions.includes('stop_waiting')).toBe(wait.status === 'pending');
        if (nextActions.includes('keep_waiting'))
          expect([seen.receipt !== undefined, ack.status]).toEqual([true, 'pending']);
        expect(after).toMatchObject({
          retry: { allowed: false },
          decisionOwner: 'sender_operator',
          observation: { injectionObserved: false },
        });
        if (isWhole && before.ack.status === 'acknowledged') expect(ack).toEqual(before.ack);
        if (isWhole && before.wait.operationId === wait.operationId && before.wait.status !== 'pending')
          expect(wait).toEqual(before.wait);
        if (now.bootId === 'first')
          expect(look({ ...now, utcMs: now.utcMs + 400 * DAY }), 'after a jump of the wall clock').toEqual(after);
        before = after;
      }
    },
  );
  fc.assert(property, { seed: 9, numRuns: 100 });
  const reached = [
    ...Object.keys(SUBMISSIONS),
    'tombstone',
    'quarantined',
    'satisfied',
    'stopped',
    'late true',
    'late false',
  ];
  expect(reached.filter((state) => !states.has(state))).toEqual([]);
});

test('an early receipt is parked and never backdated; a token expires, but its duplicate does not', () => {
  const { actions, look, now } = scene(world().root, 'g');
  for (const name of ['send', 'wait', 'receipt']) actions[name]();
  expect(look()).toMatchObject({ state: 'unknown', ack: { status: 'pending' } });
  for (const name of ['minute', 'submitted']) actions[name]();
  expect(look()).toMatchObject({
    ack: { late: true, receivedAtUtcMs: now.utcMs },
    wait: { status: 'timed_out_unknown' },
  });
  actions.day();
  expect(actions.receipt).not.toThrow();

  const unused = scene(world().root, 'g');
  for (const name of ['send', 'submitted', 'day']) unused.actions[name]();
  expect(unused.actions.receipt).toThrow('refused');
});

test('history ages across reboots', () => {
  const { actions, look, now } = scene(world().root, 'g');
  for (const name of ['send', 'submitted', 'reboot']) actions[name]();
  expect([look().phase, look({ ...now, utcMs: now.utcMs + 30 * DAY }).phase]).toEqual(['terminal', 'tombstone']);
});

test('no insertion into a receipt changes what it says and still parses, short of another valid value', () => {
  const receipt = {
    schemaVersion: 1,
    kind: 'receipt',
    ledgerEpoch: randomUUID(),
    correlationId: randomUUID(),
    receiptId: randomUUID(),
    capability: 'A'.repeat(43),
    targetGeneration: 'g',
  };
  const text = JSON.stringify(receipt);
  const insertion = fc.oneof(
    fc.constantFrom('.0', 'e0', '"kind":"receipt",', '"__proto__":1,', '/**/', ',', '\0', ' ', '{}'),
    fc.string(),
  );
  const property = fc.property(fc.nat(text.length), insertion, (at, extra) => {
    const changed = text.slice(0, at) + extra + text.slice(at);
    const parsed = parseStrictly(changed, RECEIPT);
    if (parsed?.targetGeneration === 'g') expect(changed.replace(/\s/g, '')).toBe(text);
  });
  expect(parseStrictly(text, RECEIPT)).toEqual(receipt);
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
