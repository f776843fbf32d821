import type { Socket } from 'node:net';
import { join } from 'node:path';
import { connectTo } from '../../host/unix-socket.ts';
import { errorCode, errorFromJson } from '../../shared/errors.ts';
import { asObject } from '../../shared/json.ts';
import { firstLine, writeLine } from '../../shared/json-lines.ts';
import { within } from '../../shared/waiting.ts';
import { IN_RUN, runDir } from '../../store/layout.ts';
import type { ControlReply, ControlRequest, RequestName } from './protocol.ts';

export const MAX_LINE_BYTES = 8 << 20;
const REPLY_TIMEOUT_MS = 60_000;

export function controlSocket(home: string, id: string): string {
  return join(runDir(home, id), IN_RUN.controlSocket);
}

/** The reply, or `undefined` when the sandbox has no supervisor. */
export async function callSupervisor<Name extends RequestName>(
  home: string,
  id: string,
  name: Name,
  request: ControlRequest<Name>,
): Promise<ControlReply<Name> | undefined> {
  const answer = await openRequest(home, id, name, request);
  answer?.stream.destroy();
  return answer?.reply;
}

/** Like `callSupervisor`, for a request that is answered with a stream. */
export function openRequest<Name extends RequestName>(
  home: string,
  id: string,
  name: Name,
  request: ControlRequest<Name>,
  signal?: AbortSignal,
): Promise<{ reply: ControlReply<Name>; stream: Socket } | undefined> {
  return exchange(controlSocket(home, id), name, request, signal);
}

/** The reply is taken on trust, since only the operator's own supervisor can listen there. */
export async function exchange<Reply>(
  path: string,
  name: string,
  request: object,
  signal?: AbortSignal,
): Promise<{ reply: Reply; stream: Socket } | undefined> {
  const stream = await connectTo(path).catch((error) => {
    if (['ENOENT', 'ECONNREFUSED', 'ENOTDIR', 'ECONNRESET'].includes(errorCode(error) ?? '')) return undefined;
    throw error;
  });
  if (!stream) return undefined;
  writeLine(stream, { name, request });
  const giveUp = (): void => void stream.destroy();
  signal?.addEventListener('abort', giveUp);
  const answer = signal?.aborted ? undefined : await within(REPLY_TIMEOUT_MS, firstLine(stream, MAX_LINE_BYTES));
  signal?.removeEventListener('abort', giveUp);
  if (answer && answer.error === undefined) return { reply: asObject(answer.reply) as Reply, stream };
  stream.destroy();
  signal?.throwIfAborted();
  if (answer) throw errorFromJson(answer);
  return undefined;
}
