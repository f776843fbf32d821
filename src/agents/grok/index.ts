import { asObject } from '../../shared/json.ts';
import { ANNOUNCED_FETCHES, PROXY_URL } from '../../shared/web-fetch.ts';
import { readResultEvent } from '../answer.ts';
import { type OnlyLogin, signInByLogin } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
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
  hostFiles: { login: '.grok/auth.json' },
  folderVariables: { GROK_HOME: { '.grok': '' } },
  login: { stored: 'grok/auth.json', path: '.grok/auth.json' },
  userSetup,
  plan,
  readAnswer: readResultEvent,
  inside: async () => (await import('./inside.ts')).inside,
};

const LOGIN: OnlyLogin = {
  name: '~/.grok/auth.json',
  renew: 'grok login',
  credential: "Grok's login",
  hint: 'Set XAI_API_KEY, run `grok login` on the host, or run `sandy --agent grok --exec grok login --device-code`.',
  expiries: (login) => Object.values(login).map((entry) => Date.parse(String(asObject(entry).expires_at))),
};

/** `web_fetch` refuses a site whose name resolves to loopback, so the guest's DNS must know which lookup is its check. */
const ANNOUNCE_FETCH = {
  matcher: '^web_fetch$',
  hooks: [{ type: 'command', command: `mkdir -p ${ANNOUNCED_FETCHES} && cat >"$(mktemp -p ${ANNOUNCED_FETCHES})"` }],
};

function plan(input: AgentInput): AgentSetup {
  const { config, files, broker } = input;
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
  if (mode !== 'oauth' && config.XAI_API_KEY) {
    const [secret, upstream] = ['XAI_API_KEY', config.XAI_BASE_URL ?? 'https://api.x.ai/v1'];
    const { baseUrl, key } = broker({ name: 'xai', upstream, secret, header: 'authorization' }, config.XAI_API_KEY);
    return {
      ...setup,
      secretEnv: { XAI_API_KEY: key, GROK_XAI_API_BASE_URL: baseUrl },
      // Grok prefers a login to a key, so an empty one stands in for the sandbox's own.
      login: mode === 'api_key' ? '{}' : undefined,
      signIn: { source: secret, hint: LOGIN.hint },
      warnings: [],
    };
  }
  return { ...setup, ...signInByLogin(input, mode === 'api_key' ? undefined : files.login, LOGIN) };
}
