// Codex's ChatGPT login.
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { headerValue, jwtClaims, timeOrNone } from '../common/logins.ts';
import type { LoginSource } from '../tokens.ts';

const AUTH_CLAIM = 'https://api.openai.com/auth';
/** Codex tries to renew a login that it last renewed long ago. */
const NEVER_STALE = '2100-01-01T00:00:00Z';

/** `refreshToken: true` would exchange twice. With `false`, Codex renews once, and only if it must. */
const READ_ACCOUNT = [
  { id: 1, method: 'initialize', params: { clientInfo: { name: 'sandy', version: '1' } } },
  { method: 'initialized' },
  { id: 2, method: 'account/read', params: { refreshToken: false } },
];

export const LOGIN: LoginSource = {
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
      lastId: 2,
    },
  },
};

/** A login file that holds `key` and no token. With an account id, Codex would ask ChatGPT where to send model calls. */
export function placeholderLogin(login: string, key: string): string {
  // Codex shows these, and checks no signature.
  const { email, [AUTH_CLAIM]: auth } = jwtClaims(tokensOf(login).id_token);
  const claims = { email, [AUTH_CLAIM]: { chatgpt_plan_type: asObject(auth).chatgpt_plan_type } };
  const idToken = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
  return loginFile({ id_token: idToken, access_token: key });
}

function tokensOf(login: string): JsonObject {
  return asObject(parseObject(login)?.tokens);
}

/** Codex sends no token from a file that lacks `refresh_token` or `last_refresh`. */
function loginFile(tokens: JsonObject): string {
  return JSON.stringify({ auth_mode: 'chatgpt', tokens: { ...tokens, refresh_token: '' }, last_refresh: NEVER_STALE });
}
