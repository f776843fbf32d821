import { publishedIn } from '../store/durable.ts';
import { waitingFolder } from '../store/handoff-layout.ts';

/** How many stored handoffs wait for an approval or a notice. One folder listing; it writes nothing. */
export function pendingHandoffs(sandyHome: string, sandbox: string): number {
  return publishedIn(waitingFolder(sandyHome, sandbox)).length;
}
