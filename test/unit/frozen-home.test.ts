// A SANDY_HOME of format 1, as it lay at /home/me/.sandy while a background sandbox ran.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { lastImage } from '../../src/api/upkeep/survey.ts';
import { relayTelegram } from '../../src/channels/telegram-relay.ts';
import { linkSocketPath } from '../../src/engines/link-socket.ts';
import { publicHandoff } from '../../src/handoff/peer/public-view.ts';
import { SenderLedger } from '../../src/handoff/peer/sender-ledger.ts';
import { readVersions } from '../../src/images/versions.ts';
import { readRunRecord } from '../../src/supervisor/run-record.ts';
import { readStartOptions } from '../../src/supervisor/start-options.ts';
import { world } from '../lab/index.ts';

const NAME = 'app-61d6f6a5';
const FROZEN_AT = 1798184990000;

function thaw() {
  const w = world();
  cpSync(join(import.meta.dirname, '../fixtures/home/v1'), w.sandyHome, { recursive: true });
  const record = join(w.sandyHome, 'run', NAME, 'run.json');
  w.write(record, readFileSync(record, 'utf8').replaceAll('/home/me', w.home));
  vi.useFakeTimers({ now: FROZEN_AT, toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  return { home: w.sandyHome, path: join(w.sandyHome, 'sandboxes', NAME) };
}

test("a sandbox's records open", () => {
  const { home, path } = thaw();
  expect(readRunRecord(home, NAME)).toMatchObject({ hasPanes: true, plan: { network: { mode: 'strict' } } });
  expect(readStartOptions(home, NAME)).toMatchObject({
    agentArgs: ['--verbose'],
    variables: { SANDY_EGRESS_STRICT: '1' },
  });
  expect(lastImage({ path })?.agents).toMatchObject([{ name: 'claude', version: '2.1.358' }]);
  expect(readVersions(path)?.versions).toEqual({ claude: '2.1.358' });
});

test("a stored run's sandbox is reached at the socket that it has mounted", () => {
  const { home } = thaw();
  expect(linkSocketPath(readRunRecord(home, NAME).plan)).toBe(join(home, 'run', NAME, 'link/link.sock'));
});

test('the Telegram relay goes on from its offset', async () => {
  const offsetFile = join(thaw().path, 'telegram-offset.json');
  const call = vi.fn(async () => ({ ok: false, status: 401 }));
  await expect(relayTelegram({ botId: '1', call }, { offsetFile }, {}, new AbortController().signal)).rejects.toThrow();
  expect(call).toHaveBeenCalledWith('getUpdates', expect.objectContaining({ offset: 42 }));
});

test("sandy-peer's send, receipt and wait open", () => {
  const ledger = new SenderLedger(thaw().home);
  const intent = ledger.read('3261bc2b-2b41-42ba-b22b-25a1f1a8a5c8');
  expect(publicHandoff(intent, { utcMs: FROZEN_AT, bootId: 'a later boot', monotonicMs: 0 })).toMatchObject({
    submission: { status: 'submitted' },
    ack: { status: 'acknowledged', assurance: 'token_possession' },
    wait: { for: 'acknowledged', status: 'satisfied' },
  });
});
