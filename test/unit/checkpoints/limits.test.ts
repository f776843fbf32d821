import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MAX_ENTRIES, Survey } from '../../../src/checkpoints/survey.ts';
import { world } from '../../lab/index.ts';
import { fill } from '../limits/kit.ts';

test('once a checkpoint has all its entries, each further directory is skipped', async () => {
  const cwd = world().workspace('app');
  for (const name of ['a', 'b']) fill(join(cwd, name), 5);
  const kindsWith = async (maxEntries: number) => {
    const no = () => false;
    const rules = {
      locate: (path) => join(cwd, path),
      isHidden: no,
      mustCover: no,
      wasIgnored: no,
      maxBytes: 1,
      maxEntries,
    };
    return (await new Survey(rules).run()).children.map(({ kind }) => kind).sort();
  };
  expect([await kindsWith(7), await kindsWith(6)]).toEqual([
    ['folder', 'folder'],
    ['folder', 'too many'],
  ]);
  expect(MAX_ENTRIES).toBe(2_000_000);
});
