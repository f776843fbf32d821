// What the host makes of a sandbox's reports. The test stands in for an agent that writes them itself.
import { once } from 'node:events';
import { cpSync, statSync } from 'node:fs';
import { connect } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linkSocketPath } from '../../src/engines/link-socket.ts';
import { identifySandbox } from '../../src/store/identity.ts';
import { sandboxDir } from '../../src/store/layout.ts';
import { appendToAgentLog, readAgentLog } from '../../src/supervisor/activity/agent-log.ts';
import { world } from '../lab/index.ts';
import { supervised } from './supervised.ts';

test.runIf(process.platform === 'linux')(
  'forged reports are dropped or kept within bounds, and hold no key',
  async () => {
    const w = world({ env: { SANDY_CHECKPOINTS: '0' } });
    const box = await supervised(w);
    const { plan } = box.supervisor;
    const link = connect('http://supervisor', { createConnection: () => connectSocket(linkSocketPath(plan)) });
    w.defer(() => link.destroy());
    const entry = { agent: 'claude', kind: 'message', conversation: 'c' };
    const reports = [
      { agent: 'claude', activity: 'waiting' },
      { agent: 'claude', activity: '\x1b[2J' },
      { agent: 'nobody', activity: 'idle' },
      { ...entry, kind: 'approval', text: 'x' },
      { ...entry, text: 7 },
      { ...entry, text: `the key is ${w.env.ANTHROPIC_API_KEY}`, at: 'forged', extra: 1 },
      { ...entry, text: 'x'.repeat(300_000) },
    ];
    const stream = link.request({ ':method': 'POST', ':path': '/activity' }).resume();
    await once(stream.end(reports.map((it) => `${JSON.stringify(it)}\n`).join('')), 'close');

    expect(await box.call('activity', {})).toEqual({ agents: [{ agent: 'claude', activity: 'waiting' }] });
    expect(readAgentLog(plan.sandboxDir)).toEqual([
      { ...entry, at: expect.stringMatching(/^20/), text: 'the key is [redacted]' },
      {
        ...entry,
        at: expect.anything(),
        text: expect.stringMatching(/^x{99950}\n\[sandy left out 100100 characters\]\nx{99950}$/),
      },
    ]);
    expect((await box.sh('echo works')).stdout).toBe('works\n');
  },
);

test('the log keeps its newest entries within its cap', () => {
  const folder = world().workspace('sandbox');
  for (let count = 0; count < 100; count++) appendToAgentLog(folder, { count, text: 'x'.repeat(200_000) });
  const counts = readAgentLog(folder).map(({ count }) => count);
  expect(counts).toEqual(Array.from({ length: counts.length }, (_, index) => 100 - counts.length + index));
  expect(counts.length).toBeGreaterThan(20);
  expect(statSync(join(folder, 'agents.older.jsonl')).size).toBeLessThan(4.3 * 2 ** 20);
});

test('a stored log of format 1 is shown, and a bad timeout is named', async () => {
  const w = world({ env: { TZ: 'UTC' } });
  const cwd = w.workspace('app');
  expect(await w.sandy(['--logs'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has not run in'),
  });
  cpSync(join(import.meta.dirname, '../fixtures/activity'), sandboxDir(w.sandyHome, identifySandbox(cwd).id), {
    recursive: true,
  });
  expect((await w.sandy(['--logs'], { cwd })).stdout.split('\n')).toEqual([
    '06:26:28 claude prompt Mend it',
    '06:26:29 claude did    Bash: npm test',
    '06:26:31 claude said   Mended.',
    '                       All pass.',
    '',
  ]);
  for (const seconds of ['0', '5m', '1e99', '2147484'])
    expect(await w.sandy(['--wait', '--timeout', seconds], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('takes seconds'),
    });
});
