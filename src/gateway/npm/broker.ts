import type { IncomingMessage } from 'node:http';
import { endpointOfUrl } from '../endpoint.ts';
import { RegistryRefusal } from '../failure.ts';
import type { Outbound } from '../forward.ts';
import type { GatewayOptions } from '../index.ts';
import type { NpmPlan } from '../types.ts';
import { loginFor, purposeOf } from './rules.ts';

/** What a client sends in place of a token: sandy's placeholder, or the name of a variable that is not set inside. */
const NO_TOKEN = /^(\w+ *)?(sandy-placeholder.*|\$\{.*|undefined)?$/;
/** Headers by which some servers let a client name another method or path. */
const OVERRIDES = /method|-(original|rewrite|forwarded)-ur[il]/;

/**
 * Takes a request that a package manager has sent to the proxy port in plain HTTP, and adds TLS and the host's token.
 * `undefined` for a request that is not for such a registry. Throws a `Refusal`.
 */
export function registryRequest(
  plan: NpmPlan,
  { secrets, npmTrust }: Pick<GatewayOptions, 'secrets' | 'npmTrust'>,
  { url: given = '', method = '', headers }: Pick<IncomingMessage, 'url' | 'method' | 'headers'>,
): Outbound | undefined {
  const [, authority, rest] = /^http:\/\/([^/?#]*)(\/.*)$/is.exec(given) ?? [];
  const [host, path] = [(authority ?? headers.host)?.toLowerCase(), rest ?? given];
  const registry = plan.logins.map(({ prefix }) => new URL(prefix)).find((url) => url.host === host);
  const target = registry && endpointOfUrl(registry);
  if (!target || !path.startsWith('/')) return undefined;
  const url = registry.origin + path;
  const login = loginFor(plan, url);
  const outbound = { target, tls: registry.protocol === 'https:', path, trust: npmTrust };
  // A token that the operator has let into the sandbox does what it would do with no broker.
  if (!login || !NO_TOKEN.test(headers.authorization ?? '')) return outbound;

  const isDisguised = headers.upgrade !== undefined || Object.keys(headers).some((name) => OVERRIDES.test(name));
  const purpose = isDisguised ? 'account' : purposeOf(plan, login.prefix, method, url);
  if (purpose === 'account')
    throw new RegistryRefusal(
      target,
      'your npm token is lent for packages only; manage tokens, users and owners on the host',
    );
  if (purpose === 'publish' && plan.access !== 'publish')
    throw new RegistryRefusal(target, 'your npm token may only read; to publish, launch with SANDY_NPM_TOKENS=publish');
  const token = secrets[login.secret];
  if (purpose === 'other' || !token) return { ...outbound, credential: [] };
  // A session cookie would be worth as much as the token.
  return { ...outbound, credential: ['Authorization', `${login.scheme} ${token}`], withheld: ['set-cookie'] };
}
