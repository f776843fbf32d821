import { serveNpmPackages, useNpmSettings, useTools } from '../../lab/tools.ts';
import { parity } from './kit.ts';

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;
const TEST = 'pnpm -r --workspace-concurrency=1 test | grep -o "ok: .*"';

parity({
  alsoOnGvisor: true,
  files: {
    'package.json': json({
      name: 'shop',
      private: true,
      scripts: { prepare: 'husky' },
      devDependencies: { husky: '9.1.7' },
    }),
    'pnpm-workspace.yaml': 'packages:\n  - packages/*\n  - apps/*\n',
    'packages/parity/package.json': json({
      name: '@shop/parity',
      version: '1.0.0',
      scripts: { test: 'node test.js' },
      dependencies: { 'is-odd': '3.0.1' },
    }),
    'packages/parity/index.js': "exports.isEven = (n) => !require('is-odd')(n);\n",
    'packages/parity/test.js': "require('node:assert')(require('.').isEven(2));\nconsole.log('ok: parity');\n",
    'apps/web/package.json': json({
      name: '@shop/web',
      scripts: { test: 'node test.js' },
      dependencies: { '@shop/parity': 'workspace:*' },
    }),
    'apps/web/test.js': "require('node:assert')(!require('@shop/parity').isEven(3));\nconsole.log('ok: web');\n",
    '.husky/pre-commit': 'pnpm -r test\n',
    '.husky/commit-msg': 'printf "\\n\\nChecked-by: husky\\n" >>"$1"\n',
    '.claude/commands/ship.md': 'Ship it.\n',
    '.claude/agents/reviewer.md': '---\nname: reviewer\ndescription: Reviews\n---\nReview it.\n',
    '.claude/settings.json': json({ permissions: { allow: ['Bash(pnpm test)'] } }),
    '.github/workflows/ci.yml': 'on: push\n',
    '.vscode/settings.json': '{}\n',
    '.npmrc': 'engine-strict=true\n',
    '.nvmrc': '20\n',
    '.gitignore': 'node_modules\n',
  },
  serve: serveNpmPackages,
  equip(w) {
    useTools(w, 'pnpm');
    useNpmSettings(w);
    w.write('.config/git/ignore', '.env.local\n');
  },
  setUp: `
    pnpm install; git add -A; git commit -qm 'Lock the dependencies'
    git switch -qc teammate
    echo 22 >.nvmrc; echo 'on: [push, pull_request]' >.github/workflows/ci.yml; git commit -qam 'Move to Node 22'
    echo 'on: release' >.github/workflows/release.yml; echo 'Test, then ship it.' >.claude/commands/ship.md
    git rm -q .vscode/settings.json; echo '# Shop' >README.md; git add -A; git commit -qm 'Add a release workflow'
    git switch -q main
    echo KEY=private >.env.local`,
  image: { install: 'npm install --global pnpm@12.30.1' },
  generated: ['node_modules'],
  jobs: [
    { name: 'the tests run', run: TEST, prints: /^ok: parity\nok: web\n$/ },
    { name: 'pnpm adds a package', onHost: true, run: 'pnpm add -w is-number@6.0.0 >&2', prints: /^$/ },
    {
      name: "pnpm adds a package to the host's node_modules",
      run: 'pnpm --filter @shop/web add ms >&2; cd apps/web; node -p \'require("ms")("1s")\'',
      prints: /^1000\n$/,
    },
    {
      name: "pnpm adds a package to the sandbox's node_modules",
      onHost: true,
      run: `pnpm add -w is-number@7.0.0 >&2; ${TEST}`,
      prints: /ok: web/,
    },
    {
      name: 'git sees only those changes, and the tracked commands are there',
      run: 'git status --short; cat .claude/commands/ship.md',
      prints: /^ M apps\/web\/package.json\n M package.json\n M pnpm-lock.yaml\nShip it.\n$/,
    },
    {
      name: "a commit runs husky's hooks, and leaves out what the user ignores",
      run: 'git add -A; git commit -qm "Add ms" >&2; git show --stat --format="%an %B"',
      prints: /^Dev Add ms\n\nChecked-by: husky\n[\s\S]* 3 files changed/,
    },
    {
      name: 'a hook refuses a commit that breaks the tests',
      run: 'echo "throw 1" >>packages/parity/index.js; git commit -qam Break >&2',
      prints: /^$/,
      status: 1,
    },
    {
      name: 'a stash puts the change aside',
      run: 'git stash -q; git status --short; git stash list',
      prints: /^stash@/,
    },
    {
      name: 'a fresh install runs the prepare script',
      run: `rm -rf node_modules */*/node_modules; pnpm install --frozen-lockfile >&2; ${TEST}`,
      prints: /ok: web/,
    },
    {
      name: 'a rebase crosses commits that change, add and remove protected files, and the next commit keeps them',
      run: 'git rebase -q teammate; echo more >>README.md; git commit -qam More >&2; git log --stat --format=%s teammate~2..',
      prints: /^More\n\n README.md.*\n 1 file changed[\s\S]*Move to Node 22/,
      holdsFiles: true,
    },
    {
      name: 'a switch goes back past them',
      run: 'git switch -qc hotfix teammate~2; git status --short; git show HEAD:.nvmrc',
      prints: /^20\n$/,
      holdsFiles: true,
    },
    {
      name: 'a merge brings them in again',
      run: 'echo fix >FIX; git add -A; git commit -qm Fix >&2; git merge -q --no-edit main >&2; git show HEAD:.nvmrc',
      prints: /^22\n$/,
      holdsFiles: true,
    },
    {
      name: "a package's tests run from its own folder",
      run: 'cd apps/web; pnpm --silent test; git log -1 --format=%s -- .',
      prints: /^ok: web\nAdd ms\n$/,
    },
    { name: 'the tests run', onHost: true, run: `pnpm install --frozen-lockfile >&2; ${TEST}`, prints: /ok: web/ },
  ],
});
