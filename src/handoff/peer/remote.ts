// The far end of `ssh.ts`.
import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import type { Delivery } from '../../agents/delivery/types.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { type JsonObject, parseEnvelope } from '../../shared/json.ts';
import { StampSchema } from '../../store/schemas/ledger.ts';
import { isId, OPERATOR } from '../format/names.ts';
import { elapsedMs, systemClock } from '../ledger/clock.ts';
import { type Answer, answerTo } from './answers.ts';
import { thisMachine } from './machine.ts';
import { SenderLedger } from './sender-ledger.ts';
import { REMOTE_VERSION, RecipientSchema } from './ssh.ts';

/** No command line holds a longer word. Resolving a path takes many times its size in memory. */
const Word = v.pipe(v.string(), v.maxLength(128 << 10));
/** Beside the fields that they name, these carry each route's own options. */
const Option = v.union([Word, v.boolean()]);
const Address = v.objectWithRest({ to: Word }, Option);
const timing = { forMs: v.number(), anchor: v.optional(StampSchema) };
const RequestSchema = v.variant('do', [
  v.object({ do: v.literal('list'), ...timing, options: v.objectWithRest({ all: v.optional(v.boolean()) }, Option) }),
  v.object({ do: v.literal('resolve'), ...timing, address: Address }),
  v.object({ do: v.literal('await'), ...timing, id: Word, for: v.optional(Word) }),
  v.object({
    do: v.literal('deliver'),
    ...timing,
    address: Address,
    target: RecipientSchema,
    // No postscript: all that comes from another machine stays inside the quote.
    parcel: v.object({ body: v.string(), claims: v.array(v.string()), id: v.optional(v.string()) }),
  }),
]);
type Request = v.InferOutput<typeof RequestSchema>;

export const MAX_REQUEST_BYTES = 32 << 20;
export const MAX_TIMEOUT_MS = 60_000;

/** `text` is absent when the request could not be read. */
export async function answerRequest(
  context: Context,
  text: string | undefined,
  signal: AbortSignal,
): Promise<JsonObject> {
  try {
    const sent = parseEnvelope(text);
    const request = v.safeParse(RequestSchema, sent, { abortEarly: true });
    if (sent?.version !== REMOTE_VERSION || !request.success)
      throw new PeerError(
        'remote_version_unsupported',
        'The request is cut off, or from another version.',
        'Use the same sandy on both machines.',
      );
    return { result: await carryOut(context, request.output, signal) };
  } catch (error) {
    const { fix, exitCode } = error instanceof SandyError ? error : { fix: '', exitCode: 1 };
    return {
      reason: error instanceof PeerError ? error.reason : 'remote_failure',
      error: errorMessage(error),
      fix,
      exitCode,
    };
  }
}

async function carryOut(context: Context, request: Request, signal: AbortSignal): Promise<unknown> {
  const clock = systemClock();
  const { anchor = clock(), forMs } = request;
  const spentMs = anchor.bootId === clock().bootId ? elapsedMs(anchor, clock()) : -1;
  const deadline = new Deadline(spentMs < 0 ? 0 : Math.min(forMs, MAX_TIMEOUT_MS) - spentMs, signal);
  const machine = thisMachine(context, deadline);
  if (request.do === 'list') return machine.list(request.options);
  if (request.do === 'resolve') return { target: await machine.resolve(request.address), anchor: clock() };
  if (request.do === 'await') return awaitMail(context, request, deadline);
  if (deadline.isOver)
    return {
      outcome: 'refused',
      reason: 'deadline_before_effect',
      error: 'The request arrived too late.',
    } satisfies Delivery;
  const { address, target, parcel } = request;
  return machine.deliver(address, target, { ...parcel, id: parcel.id && isId(parcel.id) ? parcel.id : randomUUID() });
}

async function awaitMail(
  { home }: Context,
  request: Extract<Request, { do: 'await' }>,
  deadline: Deadline,
): Promise<{ receiptId?: string; answer?: Answer }> {
  const ledger = new SenderLedger(home, request.id);
  for (; ; await deadline.pause(50)) {
    const intent = ledger.read(request.id);
    const receiptId = intent.mail && intent.acknowledged?.receiptId;
    // What two sandboxes tell each other is not for this caller.
    const answer =
      request.for === 'answered' && intent.mail?.from.sandbox === OPERATOR ? answerTo(ledger, intent) : undefined;
    if ((request.for === 'answered' ? answer : receiptId) || deadline.isOver) return { receiptId, answer };
  }
}
