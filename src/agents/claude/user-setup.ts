import { join } from 'node:path';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { isWithin } from '../../shared/paths.ts';
import { pick } from '../setup/keys.ts';
import type { Discovered, SetupPlace, UserSetup } from '../setup/types.ts';
import { SIGN_IN_SETTINGS, SIGN_IN_VARIABLES } from './sign-in.ts';

/** Claude Code takes read-only plugins from a seed directory, beside those that are installed in the sandbox. */
const SEED = '.claude-plugins';
/** In `~/.claude.json`, the user's choices. The rest is Claude's own state. */
const PREFERENCES = ['mcpServers', 'oauthAccount', 'theme', 'editorMode', 'verbose', 'autoCompactEnabled'];
// biome-ignore format: a long list of short names
const FOR_A_PROJECT = [
  'mcpServers', 'disabledMcpServers', 'enabledMcpjsonServers', 'disabledMcpjsonServers', 'allowedTools',
  'hasClaudeMdExternalIncludesApproved', 'hasClaudeMdExternalIncludesWarningShown',
];
const SIGN_IN_KEYS = [...SIGN_IN_SETTINGS, ...SIGN_IN_VARIABLES.map((name) => `env.${name}`)];
const PRIVATE_STATE = [
  'projects',
  'history',
  'skillUsage',
  'githubRepoPaths',
  'primaryApiKey',
  'customApiKeyResponses',
  'mcpServers',
];

export const userSetup: UserSetup = {
  docs: ['claude-directory', 'settings', 'memory', 'mcp', 'plugin-marketplaces', 'env-vars'].map(
    (page) => `https://code.claude.com/docs/en/${page}`,
  ),
  keeps: ['.claude', '.claude.json'],
  files: [
    { kind: 'instructions', path: '.claude/CLAUDE.md', isBlock: true },
    { kind: 'instructions', path: '.claude/output-styles' },
    { kind: 'rules', path: '.claude/rules' },
    { kind: 'skills', path: '.claude/skills' },
    { kind: 'commands', path: '.claude/commands' },
    { kind: 'commands', path: '.claude/workflows' },
    { kind: 'subagents', path: '.claude/agents' },
    { kind: 'hooks', path: '.claude/hooks', isReadOnly: true },
    { kind: 'settings', path: '.claude/keybindings.json' },
    { kind: 'settings', path: '.claude/themes' },
  ],
  settings: [
    {
      path: '.claude/settings.json',
      // Said outright, so that it outranks a switch that was set inside.
      select: (settings) => (settings.hooks ? { disableAllHooks: false, ...settings } : settings),
      kinds: {
        hooks: ['hooks', 'disableAllHooks'],
        statusline: ['statusLine'],
        plugins: ['enabledPlugins', 'extraKnownMarketplaces'],
      },
      leftOut: {
        'sandbox.enabled': "Claude's own sandbox cannot start inside another.",
        ...Object.fromEntries(SIGN_IN_KEYS.map((key) => [key, ''])),
      },
    },
    {
      path: '.claude.json',
      isInitial: true,
      leftOut: Object.fromEntries([...PRIVATE_STATE, ...SIGN_IN_KEYS].map((key) => [key, ''])),
    },
    { path: '.claude.json', select: choicesIn, kinds: { mcp: ['mcpServers', 'projects.*.mcpServers'] } },
  ],
  // biome-ignore format: a long list of short names
  variables: [
    'ANTHROPIC_MODEL', 'ANTHROPIC_DEFAULT_OPUS_MODEL', 'ANTHROPIC_DEFAULT_SONNET_MODEL', 'ANTHROPIC_DEFAULT_HAIKU_MODEL',
    'ANTHROPIC_SMALL_FAST_MODEL', 'ANTHROPIC_BETAS', 'CLAUDE_CODE_SUBAGENT_MODEL', 'CLAUDE_CODE_EFFORT_LEVEL',
    'MAX_THINKING_TOKENS', 'MAX_MCP_OUTPUT_TOKENS', 'MCP_TIMEOUT', 'MCP_TOOL_TIMEOUT', 'BASH_DEFAULT_TIMEOUT_MS',
    'BASH_MAX_TIMEOUT_MS', 'API_TIMEOUT_MS', 'DISABLE_TELEMETRY', 'DISABLE_ERROR_REPORTING', 'DISABLE_PROMPT_CACHING',
    'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC', 'CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS',
  ],
  unsupported: Object.fromEntries(
    ['/etc/claude-code', '/Library/Application Support/ClaudeCode'].map((folder) => [
      `${folder}/managed-settings.json`,
      "sandy carries your own settings, and not the machine's.",
    ]),
  ),
  projectFiles: ['.mcp.json', '.claude/settings.json', '.claude/settings.local.json', 'CLAUDE.md', 'CLAUDE.local.md'],
  projectBaseUrls: SIGN_IN_KEYS.filter((key) => key.endsWith('_BASE_URL')),
  aboveWorkspace: ['CLAUDE.md', 'CLAUDE.local.md'],
  staysOnHost: "conversations, history, memories, other projects' records, and the refresh tokens of MCP servers",
  discover: installedPlugins,
};

/** The preferences and servers in `~/.claude.json`, with those of this project alone. */
export function choicesIn(state: JsonObject, { workspace, projectPaths }: SetupPlace): JsonObject {
  const project = projectPaths.map((path) => asObject(state.projects)[path]).find(Boolean);
  const chosen = Object.entries(pick(asObject(project), FOR_A_PROJECT)).filter(([, value]) => value !== false);
  return {
    ...pick(state, PREFERENCES),
    ...(chosen.length > 0 && { projects: { [workspace]: Object.fromEntries(chosen) } }),
  };
}

function installedPlugins(read: (path: string) => JsonObject, { projectPaths, sandboxHome }: SetupPlace): Discovered {
  const known = read('.claude/plugins/known_marketplaces.json');
  const trees: Discovered['trees'] = [];
  const used: JsonObject = {};
  for (const [id, installs] of Object.entries(asObject(read('.claude/plugins/installed_plugins.json').plugins))) {
    const install = [installs]
      .flat()
      .map(asObject)
      .find(({ projectPath }) => !projectPath || projectPaths.includes(String(projectPath)));
    const [plugin = '', marketplace = ''] = id.split('@');
    const { source, installLocation } = asObject(known[marketplace]);
    const path = join(SEED, 'cache', marketplace, plugin, String(install?.version));
    if (typeof install?.installPath !== 'string' || !installLocation || !isWithin(SEED, path)) continue;
    trees.push({ source: install.installPath, path, title: id });
    const place = join(SEED, 'marketplaces', marketplace);
    if (!used[marketplace]) trees.push({ source: String(installLocation), path: place, installed: [] });
    const { plugins } = read(join(String(installLocation), '.claude-plugin/marketplace.json'));
    const folder = [plugins]
      .flat()
      .map(asObject)
      .find(({ name }) => name === plugin)?.source;
    if (typeof folder === 'string')
      trees.find((it) => it.path === place)?.installed?.push(join(place, folder, '.').replace(/\/$/, ''));
    used[marketplace] = {
      source,
      installLocation: join(sandboxHome, place),
      lastUpdated: asObject(known[marketplace]).lastUpdated,
    };
  }
  const isUsed = trees.length > 0;
  return {
    kind: 'plugins',
    trees,
    generated: isUsed ? { [`${SEED}/known_marketplaces.json`]: used } : {},
    env: isUsed ? { CLAUDE_CODE_PLUGIN_SEED_DIR: join(sandboxHome, SEED) } : {},
  };
}
