import type { Server, Socket } from 'node:net';
import * as v from 'valibot';
import { listenAt } from '../../host/unix-socket.ts';
import { asSandyError, errorToJson, SandyError } from '../../shared/errors.ts';
import { firstLine, writeLine } from '../../shared/json-lines.ts';
import { controlSocket, MAX_LINE_BYTES } from './client.ts';
import type { RequestHandler, RequestHandlers, RequestName } from './protocol.ts';
import { REQUESTS } from './protocol.ts';

export function serveControl(home: string, id: string, handlers: RequestHandlers): Promise<Server> {
  return listenAt(controlSocket(home, id), (socket) => {
    socket.on('error', () => socket.destroy());
    answer(socket, handlers).catch((error) => {
      writeLine(socket, errorToJson(asSandyError(error, 'If this goes on, restart the sandbox.')));
      socket.end();
    });
  });
}

async function answer(socket: Socket, handlers: RequestHandlers): Promise<void> {
  const line = await firstLine(socket, MAX_LINE_BYTES);
  const name = String(line?.name) as RequestName;
  const handler = Object.hasOwn(handlers, name) ? (handlers[name] as RequestHandler<RequestName>) : undefined;
  if (!handler)
    throw new SandyError('unsupported', 'This sandbox was started without that feature.', 'Restart it and try again.');
  const request = v.safeParse(REQUESTS[name], line?.request, { abortEarly: true });
  if (!request.success) {
    const where = v.getDotPath(request.issues[0]) ?? 'its form';
    throw new SandyError(
      'invalid_argument',
      `The request ${name} has a fault in ${where}.`,
      'If sandy was updated meanwhile, restart the sandbox.',
    );
  }
  const { stream, ...reply } = await handler(request.output);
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
