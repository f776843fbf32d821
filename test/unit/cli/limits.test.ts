import { expect, test, vi } from 'vitest';
import { diff } from '../../../src/api/checkpoints/inspect.ts';
import { noChanges } from '../../../src/checkpoints/changes.ts';
import { review } from '../../../src/cli/top/review.ts';

vi.mock('../../../src/api/checkpoints/inspect.ts');

test.each([
  ['20,000 lines', (more) => '+x\n'.repeat(20_000 + more)],
  ['2,000 characters in a line', (more) => `${'+'.repeat(2000 + more)}\n`],
])('the dashboard shows %s of a diff, and says where the rest is', async (_, patchWith) => {
  const pageFor = async (patch: string) => {
    vi.mocked(diff).mockResolvedValue({ ...noChanges(), patch: Buffer.from(patch) });
    const screen = { say: vi.fn(), read: vi.fn() };
    await review({ screen, row: { workspace: '/app', state: 'stopped' }, sandbox: { workspace: '/app' } });
    return screen.read.mock.calls[0][0];
  };
  const [whole, cut] = [await pageFor(patchWith(0)), await pageFor(patchWith(1))];
  expect([whole.notes, cut.notes]).toEqual([[], ['This is cut short. For all of it: sandy --diff']]);
  expect(cut.quote).toEqual(whole.quote);
});
