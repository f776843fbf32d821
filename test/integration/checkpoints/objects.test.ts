import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ObjectStore } from '../../../src/checkpoints/objects.ts';
import { world } from '../../lab/index.ts';

test.each([[['.pack', '.idx']], [['.idx']], [[]]])(
  'content is stored again after an import that left its .keep file, and lost %j',
  async (lost) => {
    const w = world();
    const objects = new ObjectStore(w.workspace('store'), w.env.PATH);
    const store = async () => {
      const content = objects.addBlob(Buffer.from('some work'));
      await objects.flush();
      return content;
    };
    await store();
    const packs = join(objects.repository, 'objects/pack');
    const stem = join(packs, readdirSync(packs)[0].replace(/\.\w+$/, ''));
    w.write(`${stem}.keep`, 'fast-import');
    for (const ending of lost) rmSync(stem + ending);
    expect(String(await objects.read(await store()))).toBe('some work');
    expect(readdirSync(packs).filter((name) => name.endsWith('.keep'))).toEqual([]);
  },
);
