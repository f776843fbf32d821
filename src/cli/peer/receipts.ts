import { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError, usageError } from '../../agents/delivery/failure.ts';
import { isId } from '../../handoff/format/names.ts';
import { report } from '../../handoff/peer/public-view.ts';
import { SenderLedger } from '../../handoff/peer/sender-ledger.ts';
import { type Confirmation, confirm, presentReceipt, type Receipt } from '../../handoff/peer/steps.ts';
import type { Call, Outcome } from './call.ts';
import { intentOutcome } from './call.ts';
import { readStdin } from './input.ts';
import { parseStrictly, type Shape } from './strict-json.ts';

const MAX_BYTES = 4096;
const DEADLINE_MS = 5000;

const is = (wanted: unknown) => (value: unknown) => value === wanted;
const textWhere = (holds: (text: string) => boolean) => (value: unknown) => typeof value === 'string' && holds(value);
const CLAIM: Shape = {
  schemaVersion: is(1),
  ledgerEpoch: textWhere(isId),
  correlationId: textWhere(isId),
  targetGeneration: textWhere((text) => /^[!-~]{1,256}$/.test(text)),
};
export const RECEIPT: Shape = {
  ...CLAIM,
  kind: is('receipt'),
  receiptId: textWhere(isId),
  capability: textWhere((text) => /^[\w-]{43}$/.test(text)),
};

export async function ack(call: Call): Promise<Outcome> {
  const receipt = await readPrivate<Receipt>(call, RECEIPT);
  const result = presentReceipt(new SenderLedger(call.context.home, receipt.correlationId), receipt);
  return { json: result, text: result.duplicate ? 'This receipt was already recorded.' : 'The receipt is recorded.' };
}

export async function confirmReply(call: Call): Promise<Outcome> {
  const claim = await readPrivate<Confirmation>(call, { ...CLAIM, confirmed: is(true) });
  const ledger = new SenderLedger(call.context.home, claim.correlationId);
  return intentOutcome(report(confirm(ledger, claim), ledger.clock()));
}

/** No error repeats any of the input, which may hold a token. */
async function readPrivate<T>({ options, signal }: Call, shape: Shape): Promise<T> {
  if (options.receipt !== '-') throw usageError('Write --receipt -, and give the JSON on stdin.');
  const text = await readStdin(MAX_BYTES, new Deadline(DEADLINE_MS, signal));
  signal.throwIfAborted();
  const value = parseStrictly(text, shape);
  if (value) return value as T;
  const fix = `Give one JSON object, of at most ${MAX_BYTES} bytes and within 5 seconds, with exactly: ${Object.keys(shape).join(', ')}.`;
  throw new PeerError('invalid_receipt', 'That input is not valid.', fix);
}
