import type { UserSetup } from '../setup/types.ts';

const NESTED = "Gemini's own sandbox cannot start inside another.";

export const userSetup: UserSetup = {
  docs: ['reference/configuration', 'cli/gemini-md', 'cli/skills', 'hooks', 'extensions'].map(
    (page) => `https://geminicli.com/docs/${page}`,
  ),
  keeps: ['.gemini'],
  files: [
    { kind: 'instructions', path: '.gemini/GEMINI.md', isBlock: true },
    { kind: 'instructions', path: '.gemini/system.md' },
    // `context.fileName` can give the instructions any name.
    { kind: 'instructions', path: '.gemini/*.md', isBlock: true },
    { kind: 'rules', path: '.gemini/policies' },
    { kind: 'skills', path: '.gemini/skills' },
    { kind: 'skills', path: '.agents/skills' },
    { kind: 'commands', path: '.gemini/commands' },
    { kind: 'subagents', path: '.gemini/agents' },
    { kind: 'hooks', path: '.gemini/hooks', isReadOnly: true },
    { kind: 'plugins', path: '.gemini/extensions' },
    { kind: 'settings', path: '.gemini/keybindings.json' },
    { kind: 'variables', path: '.gemini/.env' },
  ],
  settings: [
    {
      path: '.gemini/settings.json',
      kinds: { mcp: ['mcpServers'], hooks: ['hooks'] },
      leftOut: {
        'tools.sandbox': NESTED,
        'security.toolSandboxing': NESTED,
        'security.disableYoloMode':
          'the sandbox is what makes that mode safe. SANDY_SKIP_PERMISSIONS=false turns it off.',
        'security.auth': '',
        'context.includeDirectories': 'the sandbox has only the directories that --mount gives it.',
        'general.enableAutoUpdate': '',
        ide: '',
      },
      paths: ['ui.theme', 'policyPaths'],
    },
    { path: '.gemini/mcp-server-enablement.json', kind: 'mcp' },
  ],
  variables: ['GOOGLE_CLOUD_PROJECT_ID', 'GOOGLE_GENAI_API_VERSION', 'GEMINI_TELEMETRY_ENABLED'],
  pointers: { GEMINI_SYSTEM_MD: '.gemini/system.md' },
  projectFiles: ['.gemini/settings.json', '.gemini/.env'],
  staysOnHost:
    "conversations, history, other projects' records, the logins of MCP servers, and extensions' stored secrets",
};
