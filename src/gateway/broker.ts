import { endpointOfUrl } from './endpoint.ts';
import { Refusal } from './failure.ts';
import type { Outbound } from './forward.ts';
import type { GatewayOptions } from './index.ts';

/** `/ROUTE/REST` goes to that route's upstream with the real key. Nothing in the request can change the origin. */
export function brokerRequest({ routes, secrets }: Pick<GatewayOptions, 'routes' | 'secrets'>, url: string): Outbound {
  const [, name, rest = ''] = /^\/([^/?]*)(.*)$/s.exec(url) ?? [];
  const route = routes.find((candidate) => candidate.name === name);
  const key = route && secrets[route.secret];
  if (!key) throw new Refusal('the broker holds no key for this path');
  if (mayClimbOut(rest)) throw new Refusal("the path leaves the provider's base URL");
  const upstream = new URL(route.upstream);
  const target = endpointOfUrl(upstream);
  if (!target) throw new Error(`the base URL for ${route.name} has no valid host`);
  return {
    target,
    tls: upstream.protocol === 'https:',
    path: (upstream.pathname.replace(/\/+$/, '') + rest).replace(/^(?!\/)/, '/'),
    configured: true,
    credential: [route.header, route.header === 'authorization' ? `Bearer ${key}` : key],
  };
}

/**
 * Whether some server could read a `..` in this path, however it is encoded, and so serve a path outside the base URL.
 */
export function mayClimbOut(url: string): boolean {
  return /(^|\/|\\|%2f|%5c)(\.|%2e){2}($|\/|\\|;|#|%2f|%5c)/i.test(url.replace(/\?.*/s, ''));
}
