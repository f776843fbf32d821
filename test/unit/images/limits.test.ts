import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Dialler } from '../../../src/gateway/dialler.ts';
import { downloadPack, latestPackVersion } from '../../../src/images/skill-source.ts';
import { readCapped } from '../../../src/shared/streams.ts';
import { MIB, turnUntil } from '../limits/kit.ts';

vi.mock('../../../src/shared/streams.ts', { spy: true });

const repo = 'https://packs.test/owner/pack';

/** Every request goes to this server on loopback, with no TLS. `timeUp` ends the time that the last one was given. */
async function github(answer) {
  const state = { requests: 0, givenMs: 0, timeUp: () => undefined };
  const server = createServer((_, response) => answer(response, ++state.requests)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  vi.spyOn(Dialler.prototype, 'planDial').mockResolvedValue({});
  vi.spyOn(Dialler.prototype, 'open').mockImplementation(async () => connect(server.address().port, '127.0.0.1'));
  vi.spyOn(Dialler.prototype, 'secure').mockImplementation(async (socket) => socket);
  vi.spyOn(AbortSignal, 'timeout').mockImplementation((givenMs) => {
    const controller = new AbortController();
    Object.assign(state, { givenMs, timeUp: () => controller.abort() });
    return controller.signal;
  });
  onTestFinished(() => [vi.restoreAllMocks(), server.close().closeAllConnections()]);
  return state;
}

test("the look-up of a pack's version gets 5 s, and then finds none", async () => {
  const state = await github((response, count) => count === 1 && response.end('[{"sha":"0123456789abcdef"}]'));
  expect(await latestPackVersion({ env: {} }, {}, { repo })).toBe('0123456789ab');
  const slow = latestPackVersion({ env: {} }, {}, { repo });
  await turnUntil(() => state.requests === 2);
  state.timeUp();
  expect([state.givenMs, await slow]).toEqual([5000, undefined]);
});

test("a pack's download gets 300 s, and the build then fails with that cause", async () => {
  const state = await github((response) => response.write('a start'));
  const download = downloadPack({ env: {} }, {}, repo, 'v1');
  await turnUntil(() => state.requests === 1);
  state.timeUp();
  await expect(download).rejects.toMatchObject({
    code: 'build_failed',
    message: expect.stringContaining('over 300 s'),
  });
  expect(state.givenMs).toBe(300_000);
});

test('a pack of over 512 MiB fails the build with that cause', async () => {
  await github((response) => response.end('the pack'));
  expect(String((await downloadPack({ env: {} }, {}, repo, 'v1'))['source.tar.gz'])).toBe('the pack');
  // Memory that is never written costs nothing, unlike a real download of this size.
  vi.mocked(readCapped).mockResolvedValueOnce(Buffer.alloc(512 * MIB + 1));
  await expect(downloadPack({ env: {} }, {}, repo, 'v1')).rejects.toThrow('the reply is over 512 MiB');
});
