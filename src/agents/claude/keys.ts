// Claude's credentials that the broker adds to every request: keys, tokens, and what a key helper prints.
import { headerValue, type SignedIn } from '../common/logins.ts';
import type { CommandSource } from '../tokens.ts';
import type { AgentInput, BrokerRoute } from '../types.ts';
import { firstValue, type Gateway, SETTINGS_NAME, withoutBroker } from './variables.ts';

/** One route, and the variables by which Claude Code finds it and its placeholder. */
export interface KeyRoute extends BrokerRoute {
  urlVariable: string;
  keyVariable: string;
}

const HELPER_COMMAND = 'apiKeyHelper:command';
const HELPER_TTL = 'apiKeyHelper:ttl';
const DEFAULT_TTL_MS = 5 * 60_000;
/** The sandbox's requests make the helper run, so its TTL must not let them do so without pause. */
const MIN_TTL_MS = 1000;

export const KEY_HELPER: CommandSource = {
  kind: 'command',
  title: "Claude's apiKeyHelper",
  fix: `Try the command in ${SETTINGS_NAME} on the host.`,
  secrets: [HELPER_COMMAND],
  command(secret) {
    const command = secret(HELPER_COMMAND);
    if (!command) return undefined;
    return {
      // The command may itself hold a key, so it stays out of argv.
      argv: ['/bin/sh', '-c', 'eval "$SANDY_KEY_HELPER"'],
      env: { SANDY_KEY_HELPER: command },
      ttlMs: Math.max(MIN_TTL_MS, Number.parseInt(secret(HELPER_TTL) ?? '', 10) || DEFAULT_TTL_MS),
      obeys: pathsIn(command),
      alsoIn: ['x-api-key'],
    };
  },
};

/** The words of a shell command that name a file outright, as absolute paths or below the home. */
export function pathsIn(command: string): string[] {
  const words = command.match(/(?:"[^"]*"|'[^']*'|\\.|[^\s;|&<>()=`'"\\])+/g) ?? [];
  return words
    .map((word) => word.replace(/["']|\\(?=.)/g, ''))
    .flatMap((word) => (word.startsWith('/') ? word : (/^(?:~|\$HOME|\$\{HOME\})\/(.+)/.exec(word)?.[1] ?? [])));
}

/** `value` is empty for a route with a token source, and for one whose only credentials are the gateway's headers. */
export function throughBroker(
  { config, broker }: AgentInput,
  { headers }: Gateway,
  { urlVariable, keyVariable, ...route }: KeyRoute,
  value = '',
): SignedIn {
  const { baseUrl, key } = broker(route, value, headers);
  const inside: SignedIn = config.SANDY_BROKER || route.token ? {} : withoutBroker({ headers });
  const isPassedIn = route.secret && config.SANDY_EXTRA_ENV?.includes(route.secret);
  return {
    source: route.secret,
    secretEnv: { ...inside.secretEnv, [urlVariable]: baseUrl, [keyVariable]: key || 'none' },
    credentials: [...(inside.credentials ?? []), ...(isPassedIn ? [`${route.secret} (SANDY_EXTRA_ENV)`] : [])],
  };
}

/** A key that no header can hold is named, and not used. */
export function withKey(input: AgentInput, gateway: Gateway, route: KeyRoute, value: string | undefined): SignedIn {
  if (!value) return {};
  if (headerValue(value)) return throughBroker(input, gateway, route, value);
  return { warnings: [`${route.secret} is not a key on one line, so Claude does without it.`] };
}

export function withHelper(
  input: AgentInput,
  gateway: Gateway,
  route: KeyRoute,
  command: string | undefined,
): SignedIn {
  if (!command) return {};
  const ttl = firstValue(gateway.sources, 'CLAUDE_CODE_API_KEY_HELPER_TTL_MS');
  const helped = { ...route, secret: `${route.name}:token`, header: 'authorization', token: 'helper' };
  return {
    ...throughBroker(input, gateway, helped),
    source: `apiKeyHelper in ${SETTINGS_NAME}`,
    hostSecrets: { [HELPER_COMMAND]: command, ...(ttl && { [HELPER_TTL]: `${ttl} ms` }) },
  };
}

/** For a gateway that takes no credential beyond its headers. */
export function withHeadersOnly(input: AgentInput, gateway: Gateway, route: KeyRoute): SignedIn {
  // The plan's record needs a secret's name. With no `header`, its value is not sent.
  const bare = { ...route, secret: `${route.name}:none`, header: undefined };
  return { ...throughBroker(input, gateway, bare, 'none'), source: `the gateway in ${route.urlVariable}` };
}
