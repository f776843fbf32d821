import { url as baseUrl } from '../../config/values.ts';
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import type { Mount } from '../../shared/mounts.ts';
import {
  firstSignIn,
  headerValue,
  jwtClaims,
  LOGIN_SOURCE,
  type SignedIn,
  shareLogin,
  timeOrNone,
} from '../common/logins.ts';
import type { LoginSource, TokenSource } from '../tokens.ts';
import type { Agent, AgentInput } from '../types.ts';

export const HINT = 'Set OPENAI_API_KEY, run `codex login` on the host, or sign in with a device code in the sandbox.';

const LOGIN_NAME = '~/.codex/auth.json';
const AUTH_CLAIM = 'https://api.openai.com/auth';
/** Codex tries to renew a login that it last renewed long ago. */
const NEVER_STALE = '2100-01-01T00:00:00Z';

/** `refreshToken: true` would exchange twice. With `false`, Codex renews once, and only if it must. */
const READ_ACCOUNT = [
  { id: 1, method: 'initialize', params: { clientInfo: { name: 'sandy', version: '1' } } },
  { method: 'initialized' },
  { id: 2, method: 'account/read', params: { refreshToken: false } },
];

const LOGIN: LoginSource = {
  kind: 'login',
  title: "Codex's login",
  signIn: 'codex login',
  files: ['.codex/auth.json'],
  token(login) {
    const tokens = tokensOf(login);
    const [value, account] = [headerValue(tokens.access_token), headerValue(tokens.account_id)];
    if (!value) return undefined;
    const expiresAt = timeOrNone(Number(jwtClaims(value).exp) * 1000);
    return { value, expiresAt, ...(account && { headers: { 'chatgpt-account-id': account } }) };
  },
  lend(login) {
    const { id_token, access_token, account_id } = tokensOf(login);
    return loginFile({ id_token, access_token, account_id });
  },
  renewal: {
    argv: ['codex', 'app-server'],
    env: { CODEX_API_KEY: undefined, OPENAI_API_KEY: undefined },
    obeys: ['.codex/config.toml'],
    dialogue: {
      input: READ_ACCOUNT.map((message) => `${JSON.stringify(message)}\n`).join(''),
      isLastReply: (line) => parseObject(line)?.id === 2,
    },
  },
};

export const TOKEN_SOURCES: Record<string, TokenSource> = { [LOGIN_SOURCE]: LOGIN };

/** The same token also opens the user's ChatGPT conversations and cloud tasks. A WebSocket starts with a GET. */
const PATHS = [
  ...['POST /codex/responses', 'GET /codex/responses', 'POST /codex/responses/compact', 'GET /codex/models'],
  ...['POST /codex/alpha/search', 'POST /codex/images/*', 'GET /wham/usage', 'GET /wham/config/bundle'],
].map((path) => path.replace(' ', ' /backend-api'));

export function signIn(input: AgentInput): SignedIn {
  const { config, files, agentWritable } = input;
  const way = config.SANDY_CODEX_AUTH;
  const saved = parseObject(files.login) ?? {};
  const isKey = saved.auth_mode ? saved.auth_mode === 'apikey' : Boolean(saved.OPENAI_API_KEY);
  const savedKey = isKey && !agentWritable.includes('login') ? headerValue(saved.OPENAI_API_KEY) : undefined;
  const login = { agent: 'codex', name: LOGIN_NAME, text: files.login, source: LOGIN, usual: 'broker' } as const;
  return firstSignIn([
    () => (way === 'oauth' ? {} : withKey(input, 'OPENAI_API_KEY', config.OPENAI_API_KEY, config.OPENAI_BASE_URL)),
    () => withKey(input, `the key in ${LOGIN_NAME}`, savedKey, files.hostBaseUrl ?? config.OPENAI_BASE_URL),
    () =>
      way === 'api_key' || isKey ? {} : shareLogin(input, { ...login, brokered: (text) => brokered(input, text) }),
  ]);
}

/** A key in auth.json belongs to the base URL that the host's own Codex sends it to. */
export const lookUpSignIn: NonNullable<Agent['lookUp']> = async ({ files, agentWritable }) => {
  if (!files.config?.includes('openai_base_url') || agentWritable.includes('config')) return {};
  const { TOML_SETTINGS } = await import('../common/toml.ts');
  return { hostBaseUrl: baseUrl.parse(String(TOML_SETTINGS.parse(files.config)?.openai_base_url), '') };
};

function withKey(
  { broker }: AgentInput,
  secret: string,
  value: string | undefined,
  upstream = 'https://api.openai.com/v1',
): SignedIn {
  if (!value) return {};
  const { baseUrl: url, key } = broker({ name: 'openai', upstream, secret, header: 'authorization' }, value);
  return {
    source: secret,
    mounts: [systemSettings({ openai_base_url: url })],
    // Codex reads neither. They are for the programs that it runs.
    secretEnv: { OPENAI_API_KEY: key, OPENAI_BASE_URL: url },
    login: JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: key }),
  };
}

function brokered({ broker }: AgentInput, login: string): SignedIn {
  const route = { name: 'chatgpt', upstream: 'https://chatgpt.com', secret: 'chatgpt:token', header: 'authorization' };
  const { baseUrl: url, key } = broker({ ...route, token: LOGIN_SOURCE, paths: PATHS }, '');
  // Codex shows these, and checks no signature. With an account id it would ask where to send model calls.
  const { email, [AUTH_CLAIM]: auth } = jwtClaims(tokensOf(login).id_token);
  const claims = { email, [AUTH_CLAIM]: { chatgpt_plan_type: asObject(auth).chatgpt_plan_type } };
  const idToken = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
  return {
    mounts: [systemSettings({ openai_base_url: `${url}/backend-api/codex`, chatgpt_base_url: `${url}/backend-api/` })],
    login: loginFile({ id_token: idToken, access_token: key }),
  };
}

function tokensOf(login: string): JsonObject {
  return asObject(parseObject(login)?.tokens);
}

/** Codex sends no token from a file that lacks `refresh_token` or `last_refresh`. */
function loginFile(tokens: JsonObject): string {
  return JSON.stringify({ auth_mode: 'chatgpt', tokens: { ...tokens, refresh_token: '' }, last_refresh: NEVER_STALE });
}

/** In Codex's lowest layer of settings, so that the addresses end with the run. A JSON string is a TOML string. */
function systemSettings(urls: Record<string, string>): Mount {
  const lines = Object.entries(urls).map(([key, url]) => `${key} = ${JSON.stringify(url)}\n`);
  return { kind: 'file', role: 'generated', target: '/etc/codex/config.toml', content: lines.join('') };
}
