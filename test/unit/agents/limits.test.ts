import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { main as audit } from '../../../src/agents/claude/hooks/tool-audit.ts';
import { refreshMarketplaces } from '../../../src/agents/claude/plugins.ts';
import { toolCall } from '../../../src/agents/common/entries.ts';
import { world } from '../../lab/index.ts';
import { stopClock } from '../limits/kit.ts';

const place = vi.hoisted(() => ({ home: '' }));
vi.mock('../../../src/shared/layout.ts', async (original) => ({
  ...(await original()),
  get FIXED_HOME() {
    return place.home;
  },
}));

test("the audit keeps 500 characters of a call's arguments", async () => {
  const w = world();
  place.home = w.home;
  w.workspace('.claude');
  const call = JSON.stringify({ tool_name: 'Bash', tool_input: { command: 'x'.repeat(600) } });
  const stdin = vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from([call]));
  onTestFinished(() => stdin.mockRestore());
  expect(await audit()).toBe(0);
  const { args } = JSON.parse(readFileSync(join(w.home, '.claude/tool-audit.jsonl'), 'utf8'));
  expect(args).toBe('{"command":"'.padEnd(500, 'x'));
});

test('the log keeps 2,000 characters of a tool call', () => {
  expect(toolCall('Bash', { command: 'x'.repeat(3000) }, 'c')[0].text).toBe('Bash: '.padEnd(2000, 'x'));
});

test('marketplaces are refreshed once a day', async () => {
  const inside = { home: world().home, seeds: {}, run: vi.fn(async () => undefined) };
  stopClock();
  const counts = [];
  for (const hours of [0, 23, 1, 23]) {
    vi.advanceTimersByTime(hours * 3_600_000);
    await refreshMarketplaces(inside);
    counts.push(inside.run.mock.calls.length);
  }
  expect(counts).toEqual([0, 0, 1, 1]);
});
