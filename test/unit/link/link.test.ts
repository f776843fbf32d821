import { once } from 'node:events';
import { connect } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { listenAt } from '../../../src/host/unix-socket.ts';
import { readFrames, writeFrame } from '../../../src/link/command-stream.ts';
import { GuestEnd } from '../../../src/link/guest-end.ts';
import { HostEnd } from '../../../src/link/host-end.ts';
import { LINK_VERSION } from '../../../src/link/protocol.ts';
import { until, type World, world } from '../../lab/index.ts';

async function supervisor(w: World) {
  const host = new HostEnd();
  const server = await listenAt(join(w.root, 'link'), (socket) => host.accept(socket));
  const end = () => [server.close(), host.close()];
  w.defer(end);
  return { host, end };
}

function guest(w: World, handlers: object) {
  const link = new GuestEnd();
  void link.serve(join(w.root, 'link'), handlers);
  w.defer(() => link.close());
  return link;
}

test('the guest waits for a supervisor, and redials its successor', async () => {
  const w = world();
  guest(w, { showStatus: ({ text }) => ({ text }) });
  for (const text of ['first', 'second']) {
    const { host, end } = await supervisor(w);
    await until(() => host.connected);
    expect(await host.order('showStatus', { text })).toEqual({ text });
    end();
  }
});

test('a dial-back carries bytes both ways, and one that nobody asked for is refused', async () => {
  const w = world();
  const { host } = await supervisor(w);
  const link = guest(w, { run: ({ stream }) => ((echo) => void echo.pipe(echo))(link.dialBack(stream)) });
  await until(() => host.connected);
  const stream = await host.dialBack('run', { run: 'agent' });
  expect(String(await stream.end('echo').toArray())).toBe('echo');
  expect((await once(link.dialBack('1'), 'response'))[0][':status']).toBe(404);
});

test('an oversized reply breaks the link and fails the order', async () => {
  const w = world();
  const { host } = await supervisor(w);
  guest(w, { describe: () => ({ screen: 'x'.repeat(256 << 10) }) });
  await until(() => host.connected);
  await expect(host.order('describe', {})).rejects.toThrow('broke');
});

test.for(['0', `${Number(LINK_VERSION) + 1}`, undefined])('a guest of version %s is refused', async (version) => {
  const w = world();
  const { host } = await supervisor(w);
  const client = connect('http://x', { createConnection: () => connectSocket(join(w.root, 'link')) });
  w.defer(() => client.destroy());
  const statusFor = async (offered: string | undefined) => {
    const control = client.request({ ':method': 'POST', ':path': '/control', 'sandy-link': offered });
    return (await once(control, 'response'))[0][':status'];
  };
  expect([await statusFor(version), host.connected]).toEqual([505, false]);
  // Sandboxes that a release started say '1', and a later supervisor must still adopt them.
  expect([await statusFor('1'), host.connected]).toEqual([200, true]);
});

test('garbage and a second guest leave the first one connected', async () => {
  const w = world();
  const { host } = await supervisor(w);
  guest(w, { stop: () => ({ from: 'first' }) });
  await until(() => host.connected);
  await once(connectSocket(join(w.root, 'link')).end('not http/2 at all, but long enough').resume(), 'close');
  const impostor = connect('http://x', { createConnection: () => connectSocket(join(w.root, 'link')) });
  const [headers] = await once(impostor.request({ ':path': '/control', 'sandy-link': LINK_VERSION }), 'response');
  expect(headers[':status']).toBe(409);
  impostor.destroy();
  expect(await host.order('stop', {})).toEqual({ from: 'first' });
});

test('frames survive any split of the bytes', async () => {
  const frame = fc.record({
    kind: fc.constantFrom('input', 'stdout', 'exit'),
    payload: fc.uint8Array().map(Buffer.from),
  });
  const property = fc.asyncProperty(fc.array(frame), fc.integer({ min: 1, max: 20 }), async (frames, size) => {
    const wire = new PassThrough();
    for (const { kind, payload } of frames) writeFrame(wire, kind, payload);
    const bytes = Buffer.concat(await wire.end().toArray());
    const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
      bytes.subarray(n * size, (n + 1) * size),
    );
    expect(await Readable.from(readFrames(Readable.from(pieces))).toArray()).toEqual(frames);
  });
  await fc.assert(property, { seed: 1 });
});

test('a frame that claims a huge size is refused before it is buffered', async () => {
  await expect(readFrames(Readable.from([Buffer.from([5, 255, 0, 0, 0])])).next()).rejects.toThrow('malformed');
});

test('a guest learns that the supervisor has given up on an order, before it carries that out', async () => {
  const w = world();
  const { host } = await supervisor(w);
  const outcomes: string[] = [];
  const link = guest(w, {
    async run({ stream }) {
      await link.dialBackIfWanted(stream).then(
        () => outcomes.push('wanted'),
        (error) => outcomes.push(error.message),
      );
      return {};
    },
  });
  await until(() => host.connected);
  await host.dialBack('run', { run: 'agent' });
  await host.order('run', { run: 'agent', stream: 'forgotten' });
  expect(outcomes).toEqual(['wanted', 'the order came too late']);
});
