import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Duplex, PassThrough, Readable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { serveEditor } from '../../../src/api/acp/index.ts';
import { sendPrompt } from '../../../src/api/agents.ts';
import { runInForeground } from '../../../src/api/foreground.ts';
import { askUntilAnswered } from '../../../src/api/join.ts';
import { startSandbox } from '../../../src/api/launch.ts';
import { collect } from '../../../src/api/process.ts';
import { run as stop } from '../../../src/cli/commands/stop.ts';
import { hasRemoteStorage } from '../../../src/engines/remote-work.ts';
import { identify } from '../../../src/host/process-identity.ts';
import { listenAt } from '../../../src/host/unix-socket.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { lockDir, runDir, sandboxDir } from '../../../src/store/layout.ts';
import { controlSocket } from '../../../src/supervisor/control/client.ts';
import { lockSandbox } from '../../../src/supervisor/lock.ts';
import { Session } from '../../../src/supervisor/session.ts';
import { world } from '../../lab/index.ts';
import { endsBetween, listening, MIB, stopClock, turnUntil } from '../limits/kit.ts';

vi.mock('../../../src/api/launch.ts');
vi.mock('../../../src/engines/remote-work.ts');

const { signal } = new AbortController();

function host() {
  const w = world();
  return { w, ...listening(w), sandbox: identifySandbox(w.workspace('app')) };
}

test('a prompt of over 100,000 characters is refused before a sandbox is asked', async () => {
  const { context, sandbox } = host();
  const send = (length: number) => sendPrompt(context, sandbox, { text: 'x'.repeat(length) }, signal);
  await expect(send(100_000)).rejects.toMatchObject({ code: 'not_running' });
  await expect(send(100_001)).rejects.toMatchObject({ code: 'limit_exceeded', fix: expect.stringContaining('a file') });
});

test('a command waits 150 s for a sandbox that is starting or ending', async () => {
  const { context, sandbox } = host();
  await lockSandbox(context, sandbox);
  stopClock();
  const asking = askUntilAnswered(context, sandbox, signal, async () => undefined);
  expect(await endsBetween(149_900, 150_100, asking)).toMatchObject({
    exitCode: 1,
    message: expect.stringContaining('does not answer'),
  });
});

test('--send waits 600 s for a sandbox that is starting or ending', async () => {
  const { context, sandbox } = host();
  await lockSandbox(context, sandbox);
  stopClock();
  let failure: unknown;
  sendPrompt(context, sandbox, { text: 'go' }, signal).catch((error) => {
    failure = error;
  });
  // Each try ends in a pause, and only then may the clock move.
  for (; !failure; await turnUntil(() => failure || vi.getTimerCount() > 0))
    vi.advanceTimersByTime(10_000 * vi.getTimerCount());
  expect([performance.now(), failure]).toMatchObject([
    600_000,
    { exitCode: 1, message: expect.stringContaining('does not answer') },
  ]);
});

test.each([
  [30, 'on this machine'],
  [600, 'in a cluster'],
])('--stop gives a supervisor %i s %s, and then exits 5 with its pid', async (seconds, where) => {
  vi.mocked(hasRemoteStorage).mockReturnValue(where === 'in a cluster');
  const { w, context, sandbox } = host();
  const deaf = w.spawnProgram(['sh', '-c', 'trap "echo asked" TERM; echo up; while :; do sleep 0.05; done']);
  w.defer(() => deaf.kill('SIGKILL'));
  await deaf.waitFor(/up/);
  for (const folder of [lockDir, runDir, sandboxDir]) w.workspace(folder('.sandy', sandbox.id));
  symlinkSync(identify(deaf.pid), join(lockDir(w.sandyHome, sandbox.id), 'owner.0'));
  const answer = (socket) => socket.resume().end('{"reply":{"background":true}}\n');
  const server = await listenAt(controlSocket(w.sandyHome, sandbox.id), answer);
  w.defer(() => void server.close());
  stopClock();
  const stopping = stop(context, { flags: new Map([['--workspace', sandbox.workspace]]) });
  await turnUntil(() => deaf.stdout().includes('asked'));
  expect(await endsBetween(seconds * 1000 - 100, seconds * 1000 + 100, stopping)).toMatchObject({
    exitCode: 5,
    message: `The supervisor (pid ${deaf.pid}) did not end in time.`,
  });
});

test('a terminal is attached again 20 times, and then let go with the reason', async () => {
  const breaking = async (breaks: number) => {
    const { context, said } = host();
    const plan = { command: { kind: 'panes' } };
    const nothing = async () => undefined;
    const supervisor = {
      ...{ plan, session: new Session(context, plan, {}, 'none'), openPanes: nothing, run: nothing, diagnose: nothing },
      ...{ reconnected: async () => true, describe: async () => ({ open: false, panes: [] }) },
    };
    let relays = 0;
    const terminal = {
      size: nothing,
      describe: nothing,
      notify: nothing,
      relay: async () => (++relays > breaks ? 0 : undefined),
    };
    return [await runInForeground(supervisor, terminal, signal).catch(({ code }) => code), relays, said.at(-1)];
  };
  expect(await breaking(20)).toEqual([0, 21, undefined]);
  expect(await breaking(99)).toEqual(['sandbox_ended', 21, expect.stringContaining('more than 20 times')]);
});

test("an editor's message that is too long ends the sandbox, with the reason", async () => {
  const { context, said } = host();
  const plan = { guest: { agents: [{ name: 'claude' }] }, workspace: { path: '/app', sandboxPath: '/app' } };
  const supervisor = {
    ...{ plan, session: new Session(context, plan, {}, 'none'), stop: vi.fn(), diagnose: async () => undefined },
    run: async () => new Duplex({ read: () => undefined, write: (_chunk, _encoding, done) => done() }),
  };
  vi.mocked(startSandbox).mockResolvedValue(supervisor);
  const input = new PassThrough().end(Buffer.alloc(32 * MIB + 1, 'x'));
  await expect(serveEditor(context, {}, { input, output: new PassThrough() }, signal)).rejects.toMatchObject({
    code: 'sandbox_ended',
  });
  expect(said).toEqual([expect.stringContaining('a line has more than 33554432 characters')]);
  expect(supervisor.stop).toHaveBeenCalled();
});

test("the library's exec collects 64 MiB, and ends a command that writes more", async () => {
  const abandon = vi.fn();
  const writing = (...chunks: Buffer[]) =>
    collect({
      ...{ stdin: new PassThrough(), stdout: Readable.from(chunks), stderr: Readable.from([]) },
      ...{ exited: Promise.resolve(0), abandon },
    });
  const most = Buffer.alloc(64 * MIB);
  expect((await writing(most)).stdout.length).toBe(64 * MIB);
  await expect(writing(most, Buffer.alloc(1))).rejects.toMatchObject({
    fix: expect.stringContaining('maxOutputBytes'),
  });
  expect(abandon).toHaveBeenCalled();
});
