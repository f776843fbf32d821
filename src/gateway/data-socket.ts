import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { listenAt } from '../host/unix-socket.ts';
import { DataStream } from '../link/data-stream.ts';
import { type ConnectionRequest, decodeRequest } from '../link/network.ts';
import { MAX_STREAMS } from '../link/protocol.ts';
import { reset } from '../link/splice.ts';
import { peek } from './peek.ts';

type Serve = (stream: Duplex, request: ConnectionRequest) => void;

const MAX_REQUEST_BYTES = 512;
const REQUEST_TIMEOUT_MS = 10_000;

/**
 * Takes the sandbox's connections, each on a Unix socket of its own. Anything in the sandbox can connect. Returns a
 * function that stops it, and resets those that are open.
 */
export async function listenForData(path: string, serve: Serve): Promise<() => void> {
  const sockets = new Set<Socket>();
  const take = (socket: Socket): void => {
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    void acceptData(new DataStream(socket), serve);
  };
  // A paused socket then holds one chunk at most, and never thousands of tiny ones.
  const server = await listenAt(path, take, { allowHalfOpen: true, highWaterMark: 1 });
  // It counts also those that have not yet said what they are for.
  server.maxConnections = MAX_STREAMS;
  // An adoption that fails runs no clean-up, and its process must still end.
  server.unref();
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}

/** Reads what a connection is for from its first line, and hands the rest to `serve`. */
export async function acceptData(stream: DataStream, serve: Serve): Promise<void> {
  const length = await peek(stream, lineLength, REQUEST_TIMEOUT_MS);
  const request = length ? decodeRequest(String(stream.read(length))) : undefined;
  if (request) serve(stream, request);
  else reset(stream);
}

/** 0 if the first line is too long, and `undefined` while it is incomplete. */
function lineLength(bytes: Buffer): number | undefined {
  const length = bytes.subarray(0, MAX_REQUEST_BYTES).indexOf('\n') + 1;
  return length > 0 || bytes.length >= MAX_REQUEST_BYTES ? length : undefined;
}
