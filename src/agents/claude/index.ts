import type { Mount } from '../../shared/mounts.ts';
import { readResultEvent } from '../answer.ts';
import { withSignIn } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import type { Agent, AgentInput, AgentSetup, ChatChannel } from '../types.ts';
import { lookUpSignIn, signIn, TOKEN_SOURCES } from './sign-in.ts';
import { userSetup } from './user-setup.ts';

export type ClaudeOptions = {
  flags: string[];
  skipPermissions: boolean;
  resume: boolean;
  getsNotices: boolean;
  remote: boolean;
  auditsTools: boolean;
  notifiesCmux: boolean;
};

const BESIDE_SANDBOX = '.claude.json';
/** Where that file is mounted. The guest keeps `~/.claude.json` equal to it. */
export const STORED_STATE = '/opt/sandy-state/claude.json';

export const claude: Agent = {
  name: 'claude',
  title: 'Claude Code',
  install: {
    image: 'sandy-claude-code',
    package: '@anthropic-ai/claude-code',
    command: 'claude',
    program: 'node_modules/@anthropic-ai/claude-code-linux-{arch}/claude',
  },
  features: ['skills', 'channels_telegram', 'channels_discord', 'remote', 'synthkit', 'acp'],
  probeOrder: ['CLAUDE_CODE_OAUTH_TOKEN', 'ANTHROPIC_API_KEY', 'host_credentials_file'],
  hosts: ['claude.ai', '*.claude.ai', 'claude.com', '*.claude.com'],
  folderFlag: { name: '--add-dir', takesMany: true },
  // biome-ignore format: long lists of short names
  promptSyntax: {
    switches: [
      '--allow-account-switch', '--allow-dangerously-skip-permissions', '--ax-screen-reader', '--bg', '--background',
      '--bare', '--brief', '--chrome', '-c', '--continue', '--dangerously-skip-permissions', '--desktop',
      '--disable-slash-commands', '--exclude-dynamic-system-prompt-sections', '--fork-session',
      '--forward-subagent-text', '--ide', '--include-hook-events', '--include-partial-messages', '--no-chrome',
      '--no-session-persistence', '--replay-user-messages', '--restricted', '--safe-mode', '--strict-mcp-config',
      '--tmux', '--verbose',
    ],
    lists: [
      '--add-dir', '--allowedTools', '--allowed-tools', '--betas', '--channels',
      '--dangerously-load-development-channels', '--disallowedTools', '--disallowed-tools', '--file', '--mcp-config',
      '--tools',
    ],
  },
  subcommands: { headless: [], plain: ['auth', 'auto-mode', 'doctor', 'mcp', 'plugin', 'plugins', 'ultrareview'] },
  acpAdapter: {
    image: 'sandy-claude-acp',
    package: '@agentclientprotocol/claude-agent-acp',
    command: 'claude-agent-acp',
  },
  hostFiles: {
    settings: '.claude/settings.json',
    state: '.claude.json',
    login: '.claude/.credentials.json',
    hooks: '.claude/hooks',
  },
  folderVariables: { CLAUDE_CONFIG_DIR: { '.claude': '', '.claude.json': '.claude.json' } },
  login: { stored: 'claude/.credentials.json', path: '.claude/.credentials.json' },
  envSettings: '.claude/settings.json',
  tokenSources: TOKEN_SOURCES,
  besideSandbox: BESIDE_SANDBOX,
  firstLayout: {
    marker: 'settings.json',
    // biome-ignore format: a long list of short names
    entries: [
      'history.jsonl', 'projects', 'plugins', 'statsig', 'channels', 'hooks', 'todos', 'shell-snapshots', 'backups',
      'cache', 'commands', 'file-history', 'paste-cache', 'plans', 'sessions', 'session-env', 'tasks', 'telemetry',
      'agents', 'skills', 'ide', 'mcp-servers',
    ],
  },
  lookUp: async (host) => ({ ...(await lookUpSignIn(host)), cmux: host.env.CMUX_WORKSPACE_ID }),
  userSetup,
  plan,
  readAnswer: readResultEvent,
  inside: async () => (await import('./inside.ts')).inside,
  programs: {
    'status-line': () => import('./hooks/status-line.ts'),
    'tool-audit': () => import('./hooks/tool-audit.ts'),
    'cmux-notify': () => import('./hooks/cmux-notify.ts'),
  },
  route: { usage: 'the name or pid of a Claude Code', load: async () => (await import('./route.ts')).route },
};

function plan(input: AgentInput): AgentSetup {
  const { config, files, newSession, getsNotices, channels, remote } = input;
  const options: ClaudeOptions = {
    flags: flags(input),
    skipPermissions: config.SANDY_SKIP_PERMISSIONS,
    resume: !newSession,
    getsNotices,
    remote,
    auditsTools: config.SANDY_TOOL_AUDIT,
    notifiesCmux: Boolean(files.cmux) && files.hooks === undefined,
  };
  const setup = {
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
    options,
    seeds: { ...(channels.length > 0 && { channels: JSON.stringify(channels) }) },
    credentials: channels.flatMap(({ name, token }) => (token ? [`the ${name} bot's token`] : [])),
  };
  const hint = remote
    ? 'Remote control needs a full login: run `claude auth login` on the host.'
    : 'Run `claude auth login` on the host, set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`, set ANTHROPIC_API_KEY, or type /login in the sandbox.';
  return withSignIn(setup, signIn(input), hint);
}

function mounts(input: AgentInput): Mount[] {
  const source = input.sandboxDir + BESIDE_SANDBOX;
  return [
    stateFolder(input, 'claude', '.claude'),
    { kind: 'bind', role: 'state', source, target: STORED_STATE, readOnly: false, create: 'file' },
  ];
}

function flags({ config, channels }: AgentInput): string[] {
  const teammateMode = config.SANDY_TEAMMATE_MODE;
  return [
    // This flag takes every word up to the next, so the form with `=` keeps a prompt out of it.
    ...channels.map((channel) => `--channels=plugin:${pluginOf(channel)}`),
    ...(config.SANDY_MODEL ? ['--model', config.SANDY_MODEL] : []),
    ...(teammateMode && !['off', 'none'].includes(teammateMode) ? ['--teammate-mode', teammateMode] : []),
    ...(config.SANDY_EFFORT ? ['--effort', config.SANDY_EFFORT] : []),
    ...(config.SANDY_SKIP_PERMISSIONS ? ['--permission-mode', 'bypassPermissions'] : []),
  ];
}

export const OFFICIAL_MARKETPLACE = 'claude-plugins-official';

/** A channel's plugin, as Claude Code names it. */
export function pluginOf({ name, marketplace = OFFICIAL_MARKETPLACE }: ChatChannel): string {
  return `${name}@${marketplace}`;
}
