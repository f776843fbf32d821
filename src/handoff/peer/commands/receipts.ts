import { decode } from '../../../agents/delivery/body.ts';
import { Budget } from '../../../agents/delivery/budget.ts';
import { PeerError, usageError } from '../../../agents/delivery/failure.ts';
import { isId } from '../../format/names.ts';
import type { Call, Outcome } from '../call.ts';
import { readBounded } from '../input.ts';
import { Journal } from '../journal.ts';
import { report } from '../public-view.ts';
import { type Claim, confirm, presentReceipt, type Receipt } from '../steps.ts';
import { parseStrictly, type Shape } from '../strict-json.ts';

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
  const result = presentReceipt(new Journal(call.context.home, receipt.correlationId), receipt);
  return { json: result, text: result.duplicate ? 'This receipt was already recorded.' : 'The receipt is recorded.' };
}

export async function confirmReply(call: Call): Promise<Outcome> {
  const claim = await readPrivate<Claim>(call, { ...CLAIM, confirmed: is(true) });
  const journal = new Journal(call.context.home, claim.correlationId);
  return report(confirm(journal, claim), journal.clock());
}

/** No error repeats any of the input, which may hold a token. */
async function readPrivate<T>({ options, signal }: Call, shape: Shape): Promise<T> {
  if (options.receipt !== '-') throw usageError('Write --receipt -, and give the JSON on stdin.');
  const bytes = await readBounded(process.stdin, MAX_BYTES, new Budget(performance.now() + DEADLINE_MS, signal));
  signal.throwIfAborted();
  const value = parseStrictly(decode(bytes), shape);
  if (value) return value as T;
  const fix = `Give one JSON object, of at most ${MAX_BYTES} bytes and within 5 seconds, with exactly: ${Object.keys(shape).join(', ')}.`;
  throw new PeerError('invalid_receipt', 'That input is not valid.', fix);
}
