// The far end of `ssh.ts`.
import { randomUUID } from 'node:crypto';
import { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import type { Address, Delivery, ListOptions, OutgoingMessage, Recipient } from '../../agents/delivery/types.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import type { Stamp } from '../../store/schemas/ledger.ts';
import { isId, OPERATOR } from '../format/names.ts';
import { elapsedMs, systemClock } from '../ledger/clock.ts';
import { type Answer, answerTo } from './answers.ts';
import { thisMachine } from './machine.ts';
import { SenderLedger } from './sender-ledger.ts';
import { REMOTE_VERSION } from './ssh.ts';

interface Request {
  do: string;
  forMs: number;
  options: ListOptions;
  address: Address;
  target: Recipient;
  parcel: OutgoingMessage;
  anchor: Stamp;
  id: string;
  for?: string;
}

export const MAX_REQUEST_BYTES = 32 << 20;
export const MAX_TIMEOUT_MS = 60_000;

/** `text` is absent when the request could not be read. */
export async function answerRequest(
  context: Context,
  text: string | undefined,
  signal: AbortSignal,
): Promise<JsonObject> {
  try {
    const request = parseObject(text);
    if (request?.version !== REMOTE_VERSION)
      throw new PeerError(
        'remote_version_unsupported',
        'The request is cut off, or from another version.',
        'Use the same sandy on both machines.',
      );
    return { result: await carryOut(context, request as unknown as Request, signal) };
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
  const { address, anchor = clock(), forMs } = request;
  const spentMs = anchor.bootId === clock().bootId ? elapsedMs(anchor, clock()) : -1;
  const deadline = new Deadline(spentMs < 0 ? 0 : Math.min(forMs, MAX_TIMEOUT_MS) - spentMs, signal);
  const machine = thisMachine(context, deadline);
  if (request.do === 'list') return machine.list(request.options);
  if (request.do === 'resolve') return { target: await machine.resolve(address), anchor: clock() };
  if (request.do === 'await') return awaitMail(context, request, deadline);
  if (deadline.isOver)
    return {
      outcome: 'refused',
      reason: 'deadline_before_effect',
      error: 'The request arrived too late.',
    } satisfies Delivery;
  const { body, claims, id } = request.parcel;
  // No postscript: all that comes from another machine stays inside the quote.
  return machine.deliver(address, request.target, { body, claims, id: id && isId(id) ? id : randomUUID() });
}

async function awaitMail(
  { home }: Context,
  request: Request,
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
