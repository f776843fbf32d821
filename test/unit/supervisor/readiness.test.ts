import { afterEach, expect, test, vi } from 'vitest';
import { awaitPrompts } from '../../../src/supervisor/readiness.ts';

afterEach(() => vi.restoreAllMocks());

/** An agent whose screen changes until it is ready, on a clock that moves a minute at each look. */
function startThatTakes(minutes: number) {
  let minute = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => minute * 60_000);
  const describe = async () => ({
    panes: [{ agent: 'toy', state: ++minute < minutes ? 'starting' : 'ready', screen: `step ${minute}` }],
  });
  return awaitPrompts(
    describe,
    { signIns: { toy: { source: 'a key' } }, sandboxDir: '/nowhere' },
    new AbortController().signal,
  );
}

test('a slow start has ten minutes', async () => {
  expect(await startThatTakes(9)).toEqual([]);
  await expect(startThatTakes(12)).rejects.toThrow('did not reach its prompt');
});
