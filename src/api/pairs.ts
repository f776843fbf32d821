// Who may hand work to whom, and the exchange with those on other machines.
import { existsSync } from 'node:fs';
import { startHandoffs } from '../handoff/context.ts';
import { addressOf, type End } from '../handoff/format/address.ts';
import { locateEnd } from '../handoff/locate.ts';
import { allPairs, isUnpaired, type Pair, type PairState, pairsOf, recordPair } from '../handoff/pairs.ts';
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
  for (const { there } of pairsOf(context.home, found.here).pairs)
    if (mayBeSame(there, found.there) && addressOf(there) !== addressOf(found.there))
      throw new SandyError(
        'conflict',
        `It is paired with ${addressOf(there)} already, which may be the same folder.`,
        'Use that spelling. For another folder, unpair it and give both as whole paths.',
      );
  return record(context, { ...found, incoming: request.incoming || undefined }, 'paired');
}

/** Stops all handoffs between them at once, and cancels what waits. Gives each pair that it has ended. */
export function unpair(context: Context, request: PairRequest): Pair[] {
  const found = pairFor(context, request);
  const { here, there } = found;
  const { pairs } = pairsOf(context.home, here);
  const alike = pairs.filter((it) => mayBeSame(it.there, there));
  // Only `--pair` makes a peer of a task or of another machine. A slip must not pass for a revocation.
  const needsRecord = [here.task, there.task, there.host].some(Boolean);
  if (needsRecord && alike.length === 0 && !isUnpaired(context.home, here, there))
    throw new SandyError(
      'not_found',
      `${addressOf(here)} is not paired with ${addressOf(there)}, so nothing was changed.`,
      `It is paired with: ${pairs.map((it) => addressOf(it.there)).join(', ') || 'nothing'}`,
    );
  const ended = (alike.length > 0 ? alike : [found]).map((it) => record(context, it, 'unpaired'));
  if (!there.host && !existsSync(there.workspace))
    context.log.warn(`${there.workspace} does not exist. Check the path, unless you removed that workspace.`);
  // A link on that machine can give a folder any other name.
  for (const other of pairs.filter((it) => there.host && it.there.host && !alike.includes(it)))
    context.log.info(`It is still paired with ${addressOf(other.there)}.`);
  for (const fault of new Handoffs(context).faults) context.log.warn(fault);
  return ended;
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

/** This machine does not know the home of another, so it takes `~/dev/api` there for any path that ends in `/dev/api`. */
function mayBeSame(one: End, other: End): boolean {
  const endsAlike = (short: string, whole: string): boolean =>
    short.startsWith('~/') && whole.startsWith('/') && whole.endsWith(short.slice(1));
  const [a, b] = [one.workspace, other.workspace];
  return one.host === other.host && one.task === other.task && (a === b || endsAlike(a, b) || endsAlike(b, a));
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
