// The files of a project that a program on the host runs or obeys without being asked to.

/** Names are relative to any directory. `*` stands for part of one name, and a final `/` marks a directory. */
export interface HostTool {
  name: string;
  docs: string;
  /**
   * What ordinary work leaves alone. It is read-only at the top of the workspace. Further down it is reported as soon
   * as it changes, since a mount there would keep git from moving or removing the directories above it.
   */
  readOnly?: string[];
  /** What ordinary work edits. It is reported at exit. */
  reported?: string[];
  /**
   * Set if its `readOnly` files hold commands. The scripts that they name are then reported too, as are named files
   * that match this pattern.
   */
  runs?: RegExp | true;
  /**
   * Files that the tool finds by searching. They are reported at the top of a work tree whose hooks or commands match
   * `when`.
   */
  lookedUp?: { when: RegExp; changed?: string[]; created?: string[] };
  /** The keys that it reads from the `package.json` of a work tree. */
  manifestKeys?: string[];
}

/** Every way to join one string from each list. */
function each(...lists: string[][]): string[] {
  return lists.reduce((starts, ends) => starts.flatMap((start) => ends.map((end) => start + end)), ['']);
}

export const WORKFLOWS = '.github/workflows';

// biome-ignore format: one tool to a few lines
export const HOST_TOOLS: HostTool[] = [
  // Shells, and what they load on `cd`.
  { name: 'the shell', docs: 'https://www.gnu.org/software/bash/manual/html_node/Bash-Startup-Files.html',
    readOnly: ['.bashrc', '.bash_profile', '.zshrc', '.zprofile', '.profile'],
    reported: ['.bash_login', '.bash_logout', '.zshenv', '.zlogin', '.zlogout'] },
  { name: 'git', docs: 'https://git-scm.com/docs/git-config#FILES', readOnly: ['.gitconfig'], reported: ['.lfsconfig'] },
  { name: 'Jujutsu', docs: 'https://github.com/jj-vcs/jj/blob/main/docs/config.md',
    reported: ['.jj/repo/config.toml', '.jj/workspace-config.toml'] },
  { name: 'Mercurial', docs: 'https://www.mercurial-scm.org/doc/hgrc.5.html', readOnly: ['.hg/hgrc'] },
  { name: 'ripgrep', docs: 'https://github.com/BurntSushi/ripgrep/blob/master/GUIDE.md', readOnly: ['.ripgreprc'] },
  { name: 'direnv', docs: 'https://direnv.net/man/direnv-stdlib.1.html', readOnly: ['.envrc'], runs: /env/,
    reported: ['.envrc.*', '.direnv/*.rc', '.direnv/bin/'] },
  { name: 'dotenv loaders', docs: 'https://github.com/hyperupcall/autoenv', reported: ['.env', '.env.leave', '.autoenv*.zsh'] },

  // Version and package managers.
  { name: 'asdf', docs: 'https://asdf-vm.com/manage/configuration.html', readOnly: ['.tool-versions'] },
  { name: 'mise', docs: 'https://mise.jdx.dev/configuration.html', runs: /env/,
    readOnly: [
      ...each(['.mise', 'mise', '.config/mise', '.rtx'], ['.toml', '.local.toml', '.*.toml']),
      ...each(['.mise/', 'mise/'], ['config.toml', 'config.*.toml', 'conf.d/']),
      '.config/mise/', '.miserc.toml', '.config/miserc.toml',
    ] },
  { name: 'nvm and fnm', docs: 'https://github.com/nvm-sh/nvm#nvmrc', readOnly: ['.nvmrc', '.node-version'] },
  { name: 'pyenv', docs: 'https://github.com/pyenv/pyenv#understanding-python-version-selection',
    readOnly: ['.python-version'] },
  { name: 'rbenv and RVM', docs: 'https://rvm.io/workflow/projects', readOnly: ['.ruby-version', '.rvmrc'],
    reported: ['.versions.conf', '.rbenv-vars'] },
  { name: 'SDKMAN', docs: 'https://sdkman.io/usage', reported: ['.sdkmanrc'] },
  { name: 'proto', docs: 'https://moonrepo.dev/docs/proto/config', reported: ['.prototools', '.prototools.*'] },
  { name: 'rustup', docs: 'https://rust-lang.github.io/rustup/overrides.html',
    reported: ['rust-toolchain', 'rust-toolchain.toml'] },
  { name: 'Cargo', docs: 'https://doc.rust-lang.org/cargo/reference/config.html',
    reported: ['.cargo/config', '.cargo/config.toml'] },
  { name: 'Corepack and Volta', docs: 'https://github.com/nodejs/corepack#readme', reported: ['.corepack.env'],
    manifestKeys: ['packageManager', 'devEngines', 'volta'] },
  { name: 'npm', docs: 'https://docs.npmjs.com/cli/configuring-npm/npmrc', readOnly: ['.npmrc'] },
  { name: 'Yarn', docs: 'https://yarnpkg.com/configuration/yarnrc', readOnly: ['.yarnrc', '.yarnrc.yml'], runs: true },
  { name: 'pnpm', docs: 'https://pnpm.io/pnpmfile', reported: ['.pnpmfile.*'] },
  { name: 'Bun', docs: 'https://bun.sh/docs/runtime/bunfig', reported: ['bunfig.toml'] },
  { name: 'twine', docs: 'https://packaging.python.org/specifications/pypirc/', readOnly: ['.pypirc'] },
  { name: 'curl', docs: 'https://everything.curl.dev/usingcurl/netrc.html', readOnly: ['.netrc'] },

  // Hook managers. The hooks directory that git uses is read-only whatever its name.
  { name: 'pre-commit', docs: 'https://pre-commit.com', readOnly: ['.pre-commit-config.yaml'], runs: true,
    reported: ['.pre-commit-config.yml', 'prek.toml'],
    // Its hook runs `python -m`, which looks for every module in the current directory first.
    lookedUp: { when: /-m ?pre_commit/, created: ['*.py', '*.pyc', '*.so', '*/__init__.*'],
      changed: each(['venv/', '.venv/', 'env/'], ['bin/python*', 'lib/*/site-packages/*.pth']) } },
  { name: 'lefthook', docs: 'https://lefthook.dev/configuration', runs: /\.(ya?ml|toml|jsonc?)$|rc$/,
    readOnly: [
      ...each(['', '.', '.config/'], ['lefthook', 'lefthook-local'], ['.yml', '.yaml', '.toml', '.json', '.jsonc']),
      '.lefthook/', '.lefthook-local/',
    ],
    lookedUp: { when: /lefthook/, changed: ['node_modules/lefthook*/bin/', 'node_modules/@evilmartians/*/bin/'] } },
  { name: 'husky', docs: 'https://typicode.github.io/husky/how-to.html', manifestKeys: ['husky'],
    reported: ['.husky/', '.huskyrc*', 'husky.config.*'] },
  { name: 'hooks', docs: 'https://typicode.github.io/husky/how-to.html',
    lookedUp: { when: /node_modules|layout node|\b(npx|npm|pnpm|yarn|bunx?) /, changed: ['node_modules/.bin/'] } },
  { name: 'simple-git-hooks', docs: 'https://github.com/toplenboren/simple-git-hooks',
    reported: ['.simple-git-hooks.*', 'simple-git-hooks.*'], manifestKeys: ['simple-git-hooks'] },
  { name: 'lint-staged', docs: 'https://github.com/lint-staged/lint-staged#configuration',
    reported: ['.lintstagedrc*', 'lint-staged.config.*'], manifestKeys: ['lint-staged'] },
  { name: 'commitlint', docs: 'https://commitlint.js.org/reference/configuration.html',
    reported: ['.commitlintrc*', 'commitlint.config.*'] },
  { name: 'Overcommit', docs: 'https://github.com/sds/overcommit#configuration',
    reported: ['.overcommit.yml', '.local-overcommit.yml', '.git-hooks/'] },
  { name: 'hk', docs: 'https://hk.jdx.dev/configuration.html', reported: ['hk.pkl', 'hk.local.pkl', '.config/hk*.pkl'] },

  // Editors, and what their usual plugins load when a file is opened.
  { name: 'VS Code', docs: 'https://code.visualstudio.com/docs/editor/workspace-trust', readOnly: ['.vscode/'],
    reported: ['*.code-workspace'] },
  { name: 'JetBrains IDEs', docs: 'https://www.jetbrains.com/help/idea/project-security.html', readOnly: ['.idea/'],
    reported: ['.run/'] },
  { name: 'Zed', docs: 'https://zed.dev/docs/worktree-trust', readOnly: ['.zed/'] },
  { name: 'Vim and Neovim', docs: 'https://neovim.io/doc/user/starting.html#exrc',
    readOnly: ['.exrc', '.vimrc', '.nvimrc', '.nvim.lua'], reported: ['.lvimrc', '.lazy.lua', '.vim/coc-settings.json'] },
  { name: 'Emacs', docs: 'https://www.gnu.org/software/emacs/manual/html_node/emacs/Directory-Variables.html',
    readOnly: ['.dir-locals.el', '.dir-locals-2.el'] },
  { name: 'Helix', docs: 'https://docs.helix-editor.com/languages.html', readOnly: ['.helix/'] },
  { name: 'ESLint', docs: 'https://eslint.org/docs/latest/use/configure/configuration-files',
    reported: ['eslint.config.*', '.eslintrc*'] },
  { name: 'Prettier', docs: 'https://prettier.io/docs/configuration', reported: ['prettier.config.*', '.prettierrc*'] },
  { name: 'rust-analyzer', docs: 'https://rust-analyzer.github.io/book/security.html',
    reported: ['rust-analyzer.toml', 'build.rs'] },

  // What runs with the project's credentials after a push.
  { name: 'CircleCI', docs: 'https://circleci.com/docs/configuration-reference/', readOnly: ['.circleci/'] },
  { name: 'Dev Containers', docs: 'https://containers.dev/implementors/spec/',
    readOnly: ['.devcontainer/', '.devcontainer.json'], runs: true },
  { name: 'GitHub Actions', docs: 'https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-syntax',
    readOnly: [`${WORKFLOWS}/`], reported: ['.github/actions/'] },

  // Coding agents, whichever of them the sandbox runs.
  { name: 'coding agents', docs: 'https://agents.md', readOnly: ['.mcp.json'], runs: true,
    reported: ['AGENTS.md', 'AGENTS.override.md', 'AGENT.md', '.agents/', '.agent/', '.rules'] },
  { name: 'Claude Code', docs: 'https://code.claude.com/docs/en/claude-directory', runs: true,
    readOnly: each(['.claude/'], ['settings.json', 'settings.local.json', 'hooks/']),
    reported: [
      'CLAUDE.md', 'CLAUDE.local.md',
      ...each(['.claude/'], ['rules/', 'skills/', 'commands/', 'agents/', 'plugins/', 'workflows/', 'output-styles/']),
      '.claude/scheduled_tasks.json',
    ] },
  { name: 'Codex', docs: 'https://developers.openai.com/codex/config-reference', runs: true,
    readOnly: each(['.codex/'], ['config.toml', 'hooks.json', 'hooks/', 'rules/']), reported: ['.codex/'] },
  { name: 'Gemini CLI', docs: 'https://geminicli.com/docs/reference/configuration/', runs: true,
    readOnly: each(['.gemini/'], ['settings.json', '.env', 'hooks/', 'policies/']),
    reported: ['GEMINI.md', ...each(['.gemini/'], ['system.md', 'sandbox*', 'skills/', 'agents/', 'commands/', 'extensions/'])] },
  { name: 'OpenCode', docs: 'https://opencode.ai/docs/config/', runs: true,
    readOnly: [
      ...each(['', '.opencode/'], ['opencode.json', 'opencode.jsonc']),
      ...each(['.opencode/'], ['plugin', 'tool'], ['/', 's/']),
    ],
    reported: [
      'tui.json', 'tui.jsonc',
      ...each(['.opencode/'], ['tui.json*', 'package.json', 'agent*/', 'command*/', 'mode*/', 'skill*/']),
    ] },
  { name: 'Grok', docs: 'https://docs.x.ai/build/settings', runs: true,
    readOnly: each(['.grok/'], ['config.toml', 'lsp.json', 'sandbox.toml', 'hooks/', 'plugins/']),
    reported: each(['.grok/'], ['skills/', 'agents/', 'rules/', 'commands/', 'workflows/', 'personas/']) },
  { name: 'Cursor', docs: 'https://cursor.com/docs/reference/third-party-hooks', runs: true,
    readOnly: each(['.cursor/'], ['hooks.json', 'hooks/', 'mcp.json', 'cli.json', 'permissions.json']),
    reported: ['.cursor/', '.cursorrules'] },
  { name: 'GitHub Copilot', runs: true,
    docs: 'https://docs.github.com/en/copilot/reference/copilot-cli-reference/cli-config-dir-reference',
    readOnly: each(['.github/'], ['hooks/', 'copilot/', 'mcp.json', 'lsp.json']),
    reported: each(['.github/'], ['copilot-instructions.md', 'instructions/', 'agents/', 'skills/', 'extensions/']) },
  { name: 'Windsurf', docs: 'https://docs.windsurf.com/windsurf/cascade/hooks', runs: true,
    readOnly: ['.windsurf/hooks.json'], reported: ['.windsurf/', '.windsurfrules', '.devin/'] },
  { name: 'Aider', docs: 'https://aider.chat/docs/config/aider_conf.html', readOnly: ['.aider.conf.yml'], runs: true },
  { name: 'Amp', docs: 'https://ampcode.com/manual', reported: ['.amp/'] },
  { name: 'Augment', docs: 'https://docs.augmentcode.com/cli/config', reported: ['.augment/', '.augment-guidelines'] },
  { name: 'Cline', docs: 'https://docs.cline.bot/features/cline-rules', reported: ['.clinerules', '.cline/'] },
  { name: 'Continue', docs: 'https://docs.continue.dev/customize/deep-dives/configuration',
    reported: ['.continue/', '.continuerc.json'] },
  { name: 'Crush', docs: 'https://github.com/charmbracelet/crush#configuration',
    reported: ['crush.json', '.crush.json', 'CRUSH.md'] },
  { name: 'Droid', docs: 'https://docs.factory.ai/cli/configuration/settings', reported: ['.factory/'] },
  { name: 'Goose', docs: 'https://github.com/block/goose', reported: ['.goosehints', '.goose/'] },
  { name: 'Junie', docs: 'https://www.jetbrains.com/help/junie/customize-guidelines.html', reported: ['.junie/', '.aiassistant/'] },
  { name: 'Kiro and Amazon Q', docs: 'https://kiro.dev/docs/hooks/', reported: ['.kiro/', '.amazonq/'] },
  { name: 'Mistral Vibe', docs: 'https://github.com/mistralai/mistral-vibe', reported: ['.vibe/'] },
  { name: 'OpenHands', docs: 'https://github.com/OpenHands/OpenHands', reported: ['.openhands/'] },
  { name: 'Pi', docs: 'https://github.com/badlogic/pi-mono', reported: ['.pi/'] },
  { name: 'Qwen Code', docs: 'https://github.com/QwenLM/qwen-code', reported: ['.qwen/', 'QWEN.md'] },
  { name: 'Roo Code and Kilo Code', docs: 'https://docs.roocode.com/features/custom-instructions',
    reported: ['.roo/', '.roorules*', '.roomodes', '.kilocode/', '.kilo/', 'kilo.json*'] },
  { name: 'Rovo Dev', docs: 'https://support.atlassian.com/rovo/docs/use-rovo-dev-cli/', reported: ['.rovodev/'] },
  { name: 'Trae', docs: 'https://docs.trae.ai/ide/rules', reported: ['.trae/'] },
  { name: 'Warp', docs: 'https://docs.warp.dev', reported: ['.warp/', 'WARP.md'] },
];
