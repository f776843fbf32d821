// The far end of `ssh.ts`.
import { randomUUID } from 'node:crypto';
import { decode } from '../../agents/delivery/body.ts';
import { Budget } from '../../agents/delivery/budget.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import type { Address, Delivery, ListOptions, Parcel, Target } from '../../agents/delivery/types.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import { isId } from '../format/names.ts';
import { elapsedMs, type Stamp, systemClock } from '../ledger/clock.ts';
import { readBounded } from './input.ts';
import { Journal } from './journal.ts';
import { thisMachine } from './machine.ts';
import { REMOTE_VERSION } from './ssh.ts';

interface Request {
  do: string;
  forMs: number;
  options: ListOptions;
  address: Address;
  target: Target;
  parcel: Parcel;
  anchor: Stamp;
  id: string;
}

const MAX_REQUEST_BYTES = 32 << 20;
const MAX_BUDGET_MS = 60_000;

export async function answerRequest(context: Context, signal: AbortSignal): Promise<JsonObject> {
  try {
    const request = parseObject(
      decode(await readBounded(process.stdin, MAX_REQUEST_BYTES, new Budget(MAX_BUDGET_MS, signal))),
    );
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
  const budget = new Budget(spentMs < 0 ? 0 : performance.now() + Math.min(forMs, MAX_BUDGET_MS) - spentMs, signal);
  const machine = thisMachine(context, budget);
  if (request.do === 'list') return machine.list(request.options);
  if (request.do === 'resolve') return { target: await machine.resolve(address), anchor: clock() };
  if (request.do === 'await') return awaitMail(context, request.id, budget);
  if (budget.isOver)
    return {
      outcome: 'refused',
      reason: 'deadline_before_effect',
      error: 'The request arrived too late.',
    } satisfies Delivery;
  const { body, claims, id } = request.parcel;
  // No postscript: all that comes from another machine stays inside the quote.
  return machine.deliver(address, request.target, { body, claims, id: id && isId(id) ? id : randomUUID() });
}

async function awaitMail({ home }: Context, id: string, budget: Budget): Promise<{ receiptId?: string }> {
  const journal = new Journal(home, id);
  for (; ; await budget.pause(50)) {
    const { acknowledged, mail } = journal.read(id);
    if ((mail && acknowledged) || budget.isOver) return { receiptId: mail && acknowledged?.receiptId };
  }
}
