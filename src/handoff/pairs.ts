import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { prettyJson } from '../shared/json.ts';
import { byteOrder, utcSeconds } from '../shared/text.ts';
import { mark, publishedIn, removeSynced, replaceSynced } from '../store/durable.ts';
import { pairFile, pairsFolder, unpairedMark } from '../store/handoff-layout.ts';
import { PairSchema } from '../store/schemas/handoff.ts';
import { hasEntry, readIfIntact } from '../store/stored-json.ts';
import { addressOf, type End, parseAddress } from './format/address.ts';

/** `unpaired` also overrides `SANDY_HANDOFF_PEERS`. */
export type PairState = 'paired' | 'unpaired';

export interface Pair {
  /** This end is on this machine. */
  here: End;
  there: End;
  /** This machine never dials the other. */
  incoming?: boolean;
}

export function recordPair(sandyHome: string, { here, there, incoming }: Pair, state: PairState): void {
  const file = fileOf(sandyHome, here, there);
  const workspaces = [here, there].map(addressOf).sort();
  if (state === 'unpaired') mark(unpairedMark(file));
  replaceSynced(file, prettyJson({ version: 1, workspaces, state, at: utcSeconds(new Date()), incoming }));
  if (state === 'paired') rmSync(unpairedMark(file), { force: true });
}

/** A damaged record may have been a revocation, so it counts as one. */
export function isUnpaired(sandyHome: string, one: End, other: End): boolean {
  const file = fileOf(sandyHome, one, other);
  return hasEntry(file) ? readIfIntact(file, PairSchema)?.state !== 'paired' : hasEntry(unpairedMark(file));
}

/** Each pair as each of its ends on this machine sees it, and a problem for each record that cannot be read. */
export function allPairs(sandyHome: string): { pairs: Pair[]; problems: SandyError[] } {
  const folder = pairsFolder(sandyHome);
  const pairs: Pair[] = [];
  const problems: SandyError[] = [];
  for (const name of publishedIn(folder)) {
    const { state, workspaces = [], incoming } = readIfIntact(join(folder, name), PairSchema) ?? {};
    const [one, other] = workspaces.map(parseAddress);
    if (state === undefined)
      problems.push(
        new SandyError('damaged_record', `${join(folder, name)} is damaged`, 'Run sandy --pair or --unpair again.'),
      );
    else if (state === 'paired' && one && other)
      pairs.push({ here: one, there: other, incoming }, { here: other, there: one, incoming });
  }
  return { pairs: pairs.filter(({ here }) => here.host === undefined), problems };
}

export function pairsOf(sandyHome: string, end: End): ReturnType<typeof allPairs> {
  const { pairs, problems } = allPairs(sandyHome);
  const own = pairs.filter(({ here }) => addressOf(here) === addressOf(end));
  return { pairs: own.sort((a, b) => byteOrder(addressOf(a.there), addressOf(b.there))), problems };
}

/** Whether they are paired, and this machine is one that dials. */
export function isDialled(sandyHome: string, { here, there }: Pair): boolean {
  const pair = readIfIntact(fileOf(sandyHome, here, there), PairSchema);
  return there.host !== undefined && pair?.state === 'paired' && !pair.incoming;
}

/** A later task of the same name must not inherit them. A revocation stays. */
export function forgetPairsOf(sandyHome: string, end: End): void {
  for (const { here, there } of pairsOf(sandyHome, end).pairs) removeSynced(fileOf(sandyHome, here, there));
}

function fileOf(sandyHome: string, one: End, other: End): string {
  return pairFile(sandyHome, addressOf(one), addressOf(other));
}
