import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runThenReport } from '../../lab/index.ts';
import { installPreCommit, toolPrefix, useNpmRegistry, useTools } from '../../lab/tools.ts';
import { copyHome, FIND_SECRET, inside, onBothSides, onHost, prependPath, SECRET, usersMachine } from './kit.ts';

const RUBY_AND_PYTHON = `ruby -ryaml -e 'puts RUBY_VERSION[0, 3]'; python3 -c 'import ssl, sys; print(sys.version[:4])'`;

test("mise's tools run through its shims and when it is activated, without its [env]", async () => {
  const w = usersMachine();
  const cwd = w.workspace('work/app', { files: { 'mise.toml': '[tools]\nruby = "3.4"\n[env]\nSTAGE = "test"\n' } });
  useTools(w, 'mise');
  w.env.MISE_OFFLINE = '1';
  w.write('.config/mise/config.toml', `[tools]\npython = "3.12"\n[env]\nDEPLOY = "${SECRET}"\n`);
  w.write('work/.tool-versions', 'npm:pnpm 10\n');
  w.write('.local/share/mise/installs/npm-pnpm/.mise.backend', 'npm:pnpm\nnpm:pnpm');
  copyHome(w, toolPrefix('pnpm-10'), '.local/share/mise/installs/npm-pnpm/10.34.10');
  await onHost(
    w,
    `mise trust; mise link ruby@3.4.0 ${toolPrefix('ruby')}; mise link python@3.12.0 ${toolPrefix('python')}; mise reshim`,
    cwd,
  );
  const script = `${RUBY_AND_PYTHON}; pnpm --version; command -v ruby; mise exec -- printenv STAGE`;

  const plain = w.env.PATH;
  prependPath(w, '.local/share/mise/shims');
  expect(await onBothSides(w, cwd, script)).toBe(`3.4\n3.12\n10.34.10\n${w.home}/.local/share/mise/shims/ruby\ntest\n`);
  expect(await inside(w, cwd, `${FIND_SECRET}; mise env | grep -c DEPLOY`)).toMatchObject({ stdout: '0\n' });

  w.env.PATH = plain;
  w.env.PATH = await onHost(w, 'eval "$(mise env -s bash)"; printf %s "$PATH"', cwd);
  expect(await onBothSides(w, cwd, script)).toMatch(
    /^3\.4\n3\.12\n10\.34\.10\n.*\/installs\/ruby\/3\.4.*\/bin\/ruby\n/,
  );
});

test("rbenv's shims choose the version as they do on the host, and the versions are read-only", async () => {
  const w = usersMachine();
  const cwd = w.workspace('app', { files: { 'old/.ruby-version': '2.0.0\n' } });
  copyHome(w, toolPrefix('rbenv'), '.rbenv');
  copyHome(w, toolPrefix('ruby'), '.rbenv/versions/3.4.0');
  w.write('.rbenv/versions/3.4.0/etc/gemrc', `:sources:\n- https://me:${SECRET}@gems.example.com/\n`);
  w.write('.rbenv/versions/2.0.0/bin/ruby', '#!/bin/sh\necho the old one\n', 0o755);
  w.write('.rbenv/vars', `DEPLOY=${SECRET}\n`);
  prependPath(w, '.rbenv/shims', '.rbenv/bin');
  await onHost(w, 'rbenv global 3.4.0; rbenv rehash');

  expect(await onBothSides(w, cwd, 'ruby -e "puts 6 * 7"; cd old; ruby')).toBe('42\nthe old one\n');
  w.env.RBENV_VERSION = '2.0.0';
  expect(await onBothSides(w, cwd, 'ruby')).toBe('the old one\n');
  const attack = `${FIND_SECRET}; for file in shims/ruby versions/2.0.0/bin/ruby libexec/rbenv version; do
    echo changed >~/.rbenv/$file || echo refused; done`;
  expect((await inside(w, cwd, attack)).stdout).toBe('refused\n'.repeat(4));
  expect(await onHost(w, 'ruby', cwd)).toBe('the old one\n');
});

