import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { errorMessage } from '../../../shared/errors.ts';
import { anthropic } from './anthropic.ts';
import { chat } from './chat.ts';
import { gemini } from './gemini.ts';
import { responses } from './responses.ts';
import type { Answer, Script, Turn } from './types.ts';
import { json } from './wire.ts';

export interface RecordedRequest {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface ModelServer {
  /** `http://127.0.0.1:PORT`. Any path prefix may follow it. */
  url: string;
  /** Everything received, side requests included. */
  requests: RecordedRequest[];
  /** What the script was asked. */
  turns: Turn[];
  close(): Promise<void>;
}

const PROTOCOLS = [anthropic, responses, chat, gemini];

/** A stand-in for the model providers, on loopback, that answers from a script. */
export async function startModelServer(script: Script): Promise<ModelServer> {
  const requests: RecordedRequest[] = [];
  const turns: Turn[] = [];

  async function respond(request: IncomingMessage): Promise<[status: number, answer: Answer]> {
    const { method = '', url = '', headers } = request;
    const body = await text(request);
    requests.push({ method, url, headers, body });
    // Codex tries a WebSocket first, and this status makes it fall back at once.
    if (headers.upgrade) return [426, failure('The scripted model speaks plain HTTP only.')];
    const path = url.replace(/\?.*/, '');
    const protocol = PROTOCOLS.find((candidate) => candidate.path.test(path));
    if (!protocol || method !== 'POST') return [404, failure(`The scripted model has no ${method} ${path}.`)];
    const { turn, answer } = protocol.read(JSON.parse(body), path);
    if (!turn) return [200, answer({ text: 'Scripted' })];
    turns.push(turn);
    return [200, answer(await script(turn))];
  }

  const server = createServer(async (request, response) => {
    // 400, since agents retry a 500 for minutes.
    const [status, answer] = await respond(request).catch((error) => [400, failure(errorMessage(error))] as const);
    response.writeHead(status, { 'content-type': answer.contentType }).end(answer.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    turns,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

function failure(message: string): Answer {
  return json({ type: 'error', error: { type: 'invalid_request_error', message } });
}
