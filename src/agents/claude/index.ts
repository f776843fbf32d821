import { join } from 'node:path';
import type { Mount } from '../../plan/types.ts';
import { SANDBOX_HOME } from '../../shared/layout.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { hostSeeds } from './host-seeds.ts';

export interface ClaudeOptions {
  flags: string[];
  skipPermissions: boolean;
  resume: boolean;
  getsNotices: boolean;
}

export const claude: Agent = {
  name: 'claude',
  title: 'Claude Code',
  install: {
    image: 'sandy-claude-code',
    package: '@anthropic-ai/claude-code',
    command: 'claude',
    program: 'node_modules/@anthropic-ai/claude-code-linux-{arch}/claude',
  },
  features: ['skills', 'channels_telegram', 'channels_discord', 'remote', 'synthkit'],
  probeOrder: ['CLAUDE_CODE_OAUTH_TOKEN', 'ANTHROPIC_API_KEY', 'host_credentials_file'],
  hosts: ['claude.ai', '*.claude.ai', 'claude.com', '*.claude.com'],
  hostFiles: { settings: '.claude/settings.json', state: '.claude.json' },
  plan,
  inside: async () => (await import('./inside.ts')).inside,
};

function plan(input: AgentInput): AgentSetup {
  const { config, newSession, getsNotices, channels } = input;
  const { seeds, warnings } = hostSeeds(input);
  const signedIn = signIn(input);
  const options: ClaudeOptions = {
    flags: flags(input),
    skipPermissions: config.SANDY_SKIP_PERMISSIONS,
    resume: !newSession,
    getsNotices,
  };
  return {
    mounts: mounts(input),
    env: {
      // Bypass mode refuses uid 0 without this, and sandy runs the agent as whoever ran sandy.
      IS_SANDBOX: '1',
      DISABLE_AUTOUPDATER: '1',
      FORCE_AUTOUPDATE_PLUGINS: 'true',
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: String(config.CLAUDE_CODE_MAX_OUTPUT_TOKENS),
      ...(config.CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS && { CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS: '1' }),
      ...(config.SANDY_MODEL && { SANDY_MODEL: config.SANDY_MODEL }),
      ...(config.SANDY_EFFORT && { SANDY_EFFORT: config.SANDY_EFFORT }),
    },
    secretEnv: signedIn.env,
    options: { ...options },
    seeds: { ...seeds, ...(channels.length > 0 && { channels: JSON.stringify(channels) }) },
    credentials: channels.flatMap(({ name, token }) => (token ? [`the ${name} bot's token`] : [])),
    signIn: {
      source: signedIn.source,
      hint: 'Run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set ANTHROPIC_API_KEY.',
    },
    warnings: [...warnings, ...signedIn.warnings],
  };
}

function mounts({ sandboxDir }: AgentInput): Mount[] {
  const writable = { kind: 'bind', readOnly: false } as const;
  return [
    { ...writable, source: join(sandboxDir, 'claude'), target: `${SANDBOX_HOME}/.claude`, create: 'folder' },
    { ...writable, source: `${sandboxDir}.claude.json`, target: `${SANDBOX_HOME}/.claude.json`, create: 'file' },
  ];
}

function flags({ config, channels }: AgentInput): string[] {
  const teammateMode = config.SANDY_TEAMMATE_MODE;
  return [
    // This flag takes every word up to the next, so the form with `=` keeps a prompt out of it.
    ...channels.map(({ name }) => `--channels=plugin:${name}@claude-plugins-official`),
    ...(config.SANDY_MODEL ? ['--model', config.SANDY_MODEL] : []),
    ...(teammateMode && !['off', 'none'].includes(teammateMode) ? ['--teammate-mode', teammateMode] : []),
    ...(config.SANDY_EFFORT ? ['--effort', config.SANDY_EFFORT] : []),
    ...(config.SANDY_SKIP_PERMISSIONS ? ['--permission-mode', 'bypassPermissions'] : []),
  ];
}

/** Claude Code prefers an API key to a token and would bill per use, so it only ever gets one of them. */
function signIn({ config, broker }: AgentInput): { source?: string; env: Record<string, string>; warnings: string[] } {
  const secret = config.CLAUDE_CODE_OAUTH_TOKEN ? 'CLAUDE_CODE_OAUTH_TOKEN' : 'ANTHROPIC_API_KEY';
  const value = config[secret];
  if (!value) return { env: {}, warnings: [] };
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
