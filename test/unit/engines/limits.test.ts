import { EventEmitter } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { Duplex, PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { replyOn, SidecarConnection } from '../../../src/engines/kubernetes/connection.ts';
import { layOut } from '../../../src/engines/kubernetes/volumes.ts';
import { prepareMounts } from '../../../src/engines/mount-sources.ts';
import { sendJson } from '../../../src/link/bodies.ts';
import { ResumableStream } from '../../../src/link/resumable.ts';
import { endsBetween, MIB, planner, sparse, stopClock, turnUntil } from '../limits/kit.ts';

test('a .sandy of over 256 MiB is refused, and a smaller one is copied', async () => {
  const { w, cwd, plan } = planner();
  w.write('app/.sandy/notes', 'x');
  const large = sparse(w, 'app/.sandy/tool', 256 * MIB);
  const planned = (await plan()).plan;
  const copy = planned.mounts.find(({ copy }) => copy);
  expect(() => prepareMounts(planned, [copy])).toThrow(`${cwd}/.sandy holds more than 256 MiB.`);
  rmSync(large);
  prepareMounts(planned, [copy]);
  expect(readdirSync(copy.source)).toEqual(['notes']);
});

test('a pod goes without a mounted directory of over 256 MiB, which is named', async () => {
  const { w, plan } = planner();
  const [fits, large] = ['fits', 'large'].map((name) => w.workspace(name));
  sparse(w, 'fits/data', 256 * MIB);
  sparse(w, 'large/data', 256 * MIB + 1);
  const { copies, warnings } = layOut((await plan({ SANDY_MOUNTS: `${fits},${large}` })).plan);
  expect([fits, large].map((path) => copies.some(({ source }) => source === path))).toEqual([true, false]);
  expect(warnings).toContain(`The pod goes without ${large}, since it holds more than 256 MiB.`);
});

/** A connection to a pod whose end of the stream is in this process. After `cut`, kubectl reaches it no more. */
async function podConnection() {
  const pod = new ResumableStream().resume();
  const child = Object.assign(new EventEmitter(), { stdin: new PassThrough(), stdout: new PassThrough() });
  const execInSidecar = vi.fn(() => ({ stdin: new PassThrough().resume(), stdout: new PassThrough(), once: vi.fn() }));
  execInSidecar.mockImplementationOnce(() => {
    // The guest's archive and the greeting come in one write, before the stream begins.
    child.stdin.once('data', () => void pod.carryOver(Duplex.from({ readable: child.stdin, writable: child.stdout })));
    return child;
  });
  const kubectl = { execInSidecar, get: () => Promise.reject(new Error('The cluster does not answer.')) };
  stopClock();
  const connection = await SidecarConnection.open(kubectl, 'pod', { orphanMs: 1 });
  onTestFinished(() => [connection.close(), pod.destroy()]);
  const cut = async () => {
    child.stdout.destroy();
    child.emit('close', 1);
    await turnUntil(() => connection.isDown());
  };
  return { connection, cut };
}

test('a transfer gets 30 minutes', async () => {
  const { connection } = await podConnection();
  expect(await connection.patiently(Promise.resolve('quick'))).toBe('quick');
  expect(
    await endsBetween(30 * 60_000 - 500, 30 * 60_000 + 500, connection.patiently(new Promise(() => undefined))),
  ).toMatchObject({
    code: 'timeout',
    fix: 'Try again, which goes on from there.',
  });
});

test('a transfer waits out 15 s of an outage, and then fails with its cause', async () => {
  const { connection, cut } = await podConnection();
  await cut();
  expect(await endsBetween(14_500, 15_500, connection.patiently(new Promise(() => undefined)))).toMatchObject({
    message: expect.stringContaining('The cluster does not answer.'),
  });
});

test('a volume claim that is full is named, with its setting', async () => {
  const reply = new PassThrough();
  await sendJson(reply, { error: 'ENOSPC: no space left on device' });
  await expect(replyOn(reply)).rejects.toMatchObject({
    message: expect.stringContaining('volume is full'),
    fix: expect.stringContaining('SANDY_KUBERNETES_STORAGE'),
  });
});
