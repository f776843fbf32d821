import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import {
  firstSignIn,
  headerValue,
  LOGIN_SOURCE,
  refusalOf,
  type SignedIn,
  shareLogin,
  timeOrNone,
  withoutRefreshTokens,
} from '../common/logins.ts';
import type { LoginSource, TokenSource } from '../tokens.ts';
import type { Agent, AgentInput } from '../types.ts';

export const HINT =
  'Set XAI_API_KEY, run `grok login` on the host, or run `sandy --agent grok --exec grok login --device-code`.';

const NAME = '~/.grok/auth.json';
/** The entry of that file which holds an API key, and no login. */
const KEY_ENTRY = 'xai::api_key';

const LOGIN: LoginSource = {
  kind: 'login',
  title: "Grok's login",
  signIn: 'grok login',
  files: ['.grok/auth.json'],
  // The file has an entry for each issuer that the user ever signed in to. The one in use lasts longest.
  token: (login) =>
    Object.values(loginsIn(login))
      .map(asObject)
      .flatMap(({ key, expires_at }) => {
        const value = headerValue(key);
        return value ? { value, expiresAt: timeOrNone(Date.parse(String(expires_at))) } : [];
      })
      .sort((one, other) => (other.expiresAt ?? 0) - (one.expiresAt ?? 0))[0],
  lend: (login) => JSON.stringify(withoutRefreshTokens(loginsIn(login))),
  renewal: {
    argv: ['grok', 'models'],
    env: { XAI_API_KEY: undefined, GROK_DISABLE_AUTOUPDATER: '1' },
    obeys: ['.grok/config.toml'],
  },
};

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN };

/** Finds the base URL that Grok itself would use. One that an agent may have named reads as no URL. */
export const lookUpSignIn: NonNullable<Agent['lookUp']> = async ({ files, env, agentWritable }) => {
  if (env.GROK_XAI_API_BASE_URL) return { baseUrl: env.GROK_XAI_API_BASE_URL };
  if (!files.config || !/^[^#\n]*xai_api_base_url/m.test(files.config)) return {};
  const settings = (await import('../common/toml.ts')).TOML_SETTINGS.parse(files.config);
  return { baseUrl: agentWritable.includes('config') ? '' : String(asObject(settings?.endpoints).xai_api_base_url) };
};

export function signIn(input: AgentInput): SignedIn {
  const { config, files, agentWritable } = input;
  const way = config.SANDY_GROK_AUTH;
  const saved = agentWritable.includes('login') ? undefined : asObject(parseObject(files.login)?.[KEY_ENTRY]).key;
  const login = { agent: 'grok', name: NAME, text: files.login, source: LOGIN, usual: 'lend' } as const;
  return firstSignIn([
    () => (way === 'oauth' ? {} : withKey(input, 'XAI_API_KEY', config.XAI_API_KEY)),
    () => (way === 'api_key' ? {} : shareLogin(input, login)),
    () => withKey(input, `the key in ${NAME}`, headerValue(saved)),
  ]);
}

function withKey({ config, files, broker }: AgentInput, secret: string, value: string | undefined): SignedIn {
  if (!value) return {};
  const upstream = config.XAI_BASE_URL ?? files.baseUrl ?? 'https://api.x.ai/v1';
  const refusal = refusalOf(upstream, 'GROK_XAI_API_BASE_URL, or xai_api_base_url in ~/.grok/config.toml,');
  if (refusal) return refusal;
  const { baseUrl, key } = broker({ name: 'xai', upstream, secret, header: 'authorization' }, value);
  return {
    source: secret,
    secretEnv: { XAI_API_KEY: key, GROK_XAI_API_BASE_URL: baseUrl },
    // Grok prefers a login to a key, so an empty one stands in for the sandbox's own.
    login: config.SANDY_GROK_AUTH === 'api_key' ? '{}' : undefined,
  };
}

function loginsIn(file: string): JsonObject {
  const { [KEY_ENTRY]: _key, ...logins } = parseObject(file) ?? {};
  return logins;
}
