import { expect, test, vi } from 'vitest';
import { packRange } from '../../../src/tasks/git/import.ts';
import { GIB, MIB } from '../limits/kit.ts';

/** Real objects of these sizes take git many seconds to make, so here it only reports them. */
function packing(objects: string[]) {
  const line = vi.fn(async () => 'packed');
  const git = { run: async () => Buffer.from('ids'), lines: async () => objects, line };
  return packRange(git, ['tip'], [], '/scratch').catch(({ message }) => ({ message, packed: line.mock.calls.length }));
}

test.each([
  ['blob', 512],
  ['tree', 32],
  ['commit', 4],
  ['tag', 4],
])('a %s of over %i MiB is refused before anything is packed', async (type, size) => {
  expect(await packing([`${type} ${size * MIB}`])).toBe('/scratch/pack-packed');
  expect(await packing([`${type} ${size * MIB + 1}`])).toEqual({
    message: expect.stringMatching(`a ${type} of ${size + 1} MiB .* the limit is ${size} MiB`),
    packed: 0,
  });
});

test('objects of over 4 GiB together are refused before anything is packed', async () => {
  const most = Array(8).fill(`blob ${GIB / 2}`);
  expect(await packing(most)).toBe('/scratch/pack-packed');
  expect(await packing([...most, 'blob 1'])).toEqual({
    message: expect.stringContaining('more than 4 GiB'),
    packed: 0,
  });
});
