import { FIXED_HOME } from '../../shared/layout.ts';
import { withSignIn } from '../common/logins.ts';
import { stateFolder } from '../common/state-folder.ts';
import type { Agent, AgentInput, AgentSetup } from '../types.ts';
import { readAnswer } from './answer.ts';
import { HINT, lookUpSignIn, signIn, TOKEN_SOURCES } from './sign-in.ts';
import { userSetup } from './user-setup.ts';

export type CodexOptions = {
  model?: string;
  skipPermissions: boolean;
};

export const codex: Agent = {
  name: 'codex',
  title: 'Codex',
  install: { image: 'sandy-codex', package: '@openai/codex', command: 'codex' },
  features: ['skills_context', 'acp'],
  probeOrder: ['OPENAI_API_KEY', 'host_auth_json'],
  hosts: ['chatgpt.com', '*.chatgpt.com'],
  folderFlag: { name: '--add-dir' },
  lacksContinue: true,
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
  // biome-ignore format: a long list of short names
  subcommands: {
    headless: ['exec', 'e', 'review'],
    plain: [
      'app-server', 'archive', 'completion', 'debug', 'delete', 'doctor', 'features', 'login', 'logout', 'mcp',
      'plugin', 'unarchive',
    ],
  },
  acpAdapter: { image: 'sandy-codex-acp', package: '@agentclientprotocol/codex-acp', command: 'codex-acp' },
  hostFiles: { login: '.codex/auth.json', config: '.codex/config.toml' },
  folderVariables: { CODEX_HOME: { '.codex': '' } },
  login: { stored: 'codex/auth.json', path: '.codex/auth.json' },
  tokenSources: TOKEN_SOURCES,
  lookUp: lookUpSignIn,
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

function plan(input: AgentInput): AgentSetup {
  const { config, sandboxHome } = input;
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
  return withSignIn(setup, signIn(input), HINT);
}
