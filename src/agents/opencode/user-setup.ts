import type { JsonObject } from '../../shared/json.ts';
import type { SetupKind } from '../../shared/user-setup.ts';
import type { SettingsFile, SetupFile, UserSetup } from '../setup/types.ts';

/** Inside, these stand for what `OPENCODE_CONFIG_DIR` and `OPENCODE_CONFIG` name on the host. */
export const [CUSTOM_FOLDER, CUSTOM_FILE] = ['.opencode-custom', '.opencode-custom.json'];
const MAIN_FILE = '.config/opencode/opencode.json';
const FOLDERS = ['.config/opencode', '.opencode', CUSTOM_FOLDER];
/** OpenCode reads each of these in the singular and in the plural. */
const PARTS: Record<string, SetupKind> = {
  skill: 'skills',
  command: 'commands',
  agent: 'subagents',
  mode: 'subagents',
  plugin: 'plugins',
  tool: 'plugins',
  theme: 'settings',
};
const BASE_URLS: Record<string, string> = {
  anthropic: 'https://api.anthropic.com/v1',
  cerebras: 'https://api.cerebras.ai/v1',
  deepseek: 'https://api.deepseek.com',
  google: 'https://generativelanguage.googleapis.com/v1beta',
  groq: 'https://api.groq.com/openai/v1',
  mistral: 'https://api.mistral.ai/v1',
  openai: 'https://api.openai.com/v1',
  opencode: 'https://opencode.ai/zen/v1',
  openrouter: 'https://openrouter.ai/api/v1',
  togetherai: 'https://api.together.xyz/v1',
  xai: 'https://api.x.ai/v1',
};
const KEY_HEADERS: Record<string, string> = { anthropic: 'x-api-key', google: 'x-goog-api-key', azure: 'api-key' };

const CONFIG: Omit<SettingsFile, 'path'> = {
  kinds: {
    mcp: ['mcp'],
    plugins: ['plugin'],
    commands: ['command'],
    subagents: ['agent'],
    instructions: ['instructions'],
  },
  inlinesFiles: true,
  leftOut: { autoupdate: '', server: '' },
  paths: ['instructions', 'skills.paths', 'plugin'],
  providers: {
    under: ['provider'],
    url: 'options.baseURL',
    key: 'options.apiKey',
    headers: 'options.headers',
    defaults: providerDefaults,
  },
};

export const userSetup: UserSetup = {
  docs: ['config', 'rules', 'skills', 'plugins', 'mcp-servers'].map((page) => `https://opencode.ai/docs/${page}`),
  keeps: ['.config/opencode'],
  files: [
    { kind: 'instructions', path: '.config/opencode/AGENTS.md', fallback: '.claude/CLAUDE.md', isBlock: true },
    { kind: 'skills', path: '.claude/skills' },
    { kind: 'skills', path: '.agents/skills' },
    ...FOLDERS.flatMap((folder) =>
      Object.entries(PARTS).flatMap(([name, kind]): SetupFile[] =>
        [name, `${name}s`].map((part) => ({ kind, path: `${folder}/${part}` })),
      ),
    ),
  ],
  settings: [
    ...FOLDERS.flatMap((folder) => ['opencode.json', 'opencode.jsonc'].map((name) => `${folder}/${name}`)),
    ...['config.json', 'tui.json', 'tui.jsonc'].map((name) => `.config/opencode/${name}`),
    CUSTOM_FILE,
  ]
    .map((path): SettingsFile => ({ path, ...CONFIG, ...(path === `${MAIN_FILE}c` && { formerPath: MAIN_FILE }) }))
    .concat({ path: '.config/opencode/package.json', kind: 'plugins' }),
  // biome-ignore format: a long list of short names
  variables: [
    'OPENCODE_PERMISSION', 'OPENCODE_DISABLE_CLAUDE_CODE', 'OPENCODE_DISABLE_CLAUDE_CODE_SKILLS',
    'OPENCODE_DISABLE_AUTOCOMPACT', 'OPENCODE_DISABLE_LSP_DOWNLOAD', 'OPENCODE_EXPERIMENTAL',
  ],
  pointers: { OPENCODE_CONFIG_DIR: CUSTOM_FOLDER, OPENCODE_CONFIG: CUSTOM_FILE },
  unsupported: {
    OPENCODE_CONFIG_CONTENT: 'sandy needs that variable itself. Put its text in the file that OPENCODE_CONFIG names.',
  },
  projectFiles: ['opencode.json', 'opencode.jsonc'],
  staysOnHost: 'conversations, snapshots, and the logins of MCP servers',
};

export function providerDefaults(name: string, { npm }: JsonObject): { url?: string; header: string } {
  const protocol = typeof npm === 'string' ? npm.replace('@ai-sdk/', '') : name;
  return { url: BASE_URLS[name], header: KEY_HEADERS[protocol] ?? 'authorization' };
}
