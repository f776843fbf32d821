// While a sandbox runs, its supervisor dials each machine that it is paired with. Nothing else does, between commands.
import type { Context } from '../../host/context.ts';
import { within } from '../../shared/waiting.ts';
import { makeFolders } from '../../store/durable.ts';
import { owedFolder } from '../../store/handoff-layout.ts';
import type { Party } from '../../store/schemas/ledger.ts';
import type { HandoffContext } from '../context.ts';
import type { End } from '../format/address.ts';
import { dueInMs, readAllMail } from '../mail.ts';
import { Mailbox } from '../mailbox.ts';
import { isDialled } from '../pairs.ts';
import { partyAt } from '../peers.ts';
import { startFolderJob } from '../relay/folder-job.ts';
import { dial } from './dial.ts';
import { owedTo } from './exchange.ts';
import type { Ends } from './inbound.ts';

/** An answer is most likely just after mail has crossed. From there the pause grows by half each time. */
const PAUSE_MS = { least: 1000, most: 60_000 };
/** How long the end of a run waits for its last mail to go. */
const LAST_CALL_MS = 5000;

/** A sandbox's own pairs with other machines. A task that was made from a patch also serves the pair that brought it. */
export function remoteEndsOf(handoffs: HandoffContext, here: Party, peers: End[]): Ends[] {
  const inbox = here.task === undefined ? [] : new Mailbox(handoffs.sandyHome, here.sandbox).ids();
  const all = [
    ...peers.map((there) => ({ here, there: partyAt(there) })),
    ...readAllMail(handoffs, inbox).map(({ mail }) => ({ here: partyAt(mail.to), there: partyAt(mail.from) })),
  ].filter(({ there }) => there.host !== undefined);
  return [...new Map(all.map((ends) => [ends.here.sandbox + ends.there.sandbox, ends])).values()];
}

/** Gives the function that stops it. Call that once the outbox has been drained. */
export function startCourier(handoffs: HandoffContext, context: Context, ends: Ends): () => Promise<void> {
  const { sandyHome, report } = handoffs;
  const cutOff = new AbortController();
  let pauseMs = PAUSE_MS.least;
  let nextCallAt = 0;
  let isAway = false;
  const soonestMs = (): number =>
    owedTo(handoffs, ends).reduce((least, intent) => Math.min(least, dueInMs(intent, handoffs.clock())), Infinity);
  const mayDial = (): boolean => isDialled(sandyHome, ends);
  const untilDueMs = (): number => Math.min(nextCallAt - performance.now(), isAway ? Infinity : soonestMs());

  const pass = async (): Promise<number> => {
    if (!mayDial()) return PAUSE_MS.most;
    if (untilDueMs() > 0) return untilDueMs();
    const hasDue = soonestMs() <= 0;
    const { moved, problem } = await dial(handoffs, context, ends, cutOff.signal);
    // Mail that is due and did not go must not make this dial without a pause.
    isAway = problem !== undefined || (hasDue && moved === 0);
    pauseMs = moved > 0 ? PAUSE_MS.least : Math.min(PAUSE_MS.most, pauseMs * 1.5);
    nextCallAt = performance.now() + pauseMs;
    return Math.max(PAUSE_MS.least, untilDueMs());
  };
  const watched = owedFolder(sandyHome, ends.there.sandbox);
  makeFolders(watched);
  const job = startFolderJob({ watched, sweepMs: () => PAUSE_MS.most, pass, report });

  return async () => {
    const lastCall = async (): Promise<void> => {
      await job.stop();
      if (!isAway && mayDial() && soonestMs() <= 0) await dial(handoffs, context, ends, cutOff.signal);
    };
    const done = lastCall().catch(report);
    await within(isAway ? 0 : LAST_CALL_MS, done);
    cutOff.abort();
    await done;
  };
}
