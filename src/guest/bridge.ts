import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { LINK_SOCKET } from '../shared/layout.ts';

/** Stands where the supervisor's socket would be, and carries one connection over stdio. */
export function main(): Promise<number> {
  process.title = 'sandy-bridge';
  rmSync(LINK_SOCKET, { force: true });
  const done = (): never => process.exit(0);
  const server = createServer((guest) => {
    server.close();
    guest.on('error', done).on('close', done);
    process.stdin.on('error', done).on('end', done).pipe(guest);
    guest.pipe(process.stdout.on('error', done));
  });
  return new Promise((_, reject) => server.on('error', reject).listen(LINK_SOCKET));
}
