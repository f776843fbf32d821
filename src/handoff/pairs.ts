import { rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as v from 'valibot';
import { SandyError } from '../shared/errors.ts';
import { sha256 } from '../shared/hash.ts';
import { prettyJson } from '../shared/json.ts';
import { utcSeconds } from '../shared/text.ts';
import { mark, publishedIn, replaceSynced } from '../store/durable.ts';
import { handoffFolder } from '../store/handoff-layout.ts';
import { hasEntry, readIfIntact } from '../store/stored-json.ts';

/** The operator's last word on two workspaces. `unpaired` overrides every other source of consent. */
export type PairState = 'paired' | 'unpaired';

const PairSchema = v.object({
  version: v.literal(1),
  workspaces: v.array(v.string()),
  state: v.picklist(['paired', 'unpaired']),
  at: v.string(),
});

export function recordPair(sandyHome: string, one: string, other: string, state: PairState): void {
  const file = pairFile(sandyHome, one, other);
  const pair = { version: 1, workspaces: [one, other].sort(), state, at: utcSeconds(new Date()) };
  if (state === 'unpaired') mark(revocationMark(file));
  replaceSynced(file, prettyJson(pair));
  if (state === 'paired') rmSync(revocationMark(file), { force: true });
}

/** A damaged record may have been a revocation, so it counts as one. */
export function isUnpaired(sandyHome: string, one: string, other: string): boolean {
  const file = pairFile(sandyHome, one, other);
  return hasEntry(file) ? readIfIntact(file, PairSchema)?.state !== 'paired' : hasEntry(revocationMark(file));
}

/** The workspaces that the operator paired with this one, and a problem for each record that cannot be read. */
export function pairedWith(sandyHome: string, workspace: string): { peers: string[]; problems: SandyError[] } {
  const folder = join(handoffFolder(sandyHome), 'pairs');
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

function pairFile(sandyHome: string, one: string, other: string): string {
  const key = sha256([one, other].sort().join('\0'));
  return join(handoffFolder(sandyHome), 'pairs', `${key.slice(0, 32)}.json`);
}

/** A second trace of a revocation, so that losing the record does not undo it. */
function revocationMark(pairFile: string): string {
  return join(dirname(pairFile), `.${basename(pairFile, '.json')}.unpaired`);
}
