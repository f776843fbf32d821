import { once } from 'node:events';
import { connect } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { listenAt } from '../../../src/host/unix-socket.ts';
import { GuestEnd } from '../../../src/link/guest-end.ts';
import { HostEnd } from '../../../src/link/host-end.ts';
import { connectRecycling } from '../../../src/link/read-buffers.ts';
import { until, world } from '../../lab/index.ts';
import { KIB, MIB, stopClock, times, turnUntil } from '../limits/kit.ts';

async function link() {
  const w = world();
  const [path, host, accepted] = [join(w.root, 'link'), new HostEnd(), []];
  const server = await listenAt(path, (socket) => {
    accepted.push(socket);
    host.accept(socket);
  });
  w.defer(() => [server.close(), host.close()]);
  async function guest(handlers = {}) {
    const end = new GuestEnd();
    void end.serve(path, handlers);
    w.defer(() => end.close());
    await until(() => host.connected);
    return end;
  }
  const dial = () =>
    connectSocket(path)
      .on('error', () => undefined)
      .resume();
  return { host, accepted, guest, dial };
}

test('the 1,025th stream waits until another has closed', async () => {
  const { host, guest } = await link();
  const arrived = [];
  host.handle('held', (stream) => arrived.push(stream));
  const end = await guest({ stop: () => ({}) });
  await host.order('stop', {});
  // The stream for orders is one of them.
  times(1024, () => end.open('/held'));
  await until(() => arrived.length >= 1023);
  await host.order('stop', {});
  expect(arrived).toHaveLength(1023);
  arrived[0].close();
  await until(() => arrived.length === 1024);
});

test('a fourth connection is closed, and the guest keeps its own', async () => {
  const { host, accepted, guest, dial } = await link();
  await guest({ stop: () => ({ from: 'the guest' }) });
  times(3, dial);
  await until(() => accepted.length === 4);
  expect(accepted.map(({ destroyed }) => destroyed)).toEqual([false, false, false, true]);
  expect(await host.order('stop', {})).toEqual({ from: 'the guest' });
});

test('an order of over 32 MiB is refused with its cause, and the link stays', async () => {
  const { host, guest } = await link();
  await guest({ showStatus: ({ text }) => ({ length: text.length }) });
  await expect(host.order('showStatus', { text: 'x'.repeat(32 * MIB) })).rejects.toMatchObject({
    message: expect.stringContaining('over 32 MiB'),
    fix: expect.stringContaining('SANDY_CARRY'),
  });
  expect(await host.order('showStatus', { text: 'x'.repeat(MIB) })).toEqual({ length: MIB });
});

test('a connection that has spoken and opens no stream is ended within 10 s, and a silent one stays', async () => {
  const { accepted, dial } = await link();
  stopClock();
  const spoken = dial();
  await turnUntil(() => accepted.length === 1);
  dial();
  const client = connect('http://host', { createConnection: () => spoken }).on('error', () => undefined);
  await once(client, 'localSettings');
  await turnUntil(() => accepted.length === 2);
  await vi.advanceTimersByTimeAsync(9999);
  expect(client.destroyed).toBe(false);
  await vi.advanceTimersByTimeAsync(1);
  await turnUntil(() => client.destroyed);
  expect(accepted[1].destroyed).toBe(false);
});

test('a download that the sandbox does not read is held up at 4 MiB, and then arrives whole', async () => {
  const { host, guest } = await link();
  let sent = 0;
  host.handle('download', async (stream) => {
    stream.respond({ ':status': 200 });
    for (; sent < 8 * MIB; sent += 64 * KIB) await new Promise((done) => stream.write(Buffer.alloc(64 * KIB), done));
    stream.end();
  });
  const download = (await guest({ stop: () => ({}) })).open('/download');
  await until(() => sent >= 4 * MIB - 64 * KIB);
  for (let trip = 0; trip < 20; trip++) await host.order('stop', {});
  expect(sent).toBeLessThan(4.2 * MIB);
  expect(Buffer.concat(await download.toArray()).length).toBe(8 * MIB);
});

test('four downloads get three large buffers on loan, and a fifth reads 64 KiB at a time', async () => {
  const w = world();
  const path = join(w.root, 'server');
  const server = await listenAt(path, (socket) => socket.on('error', () => undefined).write(Buffer.alloc(8 * MIB)));
  w.defer(() => void server.close());
  const downloads = [];
  while (downloads.length < 5) {
    const chunks: Buffer[] = [];
    const socket = connectRecycling({ path }).on('data', (chunk) => chunks.push(chunk));
    w.defer(() => void socket.destroy());
    await until(() => socket.bytesRead === 8 * MIB);
    downloads.push(chunks);
  }
  const loans = downloads.map((chunks) => chunks.filter(({ buffer }) => buffer.byteLength === 2 * MIB).length);
  expect(loans).toEqual([3, 3, 3, 3, 0]);
  expect(Math.max(...downloads[4].map(({ length }) => length))).toBe(64 * KIB);
});
