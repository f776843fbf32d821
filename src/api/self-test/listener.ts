import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';

const MAX_REQUESTS_KEPT = 1000;

/** An HTTP server on the host that records what reaches it. The self-test dials nothing else. */
export interface Listener {
  port: number;
  requests: Pick<IncomingMessage, 'url' | 'headers'>[];
  close(): void;
}

export async function listen(address: string): Promise<Listener> {
  const requests: Listener['requests'] = [];
  const server = createServer(({ url, headers }, response) => {
    if (requests.length < MAX_REQUESTS_KEPT) requests.push({ url, headers });
    response.end();
  });
  await once(server.listen(0, address), 'listening');
  return { port: (server.address() as AddressInfo).port, requests, close: () => server.close().closeAllConnections() };
}
