import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MAX_ENTRIES } from '../../../src/sync/listing.ts';
import { scan } from '../../../src/sync/scan.ts';
import { synchronise } from '../../../src/sync/synchronise.ts';
import { sendChanges } from '../../../src/sync/transfer.ts';
import { world } from '../../lab/index.ts';
import { fill, MIB } from '../limits/kit.ts';

test('a directory that takes a copy past its entries stays behind, and is named', async () => {
  const w = world();
  const [host, pod] = [w.workspace('host'), w.workspace('pod', { files: { work: 'x' } })];
  fill(join(pod, 'many'), 9);
  const list = (maxEntries: number) => scan(pod, { cache: new Map(), maxEntries });
  const twin = { list: () => list(10), read: async (changes) => sendChanges(pod, changes), write: async () => [] };
  const pair = { root: host, base: new Map(), cache: new Map(), draft: join(w.home, 'draft'), maxBytes: MIB, twin };
  expect([await synchronise(pair), readdirSync(host)]).toEqual([['many'], ['work']]);
  expect((await list(11)).size).toBe(11);
  await expect(list(1)).rejects.toThrow(`${pod} has more than 1 entries`);
  expect(MAX_ENTRIES).toBe(300_000);
});
