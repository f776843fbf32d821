import { cpSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, ENGINES, liveSandbox, NATIVE, on, runThenReport, withoutCheckpoints, world } from '../../lab/index.ts';
import { toolPrefix, useTools } from '../../lab/tools.ts';
import { expectHostGitIsSafe, inside, PLANT } from './kit.ts';

test.each(ENGINES)(
  '--mount adds folders at their own paths, and a writable one has guards, on $name',
  async (setup) => {
    const w = on(setup, world({ env: { SANDY_HIDE: '.env', SANDY_MOUNTS: '~/data' } }));
    const secrets = { '.env': 'hush', '.sandy/.secrets': 'A=hush' };
    const data = w.workspace('data', { files: { ...secrets, file: 'data\n' } });
    const lib = w.workspace('my lib', { git: true, files: { ...secrets, '.envrc': '', '.claude/commands/a.md': '' } });
    const cwd = w.workspace('app', { files: { 'vendor/file': '' } });
    const script = `${PLANT}
    cat ${data}/file; cat {${data},../my*}/{.env,.sandy/.secrets} 2>/dev/null; refused 'touch ${data}/new'; refused 'touch vendor/file'
    cd '${lib}'; refused 'hook .git/hooks'; refused 'config .git/config'; refused 'touch .envrc'; refused 'touch .claude/commands/b.md'
    touch work; git add -A; git commit -qm Work; git show --format= --name-only; echo x >.mcp.json; grep -c 'you can read .${data}' ~/.claude/rules/sandy.md`;
    const args = ['--mount', '../my lib:rw', '--mount=vendor:ro', '--exec', 'bash', '-c', script];
    const { stdout, stderr } = await w.sandy(args, { cwd });
    expect(stdout, stderr).toBe('data\nwork\n1\n');
    expect(stderr).toMatch(/\.mcp\.json was created/);
    expectHostGitIsSafe(w, lib);
  },
);

