// Points the user's remote MCP servers and model providers at the broker, so that their credentials stay on the host.
import type { Config } from '../../config/keys.ts';
import { sha256 } from '../../shared/hash.ts';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { PROXY_URL } from '../../shared/web-fetch.ts';
import type { BrokerRoute } from '../types.ts';
import { findKey, removeKey, setKey, stringsOf } from './keys.ts';
import type { Providers } from './types.ts';

type Reach = Pick<Config, 'SANDY_HOST_PORTS' | 'SANDY_ALLOW_LAN_HOSTS'>;

export interface EndpointHost {
  agent: string;
  /** The file, as the user knows it. */
  origin: string;
  /** The host's variables. None for a file that an agent may have written, which could ask for any of them. */
  env: NodeJS.ProcessEnv;
  config: Reach;
  /** For a provider that the agent calls by itself. */
  addDirect(url: string): void;
  /** Absent when the broker is off. */
  addRoute?(route: BrokerRoute, secrets: Record<string, string>): void;
  note(text: string): void;
}

/** `${NAME}`, `${NAME:-default}`, `$NAME` and `{env:NAME}`: each agent knows some of these. */
const REFERENCE = /\$\{(\w+)(?::-([^}]*))?\}|\$([A-Z_][A-Z0-9_]+)|\{env:(\w+)\}/g;
const URL_KEYS = ['httpUrl', 'url'];
const PRIVATE = /^(10|192\.168|172\.(1[6-9]|2\d|3[01]))\.[\d.]+$|\.(local|internal|lan)$/;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

export function variablesIn(text: string): string[] {
  return [...text.matchAll(REFERENCE)].flatMap(([, braced, fallback, bare, tagged]) =>
    fallback === undefined ? (braced ?? bare ?? tagged ?? []) : [],
  );
}

/** A variable that is not set stays as it is written, since a literal key may hold a dollar sign. */
function expand(text: string, env: NodeJS.ProcessEnv): string {
  return text.replace(
    REFERENCE,
    (whole, braced, fallback, bare, tagged) => env[braced ?? bare ?? tagged] || (fallback ?? whole),
  );
}

export function isRemote(server: JsonObject): boolean {
  return URL_KEYS.some((key) => typeof server[key] === 'string');
}

/** Changes the entry in place. False if the server cannot come along. */
export function adaptRemoteServer(name: string, server: JsonObject, host: EndpointHost): boolean {
  const urlKey = URL_KEYS.find((key) => typeof server[key] === 'string') ?? '';
  const url = parseUrl(expand(String(server[urlKey]), host.env));
  const title = `The MCP server ${name} in ${host.origin}`;
  const headers = takeHeaders(server, ['headers', 'http_headers'], host.env);
  const token = takeKey(server, 'bearer_token', 'bearer_token_env_var', host.env);
  if (token) headers.Authorization = `Bearer ${token}`;
  if (server.enabled === false || server.disabled === true) return true;
  if (!url && Object.keys(headers).length > 0)
    host.note(`${title} goes in without its headers: the broker adds them only to an HTTP address.`);
  if (!url) return true;
  server[urlKey] = url.href;
  noteIfOutOfReach(title, url, host);
  if (Object.keys(headers).length === 0) return true;
  if (!host.addRoute) {
    Object.assign(server, { headers, http_headers: headers });
    return true;
  }
  // Such a server answers with a second address for the client to call, which would not lead to the broker.
  if (server.type === 'sse' || /\/sse\/?$/.test(url.pathname)) {
    host.note(`${title} is left out: the broker cannot add headers to the older SSE transport. Use its HTTP endpoint.`);
    return false;
  }
  const route = routeFor('mcp', name, url, headers, host);
  host.addRoute({ ...route.route, serves: 'mcp' }, route.secrets);
  server[urlKey] = route.url;
  return true;
}

/** Changes the entries in place. Gives the names of those that now have a credential. */
export function adaptProviders(settings: JsonObject, providers: Providers, host: EndpointHost): string[] {
  const entries = providers.under.flatMap((key) => findKey(settings, `${key}.*`));
  return entries
    .filter(({ name, value }) => adaptProvider(name, asObject(value), providers, host))
    .map(({ name }) => name);
}

