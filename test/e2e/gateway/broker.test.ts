import { expect, test } from 'vitest';
import { DUMMY_KEYS, runThenReport, world } from '../../lab/index.ts';

test.each(['socket', 'stdio'])('Claude Code reaches the model through the broker, over the %s link', async (link) => {
  const w = world({ env: { SANDY_LINK: link } });
  const model = await w.model(runThenReport('echo "key=$ANTHROPIC_API_KEY"'));
  const { code, stdout, stderr } = await w.sandy(['-p', 'go'], { cwd: w.workspace('app') });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain('key=sandy-placeholder-for-anthropic');
  expect(model.requests.at(-1)?.headers['x-api-key']).toBe(DUMMY_KEYS.ANTHROPIC_API_KEY);
  expect(model.heard(DUMMY_KEYS.ANTHROPIC_API_KEY)).toBe(false);
});
