import { once } from 'node:events';
import { request } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { PROXY_PORT } from '../../link/network.ts';

/** ssh's ProxyCommand: `connect HOST PORT` joins stdio to any port or address that the gateway allows. */
export async function main([host = '', port = '']: string[]): Promise<number> {
  const path = host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
  const asking = request({ host: '127.0.0.1', port: PROXY_PORT, method: 'CONNECT', path }).end();
  const [{ statusCode }, socket, early] = await once(asking, 'connect');
  const open = statusCode === 200;
  const output = open ? process.stdout : process.stderr;
  output.write(early);
  if (open) process.stdin.pipe(socket);
  await pipeline(socket, output, { end: false });
  process.stdin.destroy();
  socket.destroy();
  return open ? 0 : 1;
}
