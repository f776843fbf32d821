import { asObject, parseObject } from '../../shared/json.ts';
import {
  headerValue,
  LOGIN_SOURCE,
  type SignedIn,
  shareLogin,
  timeOrNone,
  withoutRefreshTokens,
} from '../common/logins.ts';
import type { LoginSource, TokenSource } from '../tokens.ts';
import type { AgentInput } from '../types.ts';

export const HINT =
  'Set XAI_API_KEY, run `grok login` on the host, or run `sandy --agent grok --exec grok login --device-code`.';

const LOGIN: LoginSource = {
  kind: 'login',
  title: "Grok's login",
  signIn: 'grok login',
  files: ['.grok/auth.json'],
  // The file has an entry for each issuer that the user ever signed in to. The one in use lasts longest.
  token: (login) =>
    Object.values(parseObject(login) ?? {})
      .map(asObject)
      .flatMap(({ key, expires_at }) => {
        const value = headerValue(key);
        return value ? { value, expiresAt: timeOrNone(Date.parse(String(expires_at))) } : [];
      })
      .sort((one, other) => (other.expiresAt ?? 0) - (one.expiresAt ?? 0))[0],
  lend: (login) => JSON.stringify(withoutRefreshTokens(parseObject(login))),
  renewal: {
    argv: ['grok', 'models'],
    env: { XAI_API_KEY: undefined, GROK_DISABLE_AUTOUPDATER: '1' },
    obeys: ['.grok/config.toml'],
  },
};

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN };

export function signIn(input: AgentInput): SignedIn {
  const { config, files, broker } = input;
  const way = config.SANDY_GROK_AUTH;
  if (way === 'oauth' || !config.XAI_API_KEY) {
    const text = way === 'api_key' ? undefined : files.login;
    return shareLogin(input, { agent: 'grok', name: '~/.grok/auth.json', text, source: LOGIN, usual: 'lend' });
  }
  const [secret, upstream] = ['XAI_API_KEY', config.XAI_BASE_URL ?? 'https://api.x.ai/v1'];
  const { baseUrl, key } = broker({ name: 'xai', upstream, secret, header: 'authorization' }, config.XAI_API_KEY);
  return {
    source: secret,
    secretEnv: { XAI_API_KEY: key, GROK_XAI_API_BASE_URL: baseUrl },
    // Grok prefers a login to a key, so an empty one stands in for the sandbox's own.
    login: way === 'api_key' ? '{}' : undefined,
  };
}
