// Every launch reads these records, so this file does without the schema library.

import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { prettyJson } from '../shared/json.ts';
import { utcSeconds } from '../shared/text.ts';
import { publishedIn, replaceSynced } from './durable.ts';
import { handoffFolder } from './layout.ts';

/** The operator's last word on two workspaces. `unpaired` overrides every other source of consent. */
export type PairState = 'paired' | 'unpaired';

interface Pair {
  version: 1;
  workspaces: string[];
  state: PairState;
  at: string;
}

export function recordPair(sandyHome: string, one: string, other: string, state: PairState): void {
  const pair: Pair = { version: 1, workspaces: [one, other].sort(), state, at: utcSeconds(new Date()) };
  replaceSynced(pairFile(sandyHome, one, other), prettyJson(pair));
}

/** A damaged record may have been a revocation, so it counts as one. */
export function isUnpaired(sandyHome: string, one: string, other: string): boolean {
  const text = readText(pairFile(sandyHome, one, other));
  return text !== undefined && parsePair(text)?.state !== 'paired';
}

/** The workspaces that the operator paired with this one, and a problem for each record that cannot be read. */
export function pairedWith(sandyHome: string, workspace: string): { peers: string[]; problems: SandyError[] } {
  const folder = join(handoffFolder(sandyHome), 'pairs');
  const peers: string[] = [];
  const problems: SandyError[] = [];
  for (const name of publishedIn(folder)) {
    const pair = parsePair(readText(join(folder, name)) ?? '');
    if (pair === undefined) {
      problems.push(new SandyError(`${join(folder, name)} is damaged`, 'Run sandy --pair or --unpair again.'));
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

function parsePair(text: string): Pair | undefined {
  try {
    const pair = JSON.parse(text) as Pair;
    return pair.version === 1 && pair.workspaces.every((path) => typeof path === 'string') ? pair : undefined;
  } catch {
    return undefined;
  }
}
