import { asObject, type JsonObject } from '../../shared/json.ts';
import { withSignIn } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import { readHostSettings } from '../settings.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { readAnswer } from './answer.ts';
import { brokerProviders } from './providers.ts';
import { HINT, signIn, TOKEN_SOURCES } from './sign-in.ts';
import { CUSTOM_FILE, CUSTOM_FOLDER, userSetup } from './user-setup.ts';

export type OpenCodeOptions = {
  model?: string;
  skipPermissions: boolean;
};

export const opencode: Agent = {
  name: 'opencode',
  title: 'OpenCode',
  install: {
    image: 'sandy-opencode',
    package: 'opencode-ai',
    command: 'opencode',
    program: 'node_modules/opencode-linux-{arch}{baseline}/bin/opencode',
  },
  features: ['local_llm_passthrough', 'provider_choice', 'acp'],
  probeOrder: ['provider_env_keys', 'host_auth_json'],
  hosts: ['models.dev', 'opencode.ai', '*.opencode.ai', 'chatgpt.com'],
  // biome-ignore format: a long list of short names
  subcommands: {
    headless: ['run'],
    plain: [
      'agent', 'auth', 'completion', 'db', 'debug', 'export', 'import', 'mcp', 'models', 'plugin', 'providers', 'serve',
      'session', 'stats',
    ],
  },
  hostFiles: {
    json: '.config/opencode/opencode.json',
    jsonc: '.config/opencode/opencode.jsonc',
    login: '.local/share/opencode/auth.json',
    catalogue: '.cache/opencode/models.json',
  },
  folderVariables: {
    XDG_CONFIG_HOME: { '.config': '' },
    XDG_DATA_HOME: { '.local/share': '' },
    XDG_CACHE_HOME: { '.cache': '' },
    OPENCODE_CONFIG_DIR: { [CUSTOM_FOLDER]: '' },
    OPENCODE_CONFIG: { [CUSTOM_FILE]: '' },
  },
  login: { stored: 'opencode/share/auth.json', path: '.local/share/opencode/auth.json' },
  tokenSources: TOKEN_SOURCES,
  async lookUp({ config, files }) {
    const server = hostConfig(files).text ? undefined : config.SANDY_LOCAL_LLM_HOST;
    return server ? (await import('./local-model.ts')).localModelConfig(server) : {};
  },
  userSetup,
  plan,
  readAnswer,
  inside: async () => (await import('./inside.ts')).inside,
};

function plan(input: AgentInput): AgentSetup {
  const { config, files } = input;
  const mode = config.SANDY_OPENCODE_AUTH;
  const host = hostConfig(files);
  const keys = brokerProviders(input, host.settings);
  const login = signIn(input);
  const firstConfig = host.text ?? files.localConfig;
  const skipPermissions = config.SANDY_SKIP_PERMISSIONS;
  const options: OpenCodeOptions = { model: config.OPENCODE_MODEL, skipPermissions };
  const forThisRun = { provider: keys.provider, ...(!skipPermissions && prompts(host.settings)) };
  const sources = [...keys.sources, login.source, host.text ? host.name : firstConfig && 'a local model'];
  const setup = {
    mounts: [
      stateFolder(input, 'opencode/config', '.config/opencode'),
      stateFolder(input, 'opencode/share', '.local/share/opencode'),
    ],
    env: {
      OPENCODE_DISABLE_AUTOUPDATE: 'true',
      SANDY_OPENCODE_AUTH: mode,
      ...(config.OPENCODE_MODEL && { OPENCODE_MODEL: config.OPENCODE_MODEL }),
    },
    secretEnv: { ...keys.env, OPENCODE_CONFIG_CONTENT: JSON.stringify(forThisRun) },
    options,
    seeds: { ...(files.localConfig && { config: files.localConfig }) },
    warnings: [...keys.warnings, ...(files.localWarning ? [files.localWarning] : [])],
  };
  return withSignIn(setup, { ...login, source: sources.filter(Boolean).join(', ') || undefined }, HINT);
}

/** OpenCode by itself writes a config that holds only its schema. That one counts as none. */
function hostConfig(files: AgentInput['files']): { name: string; text?: string; settings: JsonObject } {
  for (const ending of ['json', 'jsonc']) {
    const [name, text] = [`~/.config/opencode/opencode.${ending}`, files[ending]];
    const { settings = {} } = readHostSettings(text, name);
    if (Object.keys(settings).some((key) => key !== '$schema')) return { name, text, settings };
  }
  return { name: '', settings: {} };
}

/** OpenCode allows nearly everything unless told to ask. The user's own rules stay. */
function prompts({ permission }: JsonObject): JsonObject {
  const own = typeof permission === 'string' ? { '*': permission } : asObject(permission);
  const isOpen = (tool: string): boolean => (own[tool] ?? own['*'] ?? 'allow') === 'allow';
  return { permission: Object.fromEntries(['bash', 'edit', 'webfetch'].filter(isOpen).map((tool) => [tool, 'ask'])) };
}
