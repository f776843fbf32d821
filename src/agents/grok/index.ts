import { ANNOUNCED_FETCHES, PROXY_URL } from '../../shared/web-fetch.ts';
import { readResultEvent } from '../answer.ts';
import { withSignIn } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { HINT, lookUpSignIn, signIn, TOKEN_SOURCES } from './sign-in.ts';
import { userSetup } from './user-setup.ts';

export type GrokOptions = {
  model?: string;
  skipPermissions: boolean;
};

export const grok: Agent = {
  name: 'grok',
  title: 'Grok Build',
  install: {
    image: 'sandy-grok',
    package: '@xai-official/grok',
    command: 'grok',
    program: 'node_modules/@xai-official/grok-linux-{arch}/bin/grok.br',
  },
  features: [],
  probeOrder: ['XAI_API_KEY', 'host_grok_session'],
  hosts: ['api.x.ai', 'auth.x.ai', 'cli-chat-proxy.grok.com'],
  // biome-ignore format: long lists of short names
  promptSyntax: {
    switches: [
      '--always-approve', '-c', '--continue', '--debug', '--disable-web-search', '--fork-session', '--fullscreen',
      '--include-partial-messages', '--minimal', '--no-alt-screen', '--no-plan', '--no-subagents', '--oauth',
      '--restore-code', '--verbatim',
    ],
    promptOptions: ['--prompt-file', '--prompt-json', '--single'],
  },
  // biome-ignore format: a long list of short names
  subcommands: {
    headless: [],
    plain: [
      'agent', 'completions', 'doctor', 'du', 'export', 'inspect', 'logout', 'mcp', 'memory', 'models', 'plugin',
      'sessions', 'usage', 'version', 'worktree',
    ],
  },
  hostFiles: { login: '.grok/auth.json', config: '.grok/config.toml' },
  folderVariables: { GROK_HOME: { '.grok': '' } },
  login: { stored: 'grok/auth.json', path: '.grok/auth.json' },
  tokenSources: TOKEN_SOURCES,
  lookUp: lookUpSignIn,
  userSetup,
  plan,
  readAnswer: readResultEvent,
  inside: async () => (await import('./inside.ts')).inside,
};

/** `web_fetch` refuses a site whose name resolves to loopback, so the guest's DNS must know which lookup is its check. */
const ANNOUNCE_FETCH = {
  matcher: '^web_fetch$',
  hooks: [{ type: 'command', command: `mkdir -p ${ANNOUNCED_FETCHES} && cat >"$(mktemp -p ${ANNOUNCED_FETCHES})"` }],
};

function plan(input: AgentInput): AgentSetup {
  const { config } = input;
  const mode = config.SANDY_GROK_AUTH;
  const options: GrokOptions = { model: config.GROK_MODEL, skipPermissions: config.SANDY_SKIP_PERMISSIONS };
  const hooks: AgentSetup['mounts'][number] = {
    kind: 'file',
    role: 'generated',
    target: `${input.sandboxHome}/.grok/hooks/sandy.json`,
    content: JSON.stringify({ hooks: { PreToolUse: [ANNOUNCE_FETCH] } }),
  };
  const setup = {
    mounts: [stateFolder(input, 'grok', '.grok'), hooks],
    env: {
      GROK_DISABLE_AUTOUPDATER: '1',
      GROK_FOLDER_TRUST: '0',
      GROK_WEB_FETCH_PROXY: PROXY_URL,
      // On the screen a suggestion cannot be told from a draft, and would hold up every notice.
      ...(input.getsNotices && { GROK_PROMPT_SUGGESTIONS: '0' }),
      SANDY_GROK_AUTH: mode,
      ...(config.GROK_MODEL && { GROK_MODEL: config.GROK_MODEL }),
    },
    options,
    seeds: {},
  };
  return withSignIn(setup, signIn(input), HINT);
}
