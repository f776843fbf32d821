import type { SettingsFile, UserSetup } from '../setup/types.ts';

const CONFIG: Omit<SettingsFile, 'path'> = {
  kinds: {
    mcp: ['mcp_servers'],
    hooks: ['hooks', 'notify'],
    plugins: ['plugins', 'marketplaces'],
    subagents: ['agents'],
  },
  leftOut: {
    projects: '',
    openai_base_url: '',
    chatgpt_base_url: '',
    cli_auth_credentials_store: '',
    mcp_oauth_credentials_store: '',
    sqlite_home: '',
    log_dir: '',
    'features.daemon_auto_start': '',
    check_for_update_on_startup: '',
    sandbox_mode: '',
  },
  paths: ['model_instructions_file', 'experimental_compact_prompt_file', 'model_catalog_json', 'agents.*.config_file'],
  providers: {
    under: ['model_providers'],
    url: 'base_url',
    key: 'experimental_bearer_token',
    headers: 'http_headers',
    defaults: () => ({ header: 'authorization' }),
  },
};

const ONE_ADDRESS = "Codex's sign-in goes to the address in config.toml, under any profile.";

export const userSetup: UserSetup = {
  docs: ['config-reference', 'guides/agents-md', 'skills', 'rules', 'hooks', 'mcp'].map(
    (page) => `https://developers.openai.com/codex/${page}`,
  ),
  keeps: ['.codex'],
  files: [
    { kind: 'instructions', path: '.codex/AGENTS.md', isBlock: true },
    { kind: 'instructions', path: '.codex/AGENTS.override.md', isBlock: true },
    { kind: 'rules', path: '.codex/rules' },
    { kind: 'skills', path: '.codex/skills', except: ['.system'] },
    { kind: 'skills', path: '.agents/skills' },
    { kind: 'commands', path: '.codex/prompts' },
    { kind: 'subagents', path: '.codex/agents' },
    { kind: 'hooks', path: '.codex/hooks', isReadOnly: true },
    { kind: 'hooks', path: '.codex/hooks.json' },
    { kind: 'plugins', path: '.codex/plugins/cache' },
    { kind: 'settings', path: '.codex/themes' },
  ],
  settings: [
    { path: '.codex/config.toml', ...CONFIG },
    {
      path: '.codex/*.config.toml',
      ...CONFIG,
      leftOut: { ...CONFIG.leftOut, openai_base_url: ONE_ADDRESS, chatgpt_base_url: ONE_ADDRESS },
    },
  ],
  variables: ['OPENAI_ORGANIZATION', 'OPENAI_PROJECT'],
  projectFiles: ['.codex/config.toml'],
  approveHooks: 'Use /hooks, or write the path with ~ or $HOME.',
  staysOnHost: 'conversations, history, memories, the trust in other projects, and the logins of MCP servers',
};
