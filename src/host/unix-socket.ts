// A socket's address holds about 100 bytes, and SANDY_HOME may be longer. A long path is reached by a short alias.

import { closeSync, mkdtempSync, openSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server, type ServerOpts, type Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { removeTree } from '../shared/files.ts';
import { PLATFORM } from '../shared/platform.ts';

const MAX_ADDRESS_BYTES = 100;

/** Replaces a socket that a dead process left. Closing the server removes the socket. */
export async function listenAt(
  path: string,
  accept: (socket: Socket) => void,
  options: ServerOpts = {},
): Promise<Server> {
  removeTree(path);
  const alias = shortAlias(path);
  const server = createServer(options, accept).once('close', alias.release);
  try {
    return await new Promise((resolve, reject) => server.on('error', reject).listen(alias.path, () => resolve(server)));
  } catch (error) {
    // This emits `close` even though the server never listened.
    server.close();
    throw error;
  }
}

export async function connectTo(path: string): Promise<Socket> {
  const alias = shortAlias(path);
  return new Promise<Socket>((resolve, reject) => {
    const socket = connect(alias.path, () => resolve(socket)).on('error', reject);
  }).finally(alias.release);
}

function shortAlias(path: string): { path: string; release(): void } {
  if (Buffer.byteLength(path) <= MAX_ADDRESS_BYTES) return { path, release: () => undefined };
  if (PLATFORM.pinsFolders) {
    const folder = openSync(dirname(path), 'r');
    return { path: `/proc/self/fd/${folder}/${basename(path)}`, release: () => closeSync(folder) };
  }
  const folder = mkdtempSync('/tmp/sandy-');
  symlinkSync(dirname(path), join(folder, 'to'));
  return { path: join(folder, 'to', basename(path)), release: () => removeTree(folder) };
}
