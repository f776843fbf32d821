import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { LINK_SOCKET } from '../shared/layout.ts';

/** Listens at the link's socket path, and carries one connection over the stdio of the engine's `exec`. */
export async function main(): Promise<number> {
  process.title = 'sandy-bridge';
  rmSync(LINK_SOCKET, { force: true });
  const server = createServer({ pauseOnConnect: true }).listen(LINK_SOCKET);
  const [guest] = await once(server, 'connection');
  server.close();
  // `cat` copies at a fraction of what Node's streams cost.
  const copiers = [
    spawn('/bin/cat', { stdio: ['inherit', guest, 'ignore'] }),
    spawn('/bin/cat', { stdio: [guest, 'inherit', 'ignore'] }),
  ];
  guest.destroy();
  await Promise.race(copiers.map((copier) => once(copier, 'exit')));
  for (const copier of copiers) copier.kill('SIGKILL');
  return 0;
}
