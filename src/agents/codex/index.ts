import { asObject } from '../../shared/json.ts';
import { FIXED_HOME } from '../../shared/layout.ts';
import type { Mount } from '../../shared/mounts.ts';
import { jwtExpiry, type OnlyLogin, signInByLogin } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { readAnswer } from './answer.ts';
import { userSetup } from './user-setup.ts';

export type CodexOptions = {
  model?: string;
  skipPermissions: boolean;
};

export const codex: Agent = {
  name: 'codex',
  title: 'Codex',
  install: { image: 'sandy-codex', package: '@openai/codex', command: 'codex' },
  features: ['skills_context'],
  probeOrder: ['OPENAI_API_KEY', 'host_auth_json'],
  hosts: ['chatgpt.com', '*.chatgpt.com'],
  folderFlag: { name: '--add-dir' },
  // biome-ignore format: long lists of short names
  promptSyntax: {
    switches: [
      '--all', '--approve-for-me', '--cloud', '--continue', '--dangerously-bypass-approvals-and-sandbox',
      '--dangerously-bypass-hook-trust', '--full-auto', '--include-non-interactive', '--last', '--no-alt-screen',
      '--no-daemon', '--oss', '--search', '--strict-config', '--worktree', '--yolo',
    ],
    lists: ['-i', '--image'],
    promptOptions: ['-i', '--image'],
    resumers: ['resume', 'fork'],
  },
  hostFiles: { login: '.codex/auth.json' },
  folderVariables: { CODEX_HOME: { '.codex': '' } },
  login: { stored: 'codex/auth.json', path: '.codex/auth.json' },
  userSetup,
  plan,
  readAnswer,
  inside: async () => (await import('./inside.ts')).inside,
  route: {
    usage: 'codex:UUID (with --codex-home, --codex-bin)',
    options: {
      'codex-home': { type: 'string', key: 'codexHome', lists: true },
      'codex-bin': { type: 'string', key: 'codexBin', lists: true },
      'allow-inactive-codex-home': { type: 'boolean', key: 'allowInactive' },
    },
    load: async () => (await import('./route.ts')).route,
  },
};

const LOGIN: OnlyLogin = {
  name: '~/.codex/auth.json',
  renew: 'codex login',
  credential: "Codex's login",
  hint: 'Set OPENAI_API_KEY, run `codex login` on the host, or sign in with a device code in the sandbox.',
  expiries: ({ tokens }) => [jwtExpiry(asObject(tokens).access_token)],
};

function plan(input: AgentInput): AgentSetup {
  const { config, files, broker, sandboxHome } = input;
  const mode = config.SANDY_CODEX_AUTH;
  const options: CodexOptions = { model: config.CODEX_MODEL, skipPermissions: config.SANDY_SKIP_PERMISSIONS };
  const setup = {
    mounts: [stateFolder(input, 'codex', '.codex')],
    env: {
      ...(sandboxHome !== FIXED_HOME && { CODEX_SQLITE_HOME: `${sandboxHome}/.codex/same-paths` }),
      SANDY_CODEX_AUTH: mode,
      ...(config.CODEX_MODEL && { CODEX_MODEL: config.CODEX_MODEL }),
    },
    options,
    seeds: {},
  };
  if (mode !== 'oauth' && config.OPENAI_API_KEY) {
    const [secret, upstream] = ['OPENAI_API_KEY', config.OPENAI_BASE_URL ?? 'https://api.openai.com/v1'];
    const { baseUrl, key } = broker(
      { name: 'openai', upstream, secret, header: 'authorization' },
      config.OPENAI_API_KEY,
    );
    return {
      ...setup,
      mounts: [...setup.mounts, systemSettings(baseUrl)],
      // Codex reads neither. They are for the programs that it runs.
      secretEnv: { OPENAI_API_KEY: key, OPENAI_BASE_URL: baseUrl },
      login: JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: key }),
      signIn: { source: secret, hint: LOGIN.hint },
      warnings: [],
    };
  }
  return { ...setup, ...signInByLogin(input, mode === 'api_key' ? undefined : files.login, LOGIN) };
}

/** In Codex's lowest layer of settings, so that the address ends with the run. A JSON string is a TOML string. */
function systemSettings(baseUrl: string): Mount {
  return {
    kind: 'file',
    role: 'generated',
    target: '/etc/codex/config.toml',
    content: `openai_base_url = ${JSON.stringify(baseUrl)}\n`,
  };
}
