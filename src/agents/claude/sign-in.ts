// Chooses how Claude signs in. It only ever gets one credential: given both, it prefers a key and bills per use.
import { BASE_URL_FORM, isBaseUrl } from '../../shared/base-url.ts';
import { SandyError } from '../../shared/errors.ts';
import { firstSignIn, LOGIN_SOURCE, type SignedIn } from '../common/logins.ts';
import { findGcloud, GCLOUD } from '../common/vertex.ts';
import { parseSettings } from '../settings.ts';
import type { TokenSource } from '../tokens.ts';
import type { Agent, AgentInput } from '../types.ts';
import { chosenCloud, cloudUrl, signInToCloud } from './clouds.ts';
import { KEY_HELPER, type KeyRoute, withHeadersOnly, withHelper, withKey } from './keys.ts';
import { LOGIN, signInByLogin } from './login.ts';
import {
  ANTHROPIC_URL,
  firstValue,
  type Gateway,
  gatewayOf,
  readSources,
  SETTINGS_NAME,
  type Sources,
  type Variables,
  withoutBroker,
} from './variables.ts';

export { SIGN_IN_SETTINGS, SIGN_IN_VARIABLES } from './variables.ts';

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN, helper: KEY_HELPER, gcloud: GCLOUD };

const ROUTES = {
  ANTHROPIC_AUTH_TOKEN: { name: 'anthropic-gateway', header: 'authorization' },
  CLAUDE_CODE_OAUTH_TOKEN: { name: 'anthropic-oauth', header: 'authorization' },
  ANTHROPIC_API_KEY: { name: 'anthropic', header: 'x-api-key' },
};
const NO_GATEWAY: Gateway = { isFromSettings: false, headers: {}, sources: [] };

export function signIn(input: AgentInput): SignedIn {
  const sources = readSources(input);
  const found = choose(input, sources);
  return { ...found, warnings: [...sources.warnings, ...(found.warnings ?? [])] };
}

function choose(input: AgentInput, sources: Sources): SignedIn {
  // Remote control takes only a login, and only with Anthropic itself.
  if (input.remote) return signInByLogin(input, NO_GATEWAY);
  if (sources.problem) {
    const warning = `Claude gets no key or login of the host's, since ${sources.problem}. Mend that, or set its base URL or cloud in ~/.sandy/config.`;
    return { warnings: [warning] };
  }
  const cloud = chosenCloud(sources);
  const variable = cloud ? cloudUrl(cloud) : 'ANTHROPIC_BASE_URL';
  const written = sources.settings[variable];
  if (written && !isBaseUrl(written)) {
    throw new SandyError(
      'invalid_setting',
      `${variable} in ${SETTINGS_NAME} is not valid.`,
      `Expected ${BASE_URL_FORM}.`,
    );
  }
  if (cloud) return signInToCloud(input, sources, cloud);
  const gateway = gatewayOf(sources, (source) => source.ANTHROPIC_BASE_URL);
  const found = firstSignIn([
    ...ownCredentials(input, gateway),
    () => signInByLogin(input, gateway),
    () => consoleKey(input, gateway),
  ]);
  if (written && !gateway.sources.includes(sources.settings))
    found.hints = [
      `Claude uses the ANTHROPIC_BASE_URL of your environment or of sandy's config, and not that in ${SETTINGS_NAME}.`,
    ];
  // The user may still sign in inside, and their requests must then go where they do on the host.
  return found.source ? found : { ...found, ...withoutBroker(gateway) };
}

/** The ways that come before a login. A subscription's token comes after each that a gateway may have issued. */
function ownCredentials(input: AgentInput, gateway: Gateway): (() => SignedIn)[] {
  const { url = ANTHROPIC_URL, sources, headers } = gateway;
  const key = (source: Variables, secret: keyof typeof ROUTES) => (): SignedIn =>
    withKey(input, gateway, routeFor(url, secret), source[secret]);
  const helper = (source: Variables) => (): SignedIn =>
    withHelper(
      input,
      gateway,
      { ...routeFor(url, 'ANTHROPIC_AUTH_TOKEN'), name: 'anthropic-helper' },
      source.apiKeyHelper,
    );
  const headersOnly = (): SignedIn =>
    headers.authorization || headers['x-api-key']
      ? withHeadersOnly(input, gateway, routeFor(url, 'ANTHROPIC_AUTH_TOKEN'))
      : {};
  const setupToken = (source: Variables) => (): SignedIn => {
    const found = key(source, 'CLAUDE_CODE_OAUTH_TOKEN')();
    const warning = 'Claude uses CLAUDE_CODE_OAUTH_TOKEN and not ANTHROPIC_API_KEY. Unset the token to pay per use.';
    return found.source && firstValue(sources, 'ANTHROPIC_API_KEY') ? { ...found, warnings: [warning] } : found;
  };
  const issued = (source: Variables): (() => SignedIn)[] => [
    key(source, 'ANTHROPIC_AUTH_TOKEN'),
    ...(source.ANTHROPIC_API_KEY?.startsWith('sk-ant-') ? [] : [key(source, 'ANTHROPIC_API_KEY')]),
    helper(source),
  ];
  const usual = (source: Variables): (() => SignedIn)[] => [
    key(source, 'ANTHROPIC_AUTH_TOKEN'),
    setupToken(source),
    key(source, 'ANTHROPIC_API_KEY'),
    helper(source),
  ];
  const isGateway = new URL(url).origin !== ANTHROPIC_URL;
  return [...(isGateway ? [...sources.flatMap(issued), headersOnly] : []), ...sources.flatMap(usual), headersOnly];
}

/** The key that `/login` makes for a Console account. */
function consoleKey(input: AgentInput, gateway: Gateway): SignedIn {
  const key = input.agentWritable.includes('state') ? undefined : parseSettings(input.files.state)?.primaryApiKey;
  const route = {
    ...routeFor(gateway.url ?? ANTHROPIC_URL, 'ANTHROPIC_API_KEY'),
    secret: 'primaryApiKey in ~/.claude.json',
  };
  return withKey(input, gateway, route, typeof key === 'string' ? key : undefined);
}

function routeFor(upstream: string, secret: keyof typeof ROUTES): KeyRoute {
  const { name, header } = ROUTES[secret];
  return { name, upstream, secret, header, urlVariable: 'ANTHROPIC_BASE_URL', keyVariable: secret };
}

/** Asking the Keychain can open a dialog, so it is asked only when no other credential serves. */
export async function lookUpSignIn(
  host: Parameters<NonNullable<Agent['lookUp']>>[0],
  fromKeyring = LOGIN.fromKeyring,
): Promise<AgentInput['files']> {
  const sources = readSources(host);
  if (!host.remote && chosenCloud(sources))
    return { gcloud: findGcloud(host.env), defaultRegion: host.env.AWS_DEFAULT_REGION };
  const { sources: usable } = gatewayOf(sources, (source) => source.ANTHROPIC_BASE_URL);
  const hasKey = [...Object.keys(ROUTES), 'apiKeyHelper'].some((name) => firstValue(usable, name));
  return hasKey && !host.remote ? {} : { keychain: await fromKeyring?.(host.env) };
}
