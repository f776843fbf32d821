import { errorCode, errorMessage } from '../shared/errors.ts';
import type { Endpoint } from './endpoint.ts';

/** The policy refused a connection or a request. Every other error on the way out is a network fault. */
export class Refusal extends Error {}

/** A refusal for a package manager, which shows only the `error` of a reply in JSON. */
export class RegistryRefusal extends Refusal {
  readonly status = 403;
  readonly target: Endpoint;

  constructor(target: Endpoint, message: string) {
    super(message);
    this.target = target;
  }

  get body(): string {
    return JSON.stringify({ error: `sandy refused this request: ${this.message}` });
  }
}

/** The broker answers a request itself, with an error in a form that every model provider's clients read. */
export class BrokerReply extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  get body(): string {
    const { message, status } = this;
    return JSON.stringify({ type: 'error', error: { type: 'invalid_request_error', code: status, message }, message });
  }
}

export function failureReason(error: unknown): string {
  const code = errorCode(error);
  const message = errorMessage(error);
  return code && !message.includes(code) ? `${message} ${code}`.trim() : message;
}

/** The HTTP status and the text for a refusal or a fault, for protocols that can carry a message. */
export function explain(error: unknown, what: string): { status: number; kind: string; text: string } {
  if (error instanceof BrokerReply) return { status: error.status, kind: 'refused', text: error.body };
  return error instanceof Refusal
    ? { status: 403, kind: 'refused', text: `sandy refused ${what}: ${error.message}\n` }
    : { status: 502, kind: 'fault', text: `sandy could not reach ${what}: ${failureReason(error)}\n` };
}

export function failureHeaders({ kind, text }: ReturnType<typeof explain>): Record<string, string> {
  return {
    'Content-Type': 'text/plain; charset=utf-8',
    'Content-Length': String(Buffer.byteLength(text)),
    'X-Sandy-Egress': kind,
    Connection: 'close',
  };
}

/** A whole HTTP response, for a connection that no server manages. */
export function failureResponse(error: unknown, what: string): string {
  const failure = explain(error, what);
  const headers = Object.entries(failureHeaders(failure)).map(([name, value]) => `${name}: ${value}\r\n`);
  const phrase = failure.kind === 'refused' ? 'Refused by sandy' : 'Bad Gateway';
  return `HTTP/1.1 ${failure.status} ${phrase}\r\n${headers.join('')}\r\n${failure.text}`;
}

const ACCESS_DENIED = 49;
const INTERNAL_ERROR = 80;

export function failureAlert(error: unknown): Buffer {
  return Buffer.from([21, 3, 3, 0, 2, 2, error instanceof Refusal ? ACCESS_DENIED : INTERNAL_ERROR]);
}
