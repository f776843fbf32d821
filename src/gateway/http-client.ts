import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { readCapped } from '../shared/streams.ts';
import { limitText } from '../shared/text.ts';
import { Dialler } from './dialler.ts';
import { endpointOfUrl } from './endpoint.ts';

export interface HttpsRequestOptions {
  /** The host's environment, for its proxy. */
  env: NodeJS.ProcessEnv;
  caFile: string | undefined;
  signal: AbortSignal;
  maxBytes: number;
  /** With this it is a POST. */
  json?: unknown;
}

const MAX_REDIRECTS = 3;

/** An HTTPS request of sandy's own, through the host's proxy if it has one. No error repeats the URL's path. */
export async function httpsRequest(
  address: string,
  options: HttpsRequestOptions,
  redirects = 0,
): Promise<{ status: number; body: Buffer }> {
  const { env, caFile, signal, maxBytes, json } = options;
  const url = new URL(address);
  const target = url.protocol === 'https:' ? endpointOfUrl(url) : undefined;
  if (!target) throw new Error(`${url.origin} is not an https:// address`);
  const dialler = new Dialler({ refuseAddress: () => undefined }, env, caFile);
  const dialPlan = await dialler.planDial({ allowed: true, target, trusted: true, checkName: false }, false);
  const socket = await dialler.secure(await dialler.open(dialPlan), target.host);
  try {
    const sent = request({
      ...{ createConnection: () => socket, signal, method: json ? 'POST' : 'GET', path: url.pathname + url.search },
      headers: { host: url.host, 'user-agent': 'sandy', ...(json ? { 'content-type': 'application/json' } : {}) },
    });
    sent.on('error', () => socket.destroy()).end(json ? JSON.stringify(json) : undefined);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const { statusCode: status = 0, headers } = response;
    if (!json && headers.location && status >= 300 && status < 400 && redirects < MAX_REDIRECTS) {
      return await httpsRequest(new URL(headers.location, url).href, options, redirects + 1);
    }
    const body = await readCapped(response, maxBytes);
    if (body.length > maxBytes) throw new Error(`the reply is over ${limitText(maxBytes)}`);
    return { status, body };
  } finally {
    socket.destroy();
  }
}