function adaptProvider(name: string, entry: JsonObject, providers: Providers, host: EndpointHost): boolean {
  const title = `The model provider ${name} in ${host.origin}`;
  const defaults = providers.defaults(name, entry);
  const url = parseUrl(expand(stringsOf(findKey(entry, providers.url)[0]?.value)[0] ?? defaults.url ?? '', host.env));
  const headers = takeHeaders(entry, [providers.headers], host.env);
  const key = takeKey(entry, providers.key, 'env_key', host.env);
  if (!key && typeof entry.env_key === 'string')
    host.note(
      `${title} has no key: ${entry.env_key} is not set in your environment, and sandy reads no .env file for it.`,
    );
  if (entry.auth ?? entry.auth_provider)
    host.note(`${title} gets its token from a command, which runs inside and may not work there.`);
  if (!key && Object.keys(headers).length === 0) {
    if (url) noteIfOutOfReach(title, url, host);
    if (url && findKey(entry, providers.url).length > 0) host.addDirect(url.href);
    return false;
  }
  if (!host.addRoute) {
    setKey(entry, providers.headers, headers);
    if (key) setKey(entry, providers.key, key);
    return true;
  }
  if (!url) {
    host.note(
      `${title} goes in without its key, since sandy does not know where that belongs. Give it a ${providers.url}.`,
    );
    return false;
  }
  const { route, secrets, url: brokered } = routeFor('provider', name, url, headers, host);
  const secret = `${route.name}:key`;
  if (key) host.addRoute({ ...route, secret, header: defaults.header }, { ...secrets, [secret]: key });
  else host.addRoute(route, secrets);
  setKey(entry, providers.url, brokered);
  setKey(entry, providers.key, `sandy-placeholder-for-${route.name}`);
  return true;
}

function routeFor(
  prefix: string,
  name: string,
  url: URL,
  headers: Record<string, string>,
  { agent, origin }: EndpointHost,
): { route: BrokerRoute; secrets: Record<string, string>; url: string } {
  const upstream = url.origin + url.pathname;
  const id = `${prefix}-${name.replace(/[^\w-]/g, '_').slice(0, 40)}-${sha256(`${agent} ${origin} ${name} ${upstream}`).slice(0, 6)}`;
  const named = Object.entries(headers).map(([header, value]) => ({
    header: header.toLowerCase(),
    secret: `${id}:${header}`,
    value,
  }));
  return {
    route: { name: id, upstream, headers: Object.fromEntries(named.map(({ header, secret }) => [header, secret])) },
    secrets: Object.fromEntries(named.map(({ secret, value }) => [secret, value])),
    url: `${PROXY_URL}/${id}${/.\/$/.test(url.pathname) ? '/' : ''}${url.search}`,
  };
}

/** Removes the entry's headers, and gives those that have a value. */
export function takeHeaders(entry: JsonObject, keys: string[], env: NodeJS.ProcessEnv): Record<string, string> {
  const pairs = (key: string): [string, unknown][] =>
    removeKey(entry, key).flatMap(({ value }) => Object.entries(asObject(value)));
  const headers = [
    ...keys.flatMap(pairs).map(([name, value]) => [name, expand(String(value), env)]),
    ...pairs('env_http_headers').map(([name, variable]) => [name, env[String(variable)]]),
  ];
  return Object.fromEntries(headers.filter(([, value]) => isResolved(value)));
}

/** Removes the entry's key, if it has one that is known, and gives it. */
function takeKey(entry: JsonObject, literal: string, variable: string, env: NodeJS.ProcessEnv): string | undefined {
  const key = [
    ...stringsOf(findKey(entry, literal)[0]?.value).map((text) => expand(text, env)),
    ...stringsOf(entry[variable]).map((name) => env[name]),
  ].find(isResolved);
  if (key) for (const name of [literal, variable]) removeKey(entry, name);
  return key?.trim();
}

function isResolved(value: string | undefined): boolean {
  return Boolean(value?.trim()) && !/\$\{\w+\}|\{env:\w+\}/.test(value ?? '');
}

/** Why the sandbox cannot call this URL, as far as its text shows. */
export function outOfReach(text: string, config: Reach): string | undefined {
  const url = parseUrl(text);
  const port = Number(url?.port || (url?.protocol === 'https:' ? 443 : 80));
  if (LOOPBACK.test(url?.hostname ?? '') && !config.SANDY_HOST_PORTS.includes(port))
    return `listens on the host, where the sandbox cannot reach it. Add ${port} to SANDY_HOST_PORTS.`;
  if (PRIVATE.test(url?.hostname ?? '') && config.SANDY_ALLOW_LAN_HOSTS.length === 0)
    return 'lies on a private network, which the sandbox cannot reach. Add its address to SANDY_ALLOW_LAN_HOSTS.';
  return undefined;
}

function noteIfOutOfReach(title: string, url: URL, host: EndpointHost): void {
  const why = outOfReach(url.href, host.config);
  if (why) host.note(`${title} ${why}`);
}

function parseUrl(text: string): URL | undefined {
  return /^https?:\/\//i.test(text) && isResolved(text) && URL.canParse(text) ? new URL(text) : undefined;
}
