// How commands reach a live supervisor: one JSON line each way, then perhaps a stream. The socket is never mounted.
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { connectTo, listenAt } from '../../host/unix-socket.ts';
import { errorCode, errorMessage, SandyError } from '../../shared/errors.ts';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { firstLine, writeLine } from '../../shared/json-lines.ts';
import { within } from '../../shared/waiting.ts';
import { runDir } from '../../store/layout.ts';
import type { RequestHandler } from '../session.ts';

const MAX_LINE_BYTES = 8 << 20;
const REPLY_TIMEOUT_MS = 60_000;

function socketPath(home: string, sandbox: string): string {
  return join(runDir(home, sandbox), 'operator.sock');
}

/** The reply, or `undefined` when the sandbox has no supervisor. */
export async function callSupervisor(
  home: string,
  sandbox: string,
  name: string,
  request: JsonObject = {},
): Promise<JsonObject | undefined> {
  const answer = await openRequest(home, sandbox, name, request);
  answer?.stream.destroy();
  return answer?.reply;
}

/** Like `callSupervisor`, for a request that is answered with a stream. */
export async function openRequest(
  home: string,
  sandbox: string,
  name: string,
  request: JsonObject = {},
): Promise<{ reply: JsonObject; stream: Socket } | undefined> {
  const stream = await connectTo(socketPath(home, sandbox)).catch((error) => {
    if (['ENOENT', 'ECONNREFUSED', 'ENOTDIR', 'ECONNRESET'].includes(errorCode(error) ?? '')) return undefined;
    throw error;
  });
  if (!stream) return undefined;
  writeLine(stream, { name, request });
  const answer = await within(REPLY_TIMEOUT_MS, firstLine(stream, MAX_LINE_BYTES));
  if (answer && answer.error === undefined) return { reply: asObject(answer.reply), stream };
  stream.destroy();
  if (answer) throw new SandyError('internal', String(answer.error), String(answer.fix));
  return undefined;
}

export function serveOperator(home: string, sandbox: string, handlers: Map<string, RequestHandler>): Promise<Server> {
  return listenAt(socketPath(home, sandbox), (socket) => {
    socket.on('error', () => socket.destroy());
    answer(socket, handlers).catch((error) => {
      const fix = error instanceof SandyError ? error.fix : 'If this goes on, restart the sandbox.';
      writeLine(socket, { error: errorMessage(error), fix });
      socket.end();
    });
  });
}

async function answer(socket: Socket, handlers: Map<string, RequestHandler>): Promise<void> {
  const line = await firstLine(socket, MAX_LINE_BYTES);
  const handler = handlers.get(String(line?.name));
  if (!handler)
    throw new SandyError('unsupported', 'This sandbox was started without that feature.', 'Restart it and try again.');
  const { stream, ...reply } = await handler(asObject(line?.request));
  writeLine(socket, { reply });
  if (!stream) socket.end();
  else if (socket.destroyed) stream.destroy();
  else {
    socket.once('close', () => stream.destroy());
    // `end`, not `destroy`: the client must still get what the stream has already written.
    stream.once('close', () => socket.end());
    socket.pipe(stream).pipe(socket);
  }
}