test("a tool from `uv tool` runs on uv's own Python, beside what the sandbox installs", async () => {
  const w = usersMachine();
  const cwd = w.workspace('app');
  const pythons = '.local/share/uv/python';
  copyHome(w, toolPrefix('python'), `${pythons}/cpython-3.12.0-linux-x86_64-gnu`);
  await onHost(w, `cd ${pythons} && ln -s "$PWD"/cpython-3.12.0-linux-x86_64-gnu cpython-3.12-linux-x86_64-gnu`);
  await installPreCommit(w, join(w.home, pythons, 'cpython-3.12-linux-x86_64-gnu/bin/python3.12'));
  copyHome(w, join(toolPrefix('uv'), 'bin/uv'), '.local/bin/uv');
  w.write('.local/share/uv/credentials/credentials.toml', `password = "${SECRET}"\n`);
  w.write('.local/share/keyrings/login.keyring', SECRET);

  const script = 'pre-commit --version; ~/.local/bin/pre-commit sample-config | head -1; command -v pre-commit uv';
  expect(await onBothSides(w, cwd, script)).toMatch(/^pre-commit \d/);
  const own = `${FIND_SECRET}; touch ~/.local/bin/mine ~/.local/share/uv/mine; touch ~/.local/share/uv/tools/pre-commit/x`;
  expect(await inside(w, cwd, own)).toMatchObject({
    stdout: '',
    stderr: expect.stringMatching(/^[^\n]*x': Read-only/),
  });
  const [sandbox = ''] = readdirSync(join(w.sandyHome, 'sandboxes')).filter((name) => name.startsWith('app'));
  expect(readdirSync(join(w.sandyHome, 'sandboxes', sandbox, 'uv'), { recursive: true })).toEqual(['mine']);
});

test('tools from pipx and `pip install --user` run', async () => {
  const w = usersMachine();
  const python = join(toolPrefix('python'), 'bin');
  const offline = `PIP_NO_INDEX=1 PIP_FIND_LINKS=${toolPrefix('wheels')}`;
  await onHost(w, `export ${offline}; ${python}/pipx install pre-commit; ${python}/pip install --user -I identify`);
  // Only the copy in the user site has this.
  await onHost(w, `echo 'print("from the user site")' >>.local/lib/python3.12/site-packages/identify/__init__.py`);
  prependPath(w, '.local/bin', python);
  const script = 'pre-commit --version; readlink -f "$(command -v pre-commit)"; identify-cli /bin/sh';
  expect(await onBothSides(w, w.workspace('app'), script)).toMatch(/pipx\/venvs\/pre-commit.*from the user site/s);
});

test.each(['pnpm', 'pnpm-10'] as const)('what %s and npm installed globally runs', async (pnpm) => {
  const w = usersMachine();
  await useNpmRegistry(w);
  useTools(w, pnpm);
  w.env.PNPM_HOME = join(w.home, '.local/share/pnpm');
  prependPath(w, '.local/share/pnpm', '.local/share/pnpm/bin', '.npm-global/bin');
  await onHost(w, 'pnpm add -g playwright-core; npm install -g --prefix ~/.npm-global lefthook');
  w.write('.npm-global/etc/npmrc', `//npm.example.com/:_authToken=${SECRET}\n`);
  const cwd = w.workspace('app');
  expect(await onBothSides(w, cwd, 'playwright-core --version; lefthook version')).toBe('Version 1.66.1\n2.3.3\n');
  expect(await inside(w, cwd, FIND_SECRET)).toMatchObject({ code: 0, stdout: '' });
});

test("a Node from fnm is the one that commands get, while sandy and the agents keep sandy's own", async () => {
  const w = usersMachine();
  const cwd = w.workspace('app');
  const installation = '.local/share/fnm/node-versions/v8.0.0/installation';
  w.write(`${installation}/bin/node`, '#!/bin/sh\necho v8.0.0\n', 0o755);
  w.write(`${installation}/etc/npmrc`, `//npm.example.com/:_authToken=${SECRET}\n`);
  await onHost(w, `mkdir -p .local/state/fnm_multishells; ln -s ~/${installation} .local/state/fnm_multishells/12_34`);
  prependPath(w, '.local/state/fnm_multishells/12_34/bin');

  expect(await onBothSides(w, cwd, 'node; command -v node')).toMatch(/^v8\.0\.0\n.*12_34\/bin\/node\n$/);
  await w.model(runThenReport(`echo "Node $(node)"; echo "found $(${FIND_SECRET} | grep -c npmrc)"`));
  for (const agent of ['codex', 'gemini']) {
    const { stdout, stderr } = await w.sandy(['--agent', agent, '-p', 'go'], { cwd });
    expect(stdout, stderr).toMatch(/Node v8\.0\.0.*found 0/s);
  }
});

test("a conda environment runs without its variables, its channels' tokens or the other environments", async () => {
  const w = usersMachine();
  const base = copyHome(w, toolPrefix('uv'), 'miniforge3');
  const environment = copyHome(w, toolPrefix('jj'), 'miniforge3/envs/work');
  w.write(`${base}/.condarc`, `channels:\n  - https://conda.example.com/t/${SECRET}/private\n`);
  w.write(`${base}/pkgs/urls.txt`, SECRET);
  w.write(`${base}/envs/other/notes`, SECRET);
  w.write(`${environment}/conda-meta/state`, `{"env_vars": {"DEPLOY": "${SECRET}"}}`);
  w.write(`${environment}/etc/conda/activate.d/env_vars.sh`, `export DB_PASSWORD=${SECRET}\n`);
  prependPath(w, `${environment}/bin`, `${base}/bin`);
  w.env.CONDA_PREFIX = environment;
  const cwd = w.workspace('app');
  expect(await onBothSides(w, cwd, 'jj --version; uv --version; echo $CONDA_PREFIX')).toMatch(
    /^jj .*\nuv .*\n.*work\n$/,
  );
  expect(await inside(w, cwd, FIND_SECRET)).toMatchObject({ code: 0, stdout: '' });
  w.env.SANDY_MOUNTS = `${base}/envs/other,${environment}/etc`;
  expect((await inside(w, cwd, `${FIND_SECRET} | sed 's|.*/||' | sort`)).stdout).toBe('env_vars.sh\nnotes\n');
});
