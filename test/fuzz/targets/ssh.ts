// Both ends of an exchange between two machines, and both ends of sandy-peer's requests, each on a real ledger.
import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import fc from 'fast-check';
import { Deadline } from '../../../src/agents/delivery/deadline.ts';
import { PeerError } from '../../../src/agents/delivery/failure.ts';
import { startHandoffs } from '../../../src/handoff/context.ts';
import { MAX_PARCEL_BYTES, packParcel } from '../../../src/handoff/format/attachments.ts';
import { recordPair } from '../../../src/handoff/pairs.ts';
import { answerRequest, MAX_REQUEST_BYTES } from '../../../src/handoff/peer/remote.ts';
import { remoteMachine } from '../../../src/handoff/peer/ssh.ts';
import { partyAt, recordConsent } from '../../../src/handoff/peers.ts';
import { answer, call } from '../../../src/handoff/remote/greeting.ts';
import { Wire, WireError } from '../../../src/handoff/remote/wire.ts';
import { checkParcel } from '../../../src/handoff/scan/check.ts';
import { spool } from '../../../src/handoff/spool.ts';
import { createContext } from '../../../src/host/context.ts';
import { parseObject } from '../../../src/shared/json.ts';
import { type Input, type Parser, textOf } from '../inputs.ts';
import { assertBounded, assertExpected, attempt, emptyFolder, howeverCut, REFUSED, streamOf } from '../oracles.ts';
import { FILE, parcels } from './front-matter.ts';

const TOKENS = [...'{}[],:"/~.\n', 'a/', '../', '{"sandy_exchange"', '{"is":"noted"}\n', '\\u0000', '\\n', 'AAAA', '@'];
const MAX_OUTPUT_BYTES = 1 << 20;
const OWED = '00000000-0000-4000-8000-000000000001';
const IDS = [OWED, '00000000-0000-4000-8000-000000000002', '00000000-0000-4000-8000-000000000003'];

const userHome = emptyFolder('user');
const programs = emptyFolder('programs');
// Only the stand-in for ssh is on this PATH, so no input can start an agent's program.
const context = createContext({ HOME: userHome, PATH: programs }, undefined, userHome);
const ends = { here: partyAt({ workspace: emptyFolder('user/b') }), there: partyAt({ host: 'far', workspace: '/a' }) };

function open() {
  const report = (error: unknown): never => assert.fail(error as Error);
  return startHandoffs({ sandyHome: context.home, actor: 'fuzz', report });
}

/** A home that is paired with the other machine, and owes it one letter. */
function makeTemplate(): string {
  recordPair(context.home, ends, 'paired');
  recordConsent(context.home, ends.here, { peers: [ends.there], maxHops: 2, holds: false });
  const letter = Buffer.from('---\nsandy_handoff: 1\nto: a\n---\nA question.\n');
  const from = { ...ends.here, launch: 'l', sessionNonce: 'n', sandyVersion: '1.9.0' };
  const routing = { from, to: ends.there, hop: 1, maxHops: 2, delayMs: 0 };
  spool(open(), OWED, checkParcel(FILE, { letter, attachments: [] }, []), routing, () => undefined);
  const copy = emptyFolder('template');
  cpSync(context.home, copy, { recursive: true });
  return copy;
}

const template = makeTemplate();
const resetHome = (): void => cpSync(template, emptyFolder(context.home), { recursive: true });

const id = fc.constantFrom(...IDS);
const facts = fc.subarray([
  'stored',
  'held',
  'approved',
  'notified',
  'notice_unknown',
  'acknowledged',
  'rejected',
  'expired',
  'new',
]);
const receipt = fc.record({ id, maxHops: fc.integer({ min: 1, max: 20 }), facts });
const take = fc
  .tuple(id, parcels)
  .map(([id, parcel]) => ({ do: 'take', id, file: FILE, maxHops: 2, parcel: packParcel(parcel) }));
const note = receipt.map((receipt) => ({ do: 'note', receipt }));
const reply = fc.oneof(
  receipt.map((receipt) => ({ is: 'taken', receipt })),
  fc.record({
    is: fc.constantFrom('refused', 'later'),
    reason: fc.constantFrom('expired', 'quota_spent', 'constructor'),
  }),
);
const turn = fc.array(fc.oneof(take, note), { maxLength: 3 }).map((all) => [...all, { do: 'over', moved: all.length }]);
const NOTED = { is: 'noted' };
const GREETING = { sandy_exchange: [1], sandy: '1.9.0' };
const banner = fc.constantFrom('', 'Welcome!\n', 'no newline');
const script = (before: string, lines: object[]) => ({
  bytes: before + lines.map((line) => `${JSON.stringify(line)}\n`).join(''),
});
const LAST_TURNS = [{ do: 'over', moved: 0 }];

