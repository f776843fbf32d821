import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { prettyJson } from '../shared/json.ts';
import { utcSeconds } from '../shared/text.ts';
import { mark, publishedIn, replaceSynced } from '../store/durable.ts';
import { pairFile, pairsFolder, unpairedMark } from '../store/handoff-layout.ts';
import { PairSchema } from '../store/schemas/handoff.ts';
import { hasEntry, readIfIntact } from '../store/stored-json.ts';

/** `unpaired` also overrides `SANDY_HANDOFF_PEERS`. */
export type PairState = 'paired' | 'unpaired';

export function recordPair(sandyHome: string, one: string, other: string, state: PairState): void {
  const file = pairFile(sandyHome, one, other);
  const pair = { version: 1, workspaces: [one, other].sort(), state, at: utcSeconds(new Date()) };
  if (state === 'unpaired') mark(unpairedMark(file));
  replaceSynced(file, prettyJson(pair));
  if (state === 'paired') rmSync(unpairedMark(file), { force: true });
}

/** A damaged record may have been a revocation, so it counts as one. */
export function isUnpaired(sandyHome: string, one: string, other: string): boolean {
  const file = pairFile(sandyHome, one, other);
  return hasEntry(file) ? readIfIntact(file, PairSchema)?.state !== 'paired' : hasEntry(unpairedMark(file));
}

/** The workspaces that the operator paired with this one, and a problem for each record that cannot be read. */
export function pairedWith(sandyHome: string, workspace: string): { peers: string[]; problems: SandyError[] } {
  const folder = pairsFolder(sandyHome);
  const peers: string[] = [];
  const problems: SandyError[] = [];
  for (const name of publishedIn(folder)) {
    const pair = readIfIntact(join(folder, name), PairSchema);
    if (pair === undefined) {
      problems.push(
        new SandyError('damaged_record', `${join(folder, name)} is damaged`, 'Run sandy --pair or --unpair again.'),
      );
    } else if (pair.state === 'paired' && pair.workspaces.includes(workspace)) {
      peers.push(...pair.workspaces.filter((peer) => peer !== workspace));
    }
  }
  return { peers: peers.sort(), problems };
}
