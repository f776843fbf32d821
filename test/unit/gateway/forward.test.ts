import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { relayResponse } from '../../../src/gateway/forward.ts';
import { until } from '../../lab/until.ts';

async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return server.address().port;
}

test('when the server answers before it has the whole body, the connection still serves the next request', async () => {
  const upstream = await serve(({ url }, response) =>
    response.writeHead(url === '/large' ? 413 : 200).end(`for ${url}`),
  );
  const proxy = await serve((incoming, response) => {
    const { url: path, method, headers } = incoming;
    relayResponse(request({ host: '127.0.0.1', port: upstream, path, method, headers }), incoming, response).catch(() =>
      response.destroy(),
    );
  });
  const client = connect(proxy, '127.0.0.1');
  onTestFinished(() => client.destroy());
  let received = '';
  client.on('data', (chunk) => (received += chunk));

  const half = 'x'.repeat(1 << 20);
  client.write(`POST /large HTTP/1.1\r\nHost: a\r\nContent-Length: ${2 * half.length}\r\n\r\nx`);
  await until(() => received.includes('for /large\r\n0\r\n'));
  client.write(`${half}${half.slice(1)}GET /next HTTP/1.1\r\nHost: a\r\n\r\n`);
  await until(() => received.includes('for /next'), { timeoutMs: 4000 });
  expect(received.match(/HTTP\/1\.1 \d+/g)).toEqual(['HTTP/1.1 413', 'HTTP/1.1 200']);
});
