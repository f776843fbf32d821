// The sidecar of a pod. It shares volumes with the agent's container and no processes, so it outlives the agent's
// crashes and out-of-memory kills, and can write what the agent may only read.
import { createServer as createHttp2Server } from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { CONNECTION_WINDOW_BYTES } from '../../link/protocol.ts';
import { ResumableStream } from '../../link/resumable.ts';
import { ORPHANED, SIDECAR_SOCKET, SIDECAR_WINDOW_BYTES } from '../../link/sidecar.ts';
import { firstLine } from '../../shared/json-lines.ts';
import { Requests } from './requests.ts';

/** Until a host has said how long to wait for it. */
const FIRST_WAIT_MS = 600_000;

export function main(): Promise<number> {
  const requests = new Requests();
  const server = createHttp2Server({ settings: { initialWindowSize: SIDECAR_WINDOW_BYTES }, maxSessionMemory: 64 })
    .on('session', (session) => session.setLocalWindowSize(CONNECTION_WINDOW_BYTES))
    .on('stream', (stream, headers) => void requests.serve(stream, headers));
  const endAfter = (waitMs: number): NodeJS.Timeout => setTimeout(() => process.exit(ORPHANED), waitMs);
  let orphanTimer = endAfter(FIRST_WAIT_MS);
  let host: { session: unknown; stream: ResumableStream } | undefined;
  let latest: Socket | undefined;

  const serve = async (connection: Socket): Promise<void> => {
    const hello = await firstLine(
      connection.on('error', () => connection.destroy()),
      1024,
    );
    if (!hello) return void connection.destroy();
    clearTimeout(orphanTimer);
    latest = connection;
    if (!host || host.session !== hello.session) {
      host?.stream.destroy();
      host = { session: hello.session, stream: new ResumableStream().on('error', () => undefined) };
      server.emit('connection', host.stream);
    }
    await host.stream.carryOver(connection);
    if (latest === connection) orphanTimer = endAfter(Number(hello.orphanMs));
  };
  return new Promise((_resolve, reject) => createServer(serve).on('error', reject).listen(SIDECAR_SOCKET));
}
