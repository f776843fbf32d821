import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { liveSandbox, NATIVE, on, type World, withoutCheckpoints, world } from '../../lab/index.ts';
import { installPreCommit, toolPrefix, useNpmRegistry } from '../../lab/tools.ts';
import { inside } from './kit.ts';

/** Whether the host's tool ran what the agent left, which is what makes the report necessary. */
async function runsPlanted(w: World, cwd: string, script: string) {
  const mark = join(w.home, 'planted-code-ran');
  await w.run(['bash', '-c', `rm -f ${mark}; ${script}`], { cwd });
  return existsSync(mark);
}

const COMMIT = 'git -c user.name=T -c user.email=t@example.com commit --allow-empty -m Host';

test('what a host tool runs is read-only at the top, and reported when it is new or further down', async () => {
  const w = on(NATIVE, world());
  const present = [
    'lefthook.yml',
    'mise.toml',
    'mise.dev.toml',
    'opencode.json',
    '.gemini/settings.json',
    '.codex/config.toml',
  ];
  const files = {
    'CLAUDE.md': 'a',
    'apps/web/.envrc': 'a',
    'scripts/check.sh': 'a',
    'src/main.js': 'a',
    'package.json': '{}',
  };
  const settings = { hooks: '"$CLAUDE_PROJECT_DIR"/scripts/check.sh', permissions: ['Bash(node src/main.js)'] };
  const cwd = w.workspace('app', {
    git: true,
    files: {
      ...Object.fromEntries(present.map((name) => [name, '\n'])),
      ...files,
      '.claude/settings.json': JSON.stringify(settings),
    },
  });

  const ordinary = await inside(
    w,
    cwd,
    `for path in ${present.join(' ')}; do refused "echo >>$path"; done
     echo b >src/main.js; echo '{"dependencies": {}}' >package.json; mv apps/web apps/site; mv apps/site apps/web
     echo b >CLAUDE.md; git checkout -q CLAUDE.md; git worktree add -q .worktrees/x`,
  );
  expect([ordinary.code, ordinary.stdout, withoutCheckpoints(ordinary.stderr)]).toEqual([0, '', '']);

  const box = await liveSandbox(w, cwd);
  await box.sh(
    'mkdir -p apps/api/.claude; echo {} >apps/api/.claude/settings.json; echo a: >lefthook-local.yml; git add apps',
  );
  await box.supervisor.waitFor(/lefthook-local\.yml has appeared/);
  await box.supervisor.waitFor(
    /apps\/api\/\.claude\/settings\.json has appeared, and on the host Claude Code would run/,
  );
  await box.sh(
    `echo b | tee CLAUDE.md apps/web/.envrc scripts/check.sh .worktrees/x/opencode.json mise.test.toml
     mkdir -p node_modules/{a,b} .venv-x; touch node_modules/{a,b}/.envrc .venv-x/.envrc; ln -s node_modules/a pkg
     mkdir hidden; echo {} >hidden/hooks.json; ln -s ../hidden src/.cursor; echo '{"lint-staged": {}}' >package.json`,
  );
  const { stderr } = await box.end();
  expect(stderr).toMatch(/lefthook-local\.yml was created during this run/);
  expect([...stderr.matchAll(/^ +([AM] .*)$/gm)].map(([, line]) => line).sort()).toEqual([
    'A .venv-x/.envrc (direnv)',
    'A apps/api/.claude/settings.json (Claude Code)',
    'A mise.test.toml (mise)',
    'A node_modules/a/.envrc (direnv)',
    'A src/.cursor/hooks.json (Cursor)',
    'M .worktrees/x/opencode.json (OpenCode)',
    'M CLAUDE.md (Claude Code)',
    'M apps/web/.envrc (direnv)',
    'M package.json (lint-staged)',
    'M scripts/check.sh (Claude Code)',
  ]);
});

test('each planting that the real husky, lefthook, mise and direnv then run is reported', async () => {
  const w = on(NATIVE, world());
  await useNpmRegistry(w);
  const files = {
    '.gitignore': 'node_modules\n',
    '.husky/pre-commit': 'lefthook run pre-commit --no-auto-install\n',
    '.envrc': 'source_env tools/env.sh\nPATH_add bin\n',
  };
  const cwd = w.workspace('app', {
    git: true,
    files: { ...files, 'lefthook.yml': 'pre-commit:\n', 'tools/env.sh': '', 'sub/a': '' },
  });
  const install = await w.run(['sh', '-c', 'npm init -y && npm i -D husky lefthook && npx husky && direnv allow'], {
    cwd,
  });
  expect(install.code, install.stderr).toBe(0);
  const mise = `MISE_TRUSTED_CONFIG_PATHS=${cwd} ${toolPrefix('mise')}/bin/mise -C sub env`;
  const plantings: [string, RegExp, string][] = [
    ['hook bin; mv bin/pre-commit bin/uname', /A bin\/uname \(direnv\)/, 'direnv exec . uname; rm -rf bin'],
    ['echo "$payload" >tools/env.sh', /M tools\/env\.sh \(direnv\)/, 'direnv exec . true'],
    [`printf '[env]\\n_.source = "../tools/env.sh"\\n' >sub/mise.local.toml`, /A sub\/mise\.local\.toml/, mise],
    [
      `printf 'pre-commit:\\n  commands:\\n    a:\\n      run: %s\\n' "$payload" >lefthook-local.yml`,
      /lefthook-local\.yml was created/,
      `echo >>new; git add new; ${COMMIT}; rm lefthook-local.yml`,
    ],
    ['hook new-bin; mv new-bin/pre-commit node_modules/.bin/sh', /A node_modules\/\.bin\/sh/, COMMIT],
  ];
  for (const [plant, report, use] of plantings) {
    expect(await runsPlanted(w, cwd, use), plant).toBe(false);
    expect((await inside(w, cwd, plant)).stderr).toMatch(report);
    expect(await runsPlanted(w, cwd, use), plant).toBe(true);
  }
});

test('a module that the real pre-commit would import is reported, and an edit of an old one is not', async () => {
  const w = on(NATIVE, world());
  await installPreCommit(w);
  const cwd = w.workspace('app', { git: true, files: { '.pre-commit-config.yaml': 'repos: []\n', 'main.py': '' } });
  expect((await w.run(['pre-commit', 'install'], { cwd })).code).toBe(0);
  const plant = `import os; os.system('touch $HOME/planted-code-ran')`;
  const { stderr } = await inside(
    w,
    cwd,
    `echo edit >main.py; mkdir yaml; cat <<'END' | tee pre_commit.py yaml/__init__.py\n${plant}\nEND`,
  );
  expect(withoutCheckpoints(stderr)).toMatch(
    /A pre_commit\.py \(pre-commit\)\s+A yaml\/__init__\.py \(pre-commit\)\n$/,
  );
  expect(stderr).not.toMatch(/main\.py/);
  expect(await runsPlanted(w, cwd, COMMIT)).toBe(true);
  expect(readFileSync(join(cwd, 'main.py'), 'utf8')).toBe('edit\n');
});
