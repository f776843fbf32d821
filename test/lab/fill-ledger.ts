import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { World } from './world.ts';

/** Adds copies of a prepared intent, without the syncs that would make thousands take minutes. */
export function fillLedger(w: World, id: string, copies: number): void {
  const first = (one: string) => join(w.sandyHome, 'handoff/ledger/intents', one.slice(0, 2), one, '000000.json');
  const text = readFileSync(first(id), 'utf8');
  for (const copy of Array.from({ length: copies }, () => randomUUID())) w.write(first(copy), text.replace(id, copy));
}
