import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KEY_HELPER } from '../../../src/agents/claude/keys.ts';
import { agentNamed } from '../../../src/agents/index.ts';
import { readAdditions } from '../../../src/gateway/stored.ts';
import { listenAt } from '../../../src/host/unix-socket.ts';
import { GuestEnd } from '../../../src/link/guest-end.ts';
import { sandboxDir } from '../../../src/store/layout.ts';
import { activityService } from '../../../src/supervisor/services/activity.ts';
import { backgroundSetupService } from '../../../src/supervisor/services/background-setup.ts';
import { gatewayService } from '../../../src/supervisor/services/gateway.ts';
import { notificationService } from '../../../src/supervisor/services/notifications.ts';
import { Session } from '../../../src/supervisor/session.ts';
import { CommandStore } from '../../../src/supervisor/tokens/command-store.ts';
import { TokenKeeper } from '../../../src/supervisor/tokens/keeper.ts';
import { showUnread, UnreadLog } from '../../../src/supervisor/unread-log.ts';
import { until, world } from '../../lab/index.ts';
import { endsBetween, KIB, listening, stopClock, times, turnUntil } from '../limits/kit.ts';

function sessionWith(plan = {}) {
  const w = world();
  const { context, said } = listening(w);
  const whole = {
    ...{
      sandbox: { id: 'app', workspace: w.home },
      command: { kind: 'headless' },
      guest: { agents: [{ name: 'claude' }] },
    },
    ...{
      home: w.sandyHome,
      sandboxDir: w.workspace('sandbox'),
      runDir: w.workspace('run'),
      mountsDir: w.workspace('mounts'),
    },
    ...plan,
  };
  const session = new Session(context, whole, { host: {}, guest: { env: {}, agents: {} } }, 'none');
  w.defer(() => Promise.all(session.cleanUps.map((cleanUp) => cleanUp())));
  /** The guest's real end of the link, which obeys with these handlers. */
  async function connect(handlers: object) {
    const [path, guest] = [join(w.root, 'link'), new GuestEnd()];
    const server = await listenAt(path, (socket) => session.link.accept(socket));
    w.defer(() => [guest.close(), server.close(), session.link.close()]);
    void guest.serve(path, handlers);
    await until(() => session.link.connected);
  }
  return { w, session, said, connect };
}

test("30 of the sandbox's warnings are shown, then that there are more, and the host's still pass", () => {
  const { session, said } = sessionWith();
  session.passOnWarnings(times(300, (n) => `inside ${n + 1}`));
  session.warn('network', 'of the host');
  expect(said.slice(29)).toEqual(['inside 30', 'The sandbox has more warnings than sandy will show.', 'of the host']);
});

test('a warning of over 2,000 characters ends in an ellipsis', () => {
  const { session, said } = sessionWith();
  for (const length of [2000, 2001]) session.warn('guest', 'x'.repeat(length));
  expect(said).toEqual(['x'.repeat(2000), `${'x'.repeat(1999)}…`]);
});

test('past 1 MiB of unread messages the rest are dropped, and their reader is told', () => {
  const w = world();
  w.workspace(sandboxDir('.sandy', 'app'));
  const shownOf = (count: number) => {
    const [unread, { context, said }] = [new UnreadLog(w.sandyHome, 'app'), listening(w)];
    for (let n = 1; n <= count; n++) unread.append(`${`message ${n}.`.padEnd(KIB - 1)}\n`);
    showUnread(context, 'app');
    return said.join('');
  };
  expect(shownOf(1024)).toMatch(/message 1024\.\s*$/);
  expect(shownOf(1100)).toMatch(/message 1025\.\s*Those messages filled the 1 MiB .* dropped\.$/);
});

test.each([
  ['a 401', Number.POSITIVE_INFINITY, (keeper) => keeper.refused({ value: 'old' })],
  ['a failure', 1, (keeper) => keeper.check()],
])('after %s a token is renewed five times, then once a minute', async (_, expiresAt, ask) => {
  stopClock();
  const renew = vi.fn(async () => 'it failed');
  const store = { marginMs: 0, read: async () => ({ value: 'old', expiresAt }), renew, complaint: String };
  const keeper = new TokenKeeper(store, () => undefined);
  const counts = [];
  for (const pauseMs of [0, 59_000, 2000]) {
    vi.advanceTimersByTime(pauseMs);
    for (let n = 0; n < 20; n++) {
      await ask(keeper);
      await keeper.settled();
    }
    counts.push(renew.mock.calls.length);
  }
  expect(counts).toEqual([5, 5, 6]);
});

