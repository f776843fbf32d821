import { type HttpsRequestOptions, httpsRequest } from '../gateway/http-client.ts';
import { errorMessage } from '../shared/errors.ts';
import { asObject, type JsonObject, parseObject } from '../shared/json.ts';

/** `status` is 0 when no answer came. */
export type BotReply =
  { ok: true; result: unknown } | { ok: false; status: number; description: string; retryAfterSeconds?: number };

export interface BotApi {
  /** The public half of the token. */
  botId: string;
  call(method: string, parameters: JsonObject): Promise<BotReply>;
}

/** Longer than any long poll. */
const TIMEOUT_MS = 75_000;

export function botApi(token: string, transport: Pick<HttpsRequestOptions, 'env' | 'caFile' | 'signal'>): BotApi {
  const scrubbed = (text: unknown): string => String(text).replaceAll(token, '[redacted]').slice(0, 200);
  return {
    botId: token.split(':')[0] ?? '',
    async call(method, json) {
      // Not `AbortSignal.any`, whose results live as long as the longest-lived of their sources.
      const limit = new AbortController();
      const cancel = (): void => limit.abort();
      const timer = setTimeout(cancel, TIMEOUT_MS).unref();
      transport.signal.addEventListener('abort', cancel);
      try {
        const url = `https://api.telegram.org/bot${token}/${method}`;
        const { status, body } = await httpsRequest(url, {
          ...transport,
          signal: limit.signal,
          json,
          maxBytes: 8 << 20,
        });
        const { ok, result, description = `HTTP ${status}`, parameters } = parseObject(String(body)) ?? {};
        if (ok === true) return { ok, result };
        return {
          ok: false,
          status,
          description: scrubbed(description),
          retryAfterSeconds: Number(asObject(parameters).retry_after) || undefined,
        };
      } catch (error) {
        return { ok: false, status: 0, description: scrubbed(errorMessage(error)) };
      } finally {
        clearTimeout(timer);
        transport.signal.removeEventListener('abort', cancel);
      }
    },
  };
}