/** Plays the other machine from a script. It counts as parsed if this end got past the greetings, to a letter. */
async function meet(input: Input, speak: (wire: Wire) => Promise<unknown>): Promise<boolean> {
  const { said } = await howeverCut(input, async (chunks) => {
    resetHome();
    const said: string[] = [];
    const output = new Writable({ write: (line, _encoding, done) => done(void said.push(String(line))) });
    const ending = await attempt(WireError, () => speak(new Wire(streamOf(chunks), output)));
    for (const line of said) assert.ok(parseObject(line), 'it sent a line that is no JSON object');
    return { said, isRefused: ending === REFUSED };
  });
  assertBounded(input, said, 2);
  return said.length > 2;
}

const words = textOf(['text', '\n', '"', 'é', '\u2028', '\x1b[2J', '}']);
const address = fc
  .constantFrom('sandy:~/b', 'sandy:task@~/b', 'sandy:far:/a', 'worker', `codex:${OWED}`)
  .map((to) => ({ to }));
const target = { route: 'sandbox', id: ends.here.workspace, generation: null, shown: {} };
const requests = fc
  .oneof(
    fc.boolean().map((all) => ({ do: 'list', options: { all } })),
    address.map((address) => ({ do: 'resolve', address })),
    fc
      .tuple(address, id, words)
      .map(([address, id, body]) => ({ do: 'deliver', address, target, parcel: { id, body, claims: ['From: a'] } })),
    fc
      .tuple(id, fc.constantFrom(undefined, 'answered'))
      .map(([id, what]) => ({ do: 'await', id, for: what, forMs: 0 })),
  )
  .map((request) => ({ bytes: JSON.stringify({ version: 1, forMs: 60_000, ...request }) }));

const answers = fc.tuple(banner, words, fc.boolean()).map(([before, text, isRefusal]) => {
  const result = {
    ...{ sessions: [{ name: text }], errors: [], outcome: 'submitted', receiptId: OWED },
    ...{ target, anchor: { utcMs: 1, bootId: 'b', monotonicMs: 1 }, answer: { id: OWED, body: text, attachments: [] } },
  };
  const line = isRefusal ? { reason: 'target_not_found', error: text, fix: text, exitCode: 2 } : { result };
  return { ...script(before && `${before}\n`, [line]), expected: isRefusal ? REFUSED : text };
});

const printed = join(programs, 'printed');
writeFileSync(join(programs, 'ssh'), `#!/bin/sh\nexec /bin/cat '${printed}'\n`, { mode: 0o755 });

export const parsers: Record<string, Parser> = {
  'the machine that is called': {
    maxBytes: MAX_PARCEL_BYTES + 1000,
    tokens: TOKENS,
    samples: fc
      .tuple(banner, turn, reply, turn)
      .map(([before, first, reply, second]) =>
        script(before, [{ ...GREETING, to: '~/b', from: ['/a'] }, ...first, reply, ...second, ...LAST_TURNS]),
      ),
    check: (input) => meet(input, (wire) => answer(context, ['far'], wire, open)),
  },
  'the machine that calls': {
    maxBytes: MAX_PARCEL_BYTES + 1000,
    tokens: TOKENS,
    samples: fc
      .tuple(banner, reply, turn, fc.array(fc.constant(NOTED), { maxLength: 1 }))
      .map(([before, reply, first, noted]) =>
        script(before, [{ ...GREETING, paired: true, name: 'near' }, reply, ...first, ...noted, ...LAST_TURNS]),
      ),
    check: (input) => meet(input, (wire) => call(open(), context, ends, wire)),
  },
  "sandy-peer's requests": {
    maxBytes: MAX_REQUEST_BYTES,
    tokens: TOKENS,
    samples: requests,
    async check(input) {
      resetHome();
      const text = input.bytes.toString();
      const { do: what, forMs } = parseObject(text) ?? {};
      // A request may rightly ask to wait for a minute.
      const signal = what === 'await' && typeof forMs === 'number' ? AbortSignal.abort() : new AbortController().signal;
      const answered = await answerRequest(context, text, signal);
      // It answers whatever was thrown, but only sandy's own errors come with a fix.
      assert.notEqual(answered.fix, '', String(answered.error));
      assertBounded(input, answered, 4);
      return 'result' in answered;
    },
  },
  "sandy-peer's answers": {
    maxBytes: MAX_OUTPUT_BYTES,
    tokens: [...TOKENS, '{}\n'],
    samples: answers,
    async check(input) {
      writeFileSync(printed, input.bytes);
      const machine = remoteMachine({ context, deadline: new Deadline(600_000) }, 'far');
      const questions = [
        async () => (await machine.awaitAnswer(OWED))?.body,
        async () => (await machine.list({})).sessions[0]?.name,
        () => machine.resolve({ to: 'a' }),
        () => machine.deliver({ to: 'a' }, target, { body: 'text', claims: [] }),
      ];
      const result = await attempt<unknown>(
        PeerError,
        questions[input.choice % (input.expected === undefined ? 4 : 2)],
      );
      assertExpected(input, result);
      assertBounded(input, result, 1);
      return result !== REFUSED;
    },
  },
};
