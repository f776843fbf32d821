// Who may hand work to whom, and the exchange with those on other machines.
import { existsSync } from 'node:fs';
import { startHandoffs } from '../handoff/context.ts';
import { addressOf, type End } from '../handoff/format/address.ts';
import { locateEnd } from '../handoff/locate.ts';
import { allPairs, type Pair, type PairState, recordPair } from '../handoff/pairs.ts';
import { partyAt } from '../handoff/peers.ts';
import { dial } from '../handoff/remote/dial.ts';
import type { Context } from '../host/context.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { identifySandbox } from '../store/identity.ts';
import { locateWorkspace } from '../workspace/identity.ts';
import { Handoffs } from './handoffs.ts';

export interface PairRequest {
  /** This end. Default: the current folder. */
  workspace?: string;
  task?: string;
  /** `[HOST:][TASK@]DIR` */
  other: string;
  incoming?: boolean;
}

/** How long a command waits for another machine. */
const EXCHANGE_MS = 60_000;

/** Lets two ends exchange handoffs from their next launches on. It dials nobody. */
export function pair(context: Context, request: PairRequest): Pair {
  const found = pairFor(context, request);
  if (found.there.host === undefined) locateWorkspace(context, found.there.workspace);
  if (request.incoming && found.there.host === undefined)
    throw new SandyError(
      'invalid_argument',
      '--incoming is for a pair with another machine.',
      'Write NAME:DIR, or leave it out.',
    );
  return record(context, { ...found, incoming: request.incoming || undefined }, 'paired');
}

/** Stops all handoffs between them at once, and cancels what waits. The other end need not exist any more. */
export function unpair(context: Context, request: PairRequest): Pair {
  const found = pairFor(context, request);
  const { here, there } = found;
  const known = allPairs(context.home).pairs.filter((it) => addressOf(it.here) === addressOf(here) && it.there.host);
  record(context, found, 'unpaired');
  // A remote path has several spellings, and a revocation must not seem to have worked when it missed.
  if (there.host && known.length > 0 && !known.some((it) => addressOf(it.there) === addressOf(there)))
    throw new SandyError(
      'not_found',
      `${addressOf(here)} was not paired with ${addressOf(there)}.`,
      `It is still paired with: ${known.map((it) => addressOf(it.there)).join(', ')}`,
    );
  if (!there.host && !existsSync(there.workspace))
    context.log.warn(`${there.workspace} does not exist. Check the path, unless you removed that workspace.`);
  for (const fault of new Handoffs(context).faults) context.log.warn(fault);
  return found;
}

/** The pairs whose other machine this one dials. */
export function dialledPairs({ home }: Context): Pair[] {
  return allPairs(home).pairs.filter(({ there, incoming }) => there.host !== undefined && !incoming);
}

/** Sends and fetches the mail and the receipts of these pairs. Gives a sentence for each that had a problem. */
export async function exchangeWith(context: Context, pairs: Pair[], signal: AbortSignal): Promise<string[]> {
  if (pairs.length === 0) return [];
  const report = (error: unknown): void => context.log.warn(errorMessage(error));
  const handoffs = startHandoffs({ sandyHome: context.home, actor: 'operator', report });
  const bounded = AbortSignal.any([signal, AbortSignal.timeout(EXCHANGE_MS)]);
  const outcomes = await Promise.all(
    pairs.map(({ here, there }) => dial(handoffs, context, { here: partyAt(here), there: partyAt(there) }, bounded)),
  );
  signal.throwIfAborted();
  return outcomes.flatMap(({ problem }) => problem ?? []);
}

function pairFor(context: Context, { workspace: given, task, other }: PairRequest): Pair {
  const { workspace } = identifySandbox(locateWorkspace(context, given).path, task);
  const here: End = { workspace, task };
  return { here, there: locateEnd(context, other, workspace) };
}

function record({ home }: Context, found: Pair, state: PairState): Pair {
  if (addressOf(found.here) === addressOf(found.there))
    throw new SandyError(
      'invalid_argument',
      `${addressOf(found.here)} is on both ends.`,
      'Run this in one workspace, and name the other. For one of its tasks, write TASK@',
    );
  recordPair(home, found, state);
  return found;
}
