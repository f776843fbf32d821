import type { Socket } from 'node:net';
import { type Endpoint, endpointOfUrl, formatEndpoint, isLoopback } from './endpoint.ts';
import { coversHost, parseEntry } from './entries.ts';
import { peek } from './peek.ts';
import { inRanges, parseRanges } from './ranges.ts';

export interface UpstreamProxy {
  target: Endpoint;
  tls: boolean;
  /** As raw name and value pairs. */
  headers: string[];
}

/** The proxy that the host's environment wants for this target. Throws at a setting that cannot be followed. */
export function proxyFor(env: NodeJS.ProcessEnv, target: Endpoint, plainHttp: boolean): UpstreamProxy | undefined {
  const name = plainHttp ? 'HTTP_PROXY' : 'HTTPS_PROXY';
  const setting = env[name.toLowerCase()] || env[name];
  if (!setting || isLoopback(target.host) || isExempt(env.no_proxy || env.NO_PROXY || '', target)) return undefined;
  const text = setting.includes('://') ? setting : `http://${setting}`;
  const url = /^https?:/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  const proxy = url && endpointOfUrl(url);
  if (!proxy) throw new Error(`the host's ${name} is not an http:// or https:// address`);
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  const headers = url.username ? ['Proxy-Authorization', `Basic ${login}`] : [];
  return { target: proxy, tls: url.protocol === 'https:', headers };
}

function isExempt(noProxy: string, { host, port }: Endpoint): boolean {
  const items = noProxy.split(/[\s,]+/);
  if (items.includes('*') || (host.kind === 'address' && inRanges(host.text, parseRanges(items)))) return true;
  return items.some((item) => {
    const entry = parseEntry(item.replace(/^\*?\./, ''));
    if (!entry || (entry.port && entry.port !== port)) return false;
    return coversHost(entry, host) || coversHost({ ...entry, wildcard: true }, host);
  });
}

/** Turns a connection to the proxy into one to the target. */
export async function askForTunnel(socket: Socket, { headers }: UpstreamProxy, target: Endpoint): Promise<void> {
  const login = headers.length > 0 ? `${headers.join(': ')}\r\n` : '';
  socket.write(`CONNECT ${formatEndpoint(target)} HTTP/1.1\r\nHost: ${formatEndpoint(target)}\r\n${login}\r\n`);
  const length = await peek(socket, (bytes) =>
    bytes.includes('\r\n\r\n') ? bytes.indexOf('\r\n\r\n') + 4 : undefined,
  );
  const status = length && /^HTTP\/1\.\d (\d{3})/.exec(String(socket.read(length)))?.[1];
  if (status === '200') return;
  socket.destroy();
  throw new Error(`the host's proxy answered ${status || 'nothing'}`);
}
