// What a program on the host reads or runs without being asked to. Paths are relative to a work tree.

// biome-ignore format: grouped by who reads them
export const PROTECTED_FILES = [
  '.bashrc', '.bash_profile', '.zshrc', '.zprofile', '.profile',
  '.gitconfig', '.ripgreprc', '.mcp.json', '.envrc',
  '.tool-versions', '.mise.toml', '.nvmrc', '.node-version', '.python-version', '.ruby-version',
  '.npmrc', '.yarnrc', '.yarnrc.yml', '.pypirc', '.netrc',
  '.pre-commit-config.yaml', '.claude/settings.json', '.claude/settings.local.json',
];

export const PROTECTED_GIT_FILES = ['.git/config', '.gitmodules'];

export const WORKFLOWS = '.github/workflows';

export function protectedFolders(allowWorkflowEdit: boolean): string[] {
  const always = [
    '.git/hooks',
    '.git/info',
    '.vscode',
    '.idea',
    '.circleci',
    '.devcontainer',
    '.sandy',
    '.claude/hooks',
  ];
  return allowWorkflowEdit ? always : [...always, WORKFLOWS];
}

export function protectedPaths(allowWorkflowEdit: boolean): string[] {
  return [...PROTECTED_FILES, ...PROTECTED_GIT_FILES, ...protectedFolders(allowWorkflowEdit)];
}

/** The agent may write these, but in a folder of the sandbox's own, named here. The host's stay out of sight. */
export const OVERLAYS = {
  '.claude/commands': 'workspace-commands',
  '.claude/agents': 'workspace-agents',
  '.claude/plugins': 'workspace-plugins',
  '.gemini/commands': 'workspace-gemini-commands',
  '.gemini/extensions': 'workspace-gemini-extensions',
};
