import { choicesIn } from '../claude/user-setup.ts';
import { pick } from '../setup/keys.ts';
import type { SetupFile, UserSetup } from '../setup/types.ts';

/** Grok also reads the set-up of Claude Code and of Cursor. */
const FOLDERS = ['.grok', '.claude', '.cursor'];
const AS_CLAUDE = {
  select: (all: Record<string, unknown>) => pick(all, ['hooks', 'permissions']),
  kinds: { hooks: ['hooks'] },
};

export const userSetup: UserSetup = {
  docs: ['~/.grok/docs/user-guide, which Grok writes at its first start'],
  keeps: ['.grok'],
  files: [
    ...FOLDERS.flatMap((folder): SetupFile[] => [
      { kind: 'instructions', path: `${folder}/AGENTS.md`, isBlock: true },
      { kind: 'instructions', path: `${folder}/CLAUDE.md`, isBlock: true },
      { kind: 'rules', path: `${folder}/rules` },
      { kind: 'skills', path: `${folder}/skills` },
      { kind: 'commands', path: `${folder}/commands` },
      { kind: 'subagents', path: `${folder}/agents` },
      { kind: 'hooks', path: `${folder}/hooks` },
    ]),
    { kind: 'skills', path: '.agents/skills' },
    { kind: 'commands', path: '.grok/workflows' },
    { kind: 'subagents', path: '.grok/personas' },
    { kind: 'hooks', path: '.grok/disabled-hooks' },
    { kind: 'hooks', path: '.cursor/hooks.json' },
    { kind: 'plugins', path: '.grok/plugins' },
    { kind: 'plugins', path: '.grok/installed-plugins', except: ['registry.json', 'registry.lock'] },
    { kind: 'settings', path: '.grok/lsp.json' },
  ],
  settings: [
    {
      path: '.grok/config.toml',
      kinds: {
        mcp: ['mcp_servers'],
        hooks: ['hooks'],
        statusline: ['ui.status_line'],
        plugins: ['plugins', 'marketplace'],
      },
      leftOut: {
        'sandbox.profile': "Grok's own sandbox cannot start inside another.",
        endpoints: 'sandy follows only its xai_api_base_url, through the broker.',
        'cli.auto_update': '',
        'cli.use_leader': '',
      },
      paths: ['paths.extra_rule_dirs', 'paths.extra_skill_dirs', 'skills.paths', 'plugins.paths', 'agent.definition'],
      providers: {
        under: ['model', 'model_providers'],
        url: 'base_url',
        key: 'api_key',
        headers: 'extra_headers',
        // A model that names a provider takes its base URL from there.
        defaults: (_, entry) => ({
          url: entry.model_provider ? undefined : 'https://api.x.ai/v1',
          header: 'authorization',
        }),
      },
    },
    { path: '.grok/pager.toml' },
    { path: '.grok/installed-plugins/registry.json', kind: 'plugins' },
    { path: '.grok/settings.json', ...AS_CLAUDE },
    { path: '.claude/settings.json', ...AS_CLAUDE },
    { path: '.claude/settings.local.json', ...AS_CLAUDE },
    {
      path: '.claude.json',
      kind: 'mcp',
      select: (state, place) => pick(choicesIn(state, place), ['mcpServers', 'projects']),
      kinds: { mcp: ['mcpServers', 'projects.*.mcpServers'] },
    },
    { path: '.cursor/mcp.json', kind: 'mcp', kinds: { mcp: ['mcpServers'] } },
  ],
  variables: ['GROK_AGENT', 'GROK_DEFAULT_MODEL', 'GROK_SUBAGENTS', 'GROK_MEMORY', 'GROK_TELEMETRY_ENABLED'],
  unsupported: { GROK_SANDBOX: "Grok's own sandbox cannot start inside another." },
  projectFiles: ['.grok/config.toml', '.mcp.json'],
  staysOnHost: 'conversations, memories, the trust in other projects, and the logins of MCP servers',
};