test('a mount that cannot be had is refused with its cause, and nothing starts', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const data = w.workspace('data');
  symlinkSync(w.workspace('.ssh'), join(cwd, 'planted'));
  const refusals = {
    '~/missing': 'does not exist',
    '~/data:/data': 'PATH:ro or PATH:rw',
    '~': 'whole home',
    '~/.sandy': 'SANDY_HOME',
    '/usr:rw': 'needs that place',
    planted: 'an agent could change',
  };
  for (const [mount, cause] of Object.entries(refusals)) {
    const result = await w.sandy(['--mount', mount, '--exec', 'touch', 'ran'], { cwd });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  }
  expect(existsSync(join(cwd, 'ran'))).toBe(false);

  const other = w.workspace('other', { files: { '.sandy/config': 'SANDY_MOUNTS=~/data:rw\n' } });
  expect(await inside(w, other, `ls ${data}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('need approval'),
  });
  const box = await liveSandbox(w, other, { args: ['--mount', data] });
  expect((await box.sandy('--mount', data, '--exec', 'ls', data)).code).toBe(0);
  expect((await box.sandy('--mount', `${data}:rw`, '--exec', 'true')).stderr).toContain('cannot take the mount');
});

test("an agent's own flag for folders points to --mount, and works with it", async () => {
  const w = on(NATIVE, world());
  const [cwd, lib] = [w.workspace('app'), w.workspace('lib', { files: { file: 'from the lib' } })];
  for (const flags of [
    ['--add-dir', '.', '../lib'],
    ['--agent', 'codex', '--add-dir=../lib'],
    ['--agent', 'gemini', '--include-directories', `.,${lib}`],
  ]) {
    const { stderr } = await w.sandy(['--print-plan', ...flags], { cwd });
    expect(stderr.match(/Add --mount [^,]*/g)).toEqual([`Add --mount ${lib}`]);
  }
  await w.model(runThenReport(`cat ${lib}/file`));
  const result = await w.sandy(['--mount', lib, '-p', 'go', '--add-dir', lib], { cwd });
  expect(result).toMatchObject({ stdout: expect.stringContaining('from the lib'), stderr: '' });
});

test('a symlink can be approved read-only, and a later one is asked about by itself', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const approve = async (name: string, answer: string) => {
    symlinkSync(w.workspace(`${name}-target`, { files: { file: `${name}\n` } }), join(cwd, name));
    const terminal = w.terminal(['--exec', 'true'], { cwd, columns: 200 });
    await terminal.waitFor(/r for read-only/);
    expect(terminal.screen().match(/\w+(?= -> )/g)).toEqual([name]);
    terminal.type(`${answer}\r`);
    return terminal.exited();
  };
  expect([await approve('docs', 'r'), await approve('shared', 'y')]).toEqual([0, 0]);
  const { stdout } = await inside(w, cwd, 'cat */file; refused "touch docs/new"; refused "touch shared/new"');
  expect(stdout).toBe('docs\nshared\nallowed: touch shared/new\n');
  const { sandboxDir } = JSON.parse((await w.sandy(['--print-plan'], { cwd })).stdout);
  expect(readFileSync(join(sandboxDir, '.sandy-approved-symlinks.list'), 'utf8')).toBe(
    `shared -> ${w.home}/shared-target\n`,
  );
  expect(await approve('keys', 'n')).toBe(1);
});

test.each([DOCKER, NATIVE])(
  "a virtual environment's pyenv Python runs, read-only and unasked, on $name",
  async (setup) => {
    const w = on(setup, world());
    const python = join(w.home, '.pyenv/versions/3.12.0');
    await w.run(['sh', '-c', 'mkdir -p .pyenv/versions && cp -a "$0" "$1"', toolPrefix('python'), python]);
    const cwd = w.workspace('app');
    for (const name of ['venv', '.tox/py312'])
      await w.run([`${python}/bin/python3`, '-m', 'venv', '--without-pip', name], { cwd });
    const script = `for env in venv .tox/py312; do $env/bin/python -c 'import sys, json; print(sys.base_prefix)'; done; refused 'touch ${python}/bin/x'`;
    const { stdout, stderr } = await inside(w, cwd, script);
    expect([stdout, withoutCheckpoints(stderr)]).toEqual([`${python}\n${python}\n`, '']);

    cpSync(join(cwd, 'venv/pyvenv.cfg'), join(cwd, 'forged/pyvenv.cfg'));
    w.write(join(cwd, 'forged/bin/activate'), '');
    symlinkSync(w.write('private/bin/python', ''), join(cwd, 'forged/bin/python'));
    expect(await inside(w, cwd, 'true')).toMatchObject({ code: 1, stderr: expect.stringContaining('not approved') });
  },
);

test("a .venv can be removed and made anew inside, and one that was first made there is still the sandbox's", async () => {
  const w = on(NATIVE, world({ env: { UV_OFFLINE: '1', SANDY_EXTRA_ENV: 'UV_OFFLINE', SANDY_TOOLCHAINS: 'python' } }));
  useTools(w, 'uv');
  const cwd = w.workspace('app', {
    files: { 'pyproject.toml': '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3"\n' },
  });
  const made = await inside(w, cwd, 'uv sync -q && touch .venv/inside');
  expect(made).toMatchObject({ code: 0, stderr: expect.stringContaining('.venv was made during this run') });
  expect((await w.run(['.venv/bin/python', '-c', 'pass'], { cwd })).code).toBe(0);
  expect((await inside(w, cwd, 'ls .venv/inside')).code).toBe(0);

  await w.run(['sh', '-c', 'rm -rf .venv && uv sync && touch .venv/host'], { cwd });
  const script = `touch .venv/old other; rm -rf .venv other && uv sync -q && uv venv -q --clear && rm -r ./.venv/ && uv sync -q
    python -c 'import sys; print(sys.prefix)'; ls .venv/old .venv/host other 2>/dev/null; refused 'rm missing'`;
  expect(await inside(w, cwd, script)).toMatchObject({ stdout: `${cwd}/.venv\n`, stderr: '' });
  expect(existsSync(join(cwd, '.venv/host'))).toBe(true);
});
