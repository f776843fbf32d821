import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { reset, splice } from '../link/splice.ts';
import { errorCode, SandyError } from '../shared/errors.ts';
import type { PublishedPort } from './types.ts';

const MAX_CLIENTS = 256;

/** Listens on the host's loopback, and joins each client to what `dialIn` opens. Returns a function that stops it. */
export async function publish(
  { host, sandbox }: PublishedPort,
  dialIn: () => Promise<Duplex>,
  warn: (text: string) => void,
): Promise<() => void> {
  const clients = new Set<Socket>();
  const server: Server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    clients.add(client.on('error', () => client.destroy()).once('close', () => clients.delete(client)));
    dialIn().then(
      (stream) => splice(client, stream),
      () => reset(client),
    );
  });
  server.maxConnections = MAX_CLIENTS;
  server.once('drop', () =>
    warn(`Port ${host} has ${MAX_CLIENTS} clients, so sandy turns more away until some close.`),
  );
  await once(server.listen(host, '127.0.0.1'), 'listening').catch((error) => {
    const why = errorCode(error) === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${errorCode(error)})`;
    throw new SandyError(
      'port_in_use',
      `Port ${host} of this machine ${why}.`,
      `Choose another: --publish HOST_PORT:${sandbox}`,
    );
  });
  server.on('error', () => undefined); // a failed accept costs only that client
  return () => {
    server.close();
    for (const client of clients) client.destroy();
  };
}