test('a request waits 60 s for a renewal, and is then told that it is slow', async () => {
  stopClock();
  const store = {
    marginMs: 0,
    read: async () => undefined,
    renew: () => new Promise(() => undefined),
    complaint: String,
  };
  const fresh = new TokenKeeper(store, () => undefined).fresh();
  expect(await endsBetween(59_999, 60_000, fresh)).toBe('its renewal has taken over 60 s');
});

test('a key helper is ended after 60 s', async () => {
  const w = world();
  const host = { agent: agentNamed('claude'), context: listening(w).context, workspace: { path: w.workspace('app') } };
  stopClock();
  const renewal = new CommandStore(host, KEY_HELPER, { 'apiKeyHelper:command': 'sleep 100' }).renew(undefined);
  expect(await endsBetween(59_999, 60_000, renewal)).toBe('it did not end within 60 s');
});

test('set-up in the background that takes over 30 minutes is a warning', async () => {
  const { session, said, connect } = sessionWith();
  await connect({ doChores: () => new Promise(() => undefined) });
  backgroundSetupService(session);
  stopClock();
  session.events.emit({ type: 'ready' });
  await vi.advanceTimersByTimeAsync(30 * 60_000 - 1);
  expect(said).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect(said).toEqual([expect.stringContaining('set-up has not finished in 30 minutes')]);
});

test("strict mode lists the first 16 of the image's apt sources", async () => {
  const { session, connect } = sessionWith({ network: { mode: 'strict', builtIn: [], allow: [], published: [] } });
  await connect({ aptSources: () => ({ urls: times(17, (n) => `https://apt${n + 1}.example.com/debian`) }) });
  await gatewayService(session);
  session.events.emit({ type: 'ready' });
  const listed = await until(() => readAdditions(session.plan.runDir).builtIn.join());
  expect(listed).toContain('apt16.');
  expect(listed).not.toContain('apt17.');
});

test('after 100 reports in a second the sandbox must wait, and past 1,000 they are dropped', async () => {
  const { session } = sessionWith();
  const handle = vi.spyOn(session.link, 'handle');
  stopClock();
  activityService(session);
  const stream = Object.assign(new PassThrough(), { respond: () => undefined });
  handle.mock.calls[0][1](stream, {});
  let taken = 0;
  session.agents.onEntry(() => taken++);
  const report = async (count: number) => {
    stream.write(
      `${JSON.stringify({ agent: 'claude', kind: 'message', text: 'x', conversation: 'c' })}\n`.repeat(count),
    );
    await vi.advanceTimersByTimeAsync(0);
    return [taken, stream.isPaused()];
  };
  expect([await report(100), await report(1), await report(1)]).toEqual([
    [100, false],
    [101, true],
    [101, true],
  ]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(await report(5000)).toEqual([101 + 1000, true]);
});

test('an agent gets one notification in 5 s, which is the latest', async () => {
  const { w, session } = sessionWith({ daemon: true, notify: { command: 'echo $NOTIFY_EVENT >>~/shown' } });
  const shown = () => (existsSync(join(w.home, 'shown')) ? readFileSync(join(w.home, 'shown'), 'utf8') : '');
  stopClock();
  notificationService(session);
  for (const activity of ['idle', 'waiting']) session.agents.set('claude', activity);
  await vi.advanceTimersByTimeAsync(0);
  await turnUntil(() => shown() === 'waiting\n');
  // Of the timers that the job sets, only the one for its next run is left once the command has ended.
  const rested = vi.spyOn(globalThis, 'setTimeout');
  onTestFinished(() => rested.mockRestore());
  for (const activity of ['working', 'idle', 'working', 'waiting', 'exited']) session.agents.set('claude', activity);
  await turnUntil(() => rested.mock.calls.some(([, delayMs]) => delayMs === 5000));
  expect(shown()).toBe('waiting\n');
  await vi.advanceTimersByTimeAsync(5000);
  await turnUntil(() => shown() !== 'waiting\n');
  expect(shown()).toBe('waiting\nexited\n');
});
