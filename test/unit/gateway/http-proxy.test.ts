import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { Gateway, type GatewayOptions } from '../../../src/gateway/index.ts';
import { Traffic } from '../../../src/gateway/traffic.ts';

async function listen(accept: (socket: Socket) => void) {
  const server = createServer({ allowHalfOpen: true }, (socket) => accept(socket.on('error', () => socket.destroy())));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** What a client of the broker gets when the provider answers with these bytes. */
async function answerTo(reply: string) {
  const upstream = await listen((socket) => socket.once('data', () => socket.end(reply, 'latin1')));
  const gateway = new Gateway({
    plan: { mode: 'strict', builtIn: [], allow: [], lan: [], hostPorts: [] } as unknown as GatewayOptions['plan'],
    routes: [{ name: 'model', upstream: `http://127.0.0.1:${upstream}`, secret: 'KEY', header: 'x-api-key' }],
    secrets: { KEY: 'dummy' },
    env: {},
    traffic: new Traffic({ logAllowed: false, log: () => undefined, refused: () => undefined }),
    lateEntries: async () => [],
  });
  const httpProxy = await gateway.http();
  const client = connect(await listen((socket) => httpProxy.serve(socket, { kind: 'proxy' })), '127.0.0.1');
  client.write('GET /model/ HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n');
  return text(client);
}

test.each([
  ['HTTP/1.1 200 Fine\r\nContent-Length: 2\r\n\r\nok', '200 Fine'],
  ['HTTP/1.1 200 O\x01K\r\nContent-Length: 2\r\n\r\nok', '502 Bad Gateway'],
  ['HTTP/1.1 200 O\x7fK\r\nContent-Length: 2\r\n\r\nok', '502 Bad Gateway'],
  ['HTTP/1.1 099 Low\r\nContent-Length: 2\r\n\r\nok', '502 Bad Gateway'],
  ['HTTP/1.1 200 OK\r\nTrailer: X\r\nContent-Length: 2\r\n\r\nok', '502 Bad Gateway'],
  ['not HTTP', '502 Bad Gateway'],
])('the answer %j reaches the client as %s, and throws nothing', { timeout: 3000 }, async (reply, status) => {
  expect((await answerTo(reply)).split('\r\n')[0]).toBe(`HTTP/1.1 ${status}`);
});
