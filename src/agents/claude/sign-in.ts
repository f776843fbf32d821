import { userInfo } from 'node:os';
import { asObject } from '../../shared/json.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { run } from '../../shared/run.ts';
import { expiryOf, type LoginKind, readLogin } from '../common/logins.ts';
import type { AgentInput, AgentSetup } from '../types.ts';

type SignedIn = Pick<AgentSetup, 'env' | 'warnings' | 'login' | 'directUpstreams'> & { source?: string };

/** Inside, these would carry a key past the broker, or send the agent somewhere else with it. */
export const SIGN_IN_VARIABLES: string[] = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_AUTH_TOKEN',
  'ANTHROPIC_BASE_URL',
  'ANTHROPIC_CUSTOM_HEADERS',
  'CLAUDE_CODE_API_KEY_HELPER_TTL_MS',
  'CLAUDE_CODE_OAUTH_TOKEN',
  'CLAUDE_CODE_OAUTH_REFRESH_TOKEN',
  'CLAUDE_CODE_USE_BEDROCK',
  'CLAUDE_CODE_SKIP_BEDROCK_AUTH',
  'ANTHROPIC_BEDROCK_BASE_URL',
  'AWS_BEARER_TOKEN_BEDROCK',
  'CLAUDE_CODE_USE_VERTEX',
  'CLAUDE_CODE_SKIP_VERTEX_AUTH',
  'ANTHROPIC_VERTEX_BASE_URL',
  'CLAUDE_CODE_USE_FOUNDRY',
  'CLAUDE_CODE_SKIP_FOUNDRY_AUTH',
  'ANTHROPIC_FOUNDRY_API_KEY',
  'ANTHROPIC_FOUNDRY_AUTH_TOKEN',
  'ANTHROPIC_FOUNDRY_BASE_URL',
  'ANTHROPIC_FOUNDRY_RESOURCE',
];

/** The keys of settings.json that name a command which fetches a credential on the host. */
export const SIGN_IN_SETTINGS: string[] = ['apiKeyHelper', 'awsAuthRefresh', 'awsCredentialExport', 'gcpAuthRefresh'];

const LOGIN: LoginKind = {
  name: '~/.claude/.credentials.json',
  renew: 'claude auth login',
  expiries: ({ claudeAiOauth }) => [asObject(claudeAiOauth).expiresAt],
};

/** Claude Code prefers an API key to a token and would bill per use, so it only ever gets one credential. */
export function signIn(input: AgentInput): SignedIn {
  const { config, broker, remote } = input;
  const secret = config.CLAUDE_CODE_OAUTH_TOKEN ? 'CLAUDE_CODE_OAUTH_TOKEN' : 'ANTHROPIC_API_KEY';
  const value = config[secret];
  // Remote control refuses both.
  if (!value || remote) return withLogin(input);
  const upstream = config.ANTHROPIC_BASE_URL ?? 'https://api.anthropic.com';
  const { baseUrl, key } =
    secret === 'ANTHROPIC_API_KEY'
      ? broker({ name: 'anthropic', upstream, secret, header: 'x-api-key' }, value)
      : broker({ name: 'anthropic-oauth', upstream, secret, header: 'authorization' }, value);
  const both = config.CLAUDE_CODE_OAUTH_TOKEN && config.ANTHROPIC_API_KEY;
  return {
    source: secret,
    env: { ANTHROPIC_BASE_URL: baseUrl, [secret]: key },
    warnings: both
      ? ['Claude uses CLAUDE_CODE_OAUTH_TOKEN and not ANTHROPIC_API_KEY. Unset the token to pay per use.']
      : [],
  };
}

function withLogin(input: AgentInput): SignedIn {
  const { files, config } = input;
  // Claude Code falls back to the file while the Keychain is locked, as over SSH, so either may be left stale.
  const inKeychain = files.keychain && expiryOf(files.keychain, LOGIN) >= expiryOf(files.login, LOGIN);
  const kind = inKeychain ? { ...LOGIN, name: 'the macOS Keychain' } : LOGIN;
  const { text, warnings } = readLogin(input, inKeychain ? files.keychain : files.login, kind);
  const url = config.ANTHROPIC_BASE_URL;
  return {
    source: text && kind.name,
    login: text,
    env: url ? { ANTHROPIC_BASE_URL: url } : {},
    directUpstreams: url ? [url] : [],
    warnings,
  };
}

/** Where Claude Code keeps its login on macOS. Asking can open a dialog, so it is not asked when a key serves. */
export async function keychainLogin(
  { config, remote, env }: Pick<AgentInput, 'config' | 'remote'> & { env: NodeJS.ProcessEnv },
  platform = PLATFORM,
): Promise<string | undefined> {
  const hasKey = !remote && (config.CLAUDE_CODE_OAUTH_TOKEN || config.ANTHROPIC_API_KEY);
  if (!platform.hasKeychain || hasKey) return undefined;
  const item = ['-s', 'Claude Code-credentials', '-a', env.USER ?? userInfo().username];
  const { status, stdout } = await run(['security', 'find-generic-password', ...item, '-w'], { env, cwd: '/' });
  if (status !== 0) return undefined;
  // It prints a value that is not plain ASCII in hexadecimal.
  return /^([0-9a-f]{2})+$/.test(stdout.trim()) ? Buffer.from(stdout.trim(), 'hex').toString() : stdout.trim();
}
