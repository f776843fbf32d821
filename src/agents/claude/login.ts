// Claude Code's subscription login.
import { ownAccount } from '../../shared/account.ts';
import { sha256 } from '../../shared/hash.ts';
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { LOGINS_DIR } from '../../shared/layout.ts';
import type { Mount } from '../../shared/mounts.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { run } from '../../shared/run.ts';
import {
  headerValue,
  LOGIN_SOURCE,
  latestLogin,
  type SignedIn,
  shareLogin,
  timeOrNone,
  withoutRefreshTokens,
} from '../common/logins.ts';
import type { LoginSource } from '../tokens.ts';
import type { AgentInput } from '../types.ts';
import { ANTHROPIC_URL, type Gateway, SIGN_IN_VARIABLES, withoutBroker } from './variables.ts';

export const LOGIN: LoginSource = {
  kind: 'login',
  title: "Claude's login",
  signIn: 'claude auth login',
  files: ['.claude/.credentials.json'],
  ...(PLATFORM.hasKeychain && { fromKeyring: keychainLogin }),
  token(login) {
    const { accessToken, expiresAt } = subscriptionOf(login);
    const value = headerValue(accessToken);
    return value ? { value, expiresAt: timeOrNone(expiresAt) } : undefined;
  },
  lend(login) {
    const { claudeAiOauth, mcpOAuth } = parseObject(login) ?? {};
    return JSON.stringify(withoutRefreshTokens({ claudeAiOauth, mcpOAuth }));
  },
  renewal: {
    // It makes no model call and runs no hook. `claude auth status` can exit before the new token is saved.
    argv: ['claude', '-p', '/usage', '--no-session-persistence', '--setting-sources=', '--strict-mcp-config'],
    // With any of these it would not use the login.
    env: { ...Object.fromEntries(SIGN_IN_VARIABLES.map((name) => [name, undefined])), DISABLE_AUTOUPDATER: '1' },
    obeys: ['.claude.json'],
  },
};

/** The same token could also make an API key, so the broker adds it to nothing but model calls. */
const MODEL_PATHS = ['POST /v1/messages', 'POST /v1/messages/count_tokens', 'GET /v1/models', 'GET /v1/models/*'];

/** A lent token's requests do not pass the host, which learns of a 401 only from this hook. */
const REPORT_REFUSAL: Mount = {
  kind: 'file',
  role: 'generated',
  target: '/etc/claude-code/managed-settings.d/sandy-login.json',
  content: JSON.stringify({
    hooks: {
      StopFailure: [
        { matcher: 'authentication_failed', hooks: [{ type: 'command', command: `: >${LOGINS_DIR}/claude.refused` }] },
      ],
    },
  }),
};

export function signInByLogin(input: AgentInput, gateway: Gateway): SignedIn {
  const { files, remote } = input;
  // Claude Code falls back to the file while the Keychain is locked, as over SSH, so either may be left stale.
  const text = latestLogin(LOGIN, [files.keychain, files.login]);
  // Only the broker can keep a gateway's headers on the host, or reach a private one that sandy's config does not name.
  const needsBroker = gateway.url && (gateway.isFromSettings || Object.keys(gateway.headers).length > 0);
  const shared = shareLogin(input, {
    agent: 'claude',
    name: text && text === files.keychain ? 'the macOS Keychain' : '~/.claude/.credentials.json',
    text,
    source: LOGIN,
    usual: needsBroker && !remote ? 'broker' : 'lend',
    // Remote control refuses a base URL.
    brokered: remote ? undefined : (login) => brokered(input, gateway, login),
  });
  if (!shared.source || shared.mode === 'broker') return shared;
  const direct = withoutBroker(gateway);
  const credentials = [...(shared.credentials ?? []), ...(direct.credentials ?? [])];
  if (shared.mode === 'copy') return { ...shared, ...direct, credentials };
  if (hasMcpLogins(text)) credentials.push("the access tokens of Claude's MCP servers");
  return { ...shared, ...direct, credentials, mounts: [REPORT_REFUSAL] };
}

function brokered({ broker }: AgentInput, { url = ANTHROPIC_URL, headers }: Gateway, login: string): SignedIn {
  const name = 'anthropic-login';
  const route = { name, upstream: url, secret: `${name}:token`, header: 'authorization' };
  const { baseUrl, key } = broker({ ...route, token: LOGIN_SOURCE, paths: MODEL_PATHS }, '', headers);
  const { subscriptionType, rateLimitTier } = subscriptionOf(login);
  // With this one scope, Claude Code leaves out most of the requests that a base URL does not move.
  const claudeAiOauth = { accessToken: key, scopes: ['user:inference'], subscriptionType, rateLimitTier };
  return {
    login: JSON.stringify({ claudeAiOauth }),
    secretEnv: { ANTHROPIC_BASE_URL: baseUrl },
    warnings: hasMcpLogins(login)
      ? ["The logins of Claude's MCP servers stay on the host. SANDY_LOGINS=claude:lend lets their access tokens in."]
      : [],
  };
}

function subscriptionOf(login: string): JsonObject {
  return asObject(parseObject(login)?.claudeAiOauth);
}

function hasMcpLogins(login: string | undefined): boolean {
  return Object.values(asObject(parseObject(login)?.mcpOAuth)).some((entry) => asObject(entry).accessToken);
}

/** Where Claude Code keeps its login on macOS. Each `CLAUDE_CONFIG_DIR` has an item of its own. */
export async function keychainLogin(env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const suffix = env.CLAUDE_CONFIG_DIR ? `-${sha256(env.CLAUDE_CONFIG_DIR.normalize('NFC')).slice(0, 8)}` : '';
  const item = ['-s', `Claude Code-credentials${suffix}`, '-a', env.USER ?? ownAccount()?.username ?? ''];
  const { status, stdout } = await run(['security', 'find-generic-password', ...item, '-w'], { env, cwd: '/' });
  if (status !== 0) return undefined;
  // It prints a value that is not plain ASCII in hexadecimal.
  return /^([0-9a-f]{2})+$/.test(stdout.trim()) ? Buffer.from(stdout.trim(), 'hex').toString() : stdout.trim();
}
