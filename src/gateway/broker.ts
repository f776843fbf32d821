import type { IncomingMessage } from 'node:http';
import type { BrokerRoute } from '../agents/types.ts';
import { endpointOfUrl } from './endpoint.ts';
import { Refusal } from './failure.ts';
import type { Outbound } from './forward.ts';
import type { GatewayOptions } from './index.ts';

/** What a service does to each brokered request before it leaves. It may throw a `Refusal`. */
export type BrokerStep = (
  outbound: Outbound,
  route: BrokerRoute,
  request: IncomingMessage,
) => Outbound | Promise<Outbound>;

/** `/ROUTE/REST` goes to that route's upstream with the real key. Nothing in the request can change the origin. */
export function brokerRequest({ routes, secrets }: Pick<GatewayOptions, 'routes' | 'secrets'>, url: string): Outbound {
  const [, name, rest = ''] = /^\/([^/?]*)(.*)$/s.exec(url) ?? [];
  const route = routes.find((candidate) => candidate.name === name);
  if (!route || secretsOf(route).some((secret) => !secrets[secret]))
    throw new Refusal('the broker holds no key for this path');
  if (mayClimbOut(rest)) throw new Refusal("the path leaves the provider's base URL");
  const upstream = new URL(route.upstream);
  const target = endpointOfUrl(upstream);
  if (!target) throw new Error(`the base URL for ${route.name} has no valid host`);
  return {
    target,
    tls: upstream.protocol === 'https:',
    path: (upstream.pathname.replace(/\/+$/, '') + rest).replace(/^(?!\/)/, '/'),
    // The user's agent chose an MCP server, and the operator did not open it to this sandbox by that.
    configured: route.serves !== 'mcp',
    // A route with a token gets its credential from a step, which also knows the request's method.
    credential: route.token ? [] : credentialOf(route, secrets),
    route,
  };
}

/** The names of the host's secrets that the route sends, but for a token that the supervisor fetches. */
export function secretsOf({ secret, token, headers = {} }: BrokerRoute): string[] {
  return [...(secret && !token ? [secret] : []), ...Object.values(headers)];
}

/** Header names and values in turn. */
export function credentialOf({ secret, header, headers = {} }: BrokerRoute, secrets: Record<string, string>): string[] {
  const key = secret && header ? { [header]: `${header === 'authorization' ? 'Bearer ' : ''}${secrets[secret]}` } : {};
  const further = Object.entries(headers).map(([name, value]) => [name, secrets[value]]);
  return Object.entries<string>({ ...key, ...Object.fromEntries(further) }).flat();
}

/** Whether the route's token is for this request. Only the plain spelling of a listed path counts. */
export function isListed({ name, paths }: BrokerRoute, method = '', url = ''): boolean {
  const asked = `${method} ${url.slice(`/${name}`.length).replace(/\?.*/s, '')}`.split('/');
  const matches = (pattern: string[]): boolean =>
    pattern.length === asked.length &&
    pattern.every((part, index) => (part === '*' ? /^\w[\w.:@-]*$/.test(asked[index] ?? '') : part === asked[index]));
  return paths?.some((path) => matches(path.split('/'))) ?? true;
}

/**
 * Whether some server could read a `..` in this path, however it is encoded, and so serve a path outside the base URL.
 */
export function mayClimbOut(url: string): boolean {
  return /(^|\/|\\|%2f|%5c)(\.|%2e){2}($|\/|\\|;|#|%2f|%5c)/i.test(url.replace(/\?.*/s, ''));
}
