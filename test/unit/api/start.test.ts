import { expect, test, vi } from 'vitest';
import { startInBackground } from '../../../src/api/background/start.ts';
import { settledStatus } from '../../../src/api/background/status.ts';
import { createContext } from '../../../src/host/context.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { world } from '../../lab/index.ts';

vi.mock('../../../src/api/background/status.ts');

test('a start waits for a silent guest, but not for a supervisor that has ended', async () => {
  const w = world();
  const request = { sandbox: identifySandbox(w.workspace('app')), settings: [], request: { agentArgs: [] } };
  const start = () => startInBackground(createContext({ HOME: w.home }), request, AbortSignal.timeout(10_000));
  const silent = { background: true };
  const status = vi.mocked(settledStatus);

  status.mockResolvedValueOnce(silent).mockResolvedValueOnce(silent);
  status.mockResolvedValue({ background: true, description: { open: true, panes: [] } });
  expect(await start()).toBe(false);

  status.mockResolvedValueOnce(silent).mockResolvedValueOnce(silent).mockResolvedValue(undefined);
  await expect(start()).rejects.toMatchObject({ code: 'start_failed', fix: 'Run the same command again.' });
});
