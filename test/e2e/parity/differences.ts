// Every way in which a job is meant to go differently in a sandbox. docs/parity.md has the same list, and
// differences.test.ts runs each example on both sides.

export interface Difference {
  topic: string;
  /** Markdown for the manual: what happens inside, and what to do about it. */
  inside: string;
  remedy: string;
  /** Without this, every engine. */
  only?: 'native' | 'containers';
  example: {
    run: string;
    /** Runs on the host afterwards. Its output is added to the example's. */
    thenOnHost?: string;
    /** What it prints, on stdout or stderr. */
    outside: RegExp;
    inside: RegExp;
  };
}

export const DIFFERENCES: Difference[] = [
  {
    topic: 'Files outside the workspace',
    inside: 'They are not there. That includes settings such as `~/.m2/settings.xml` and `~/.cargo/config.toml`',
    remedy: '`--mount`, or keep the setting in the project',
    example: { run: 'cat ~/notes.txt', outside: /^my notes$/, inside: /No such file/ },
  },
  {
    topic: 'Writes to the home and `/tmp`',
    inside: 'They succeed and never reach the host. All but [the caches](workshop.md#caches) are gone at exit',
    remedy: 'Write in the workspace, or `--mount PATH:rw`',
    example: {
      run: 'echo kept >~/result',
      thenOnHost: 'cat ~/result',
      outside: /^kept$/,
      inside: /^cat: .*No such file/,
    },
  },
  {
    topic: 'Environment variables',
    inside: "Only those for time, locale and terminal are passed, and on native those that choose a tool's version",
    remedy: '`SANDY_EXTRA_ENV`',
    example: { run: 'echo "stage=$STAGE"', outside: /^stage=test$/, inside: /^stage=$/ },
  },
  {
    topic: 'The user',
    inside: "Your uid has the name `claude`, and cannot become root or see the host's processes",
    remedy: 'Install system packages on the host, or in the image',
    example: { run: 'echo "$USER"', outside: /^dev$/, inside: /^claude$/ },
  },
  {
    topic: 'Namespaces',
    inside: "None can be made, so Docker, rootless Podman and Chromium's own sandbox do not run",
    remedy: 'Give Chromium `--no-sandbox`, as Playwright does',
    example: { run: 'unshare --user echo made', outside: /^made$/, inside: /unshare failed/ },
  },
  {
    topic: 'The host and the LAN',
    inside: 'Connections to them are refused, and UDP goes nowhere',
    remedy: '[Allow the host or port](network.md)',
    example: { run: 'curl -fsS http://nas.example.com/', outside: /^from the LAN$/, inside: /^curl: / },
  },
  {
    topic: 'Programs',
    only: 'containers',
    inside: "They are the image's. What they compile needs the image's libraries, and may not run on the host",
    remedy: "[A project's own image](workshop.md#a-projects-own-image). On the host, `cargo clean` or `npm rebuild`",
    example: { run: 'my-tool', outside: /^my tool$/, inside: /my-tool: command not found/ },
  },
  {
    topic: "The host's toolchains",
    only: 'native',
    inside: 'They are read-only',
    remedy: 'Install a new version on the host',
    example: { run: 'echo >>~/bin/my-tool && echo changed', outside: /^changed$/, inside: /Read-only file system/ },
  },
  {
    topic: '`~/go/bin`, `~/.cargo/bin` and `~/.npm-global`',
    only: 'native',
    inside: "They are the sandbox's own. The host's programs from there are on `PATH`, below `/opt/host`",
    remedy: 'Call the program by its name',
    example: { run: 'linter; ~/go/bin/linter', outside: /^lint\nlint$/, inside: /^lint\n.*No such file/ },
  },
  {
    topic: 'Global installs',
    inside: '`npm install -g`, `uv tool install` and their kin install for this project alone',
    remedy: 'Install on the host too',
    example: {
      run: 'npm install --global --offline --silent "./$(npm pack --silent ./tool)"; rm ./*.tgz; greet',
      thenOnHost: 'greet',
      outside: /^hello\nhello$/,
      inside: /^hello\n.*greet: command not found/,
    },
  },
  {
    topic: 'Protected files',
    inside: 'A write to [a file that the host runs](workspace.md) is refused',
    remedy: '`SANDY_WRITABLE`',
    example: {
      run: 'echo "on: schedule" >.github/workflows/ci.yml && echo changed',
      outside: /^changed$/,
      inside: /Read-only file system/,
    },
  },
  {
    topic: 'A switch, merge or rebase past a protected file',
    inside: 'The history is the same, but the file is [held](workspace.md#held-files) as it was',
    remedy: '`sandy --accept`',
    example: {
      run: 'git switch -q nightly; cat .github/workflows/ci.yml; git switch -q main',
      outside: /^on: schedule$/,
      inside: /^on: push$/m,
    },
  },
  {
    topic: 'A conflict in a protected file',
    inside: 'The command is refused, and all stays as it was',
    remedy: 'Run it on the host',
    example: {
      run: 'git merge nightly || git status --short | sed "s/^/left: /"',
      outside: /left: UU .github/,
      inside: /\[sandy\][\s\S]*ci\.yml/,
    },
  },
  {
    topic: 'A worktree outside the workspace',
    inside: '`git worktree add` is refused, since the work would be lost at exit',
    remedy: 'Add it in the workspace, or on the host',
    example: { run: 'git worktree add -q ../other && echo added', outside: /^added$/, inside: /\[sandy\]/ },
  },
  {
    topic: '`.git/hooks`',
    inside:
      "The host's hooks run, but `pre-commit install` cannot add one. husky and lefthook install for the sandbox alone",
    remedy: 'Install hooks on the host',
    example: { run: 'touch .git/hooks/pre-push && echo added', outside: /^added$/, inside: /Read-only file system/ },
  },
  {
    topic: "The user's git settings that run a program",
    inside: 'They are left out: signing, filters, merge drivers and aliases that start a shell',
    remedy: 'Sign or filter on the host',
    example: { run: 'git hello', outside: /^hello$/, inside: /'hello' is not a git command/ },
  },
  {
    topic: "The repository's git settings",
    inside: 'They are read-only, so `git config`, `git remote add` and `git submodule add` are refused',
    remedy: 'Run those on the host, or use `git -c`',
    example: { run: 'git config core.pager less && echo changed', outside: /^changed$/, inside: /config/ },
  },
  {
    topic: '`.venv`',
    inside: "The sandbox has its own in place of the host's, so a package must be installed on each side",
    remedy: '`uv sync` on the other side, or `SANDY_VENV_OVERLAY=0`',
    example: { run: 'cat .venv/installed', outside: /^on the host$/, inside: /No such file/ },
  },
];

/** The items of the manual's list. */
export function differenceEntries(): string[] {
  return DIFFERENCES.map(
    ({ topic, only, inside, remedy }) =>
      `- **${topic}**${only ? ` (${only} only)` : ''}. ${inside}. _What to do:_ ${remedy}.`,
  );
}
