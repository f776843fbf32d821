// From a copy of the sources to a working command, by each way that the README names.
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { beforeAll, expect, test } from 'vitest';
import { VERSION } from '../../../src/shared/release.ts';
import { findProgram } from '../../../src/shared/run.ts';
import { sharedWorld, shareInstalls } from '../../lab/index.ts';
import { toolPrefix } from '../../lab/tools.ts';

const ROOT = join(import.meta.dirname, '../../..');
// The lab has no route out, so npm works from a cache that was filled from the real registry.
const w = sharedWorld({ env: { npm_config_cache: process.env.SANDY_LAB_NPM_CACHE, npm_config_offline: 'true' } });
const origin = join(w.root, 'origin');
const ok = { code: 0 };

/** A newcomer: an empty home, no keys, and no engine that answers. */
function newcomer(name: string) {
  const HOME = join(w.root, name);
  mkdirSync(join(HOME, 'bin'), { recursive: true });
  writeFileSync(join(HOME, 'bin/podman'), '#!/bin/sh\nexit 125\n', { mode: 0o755 });
  const unset = Object.keys(w.env).filter((key) => /^SANDY_(?!AGENT_VERSIONS)|_KEY$/.test(key));
  return {
    ...Object.fromEntries(unset.map((key) => [key, undefined])),
    HOME,
    DOCKER_HOST: 'unix:///nonexistent',
    PATH: `${HOME}/bin:${w.env.PATH}`,
  };
}

beforeAll(async () => {
  const files = (
    await w.run(['git', '-c', 'safe.directory=*', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
      cwd: ROOT,
    })
  ).stdout.split('\0');
  for (const file of files.filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(origin, file));
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'A release'],
  ])
    w.git(origin, ...args);
});

test('in a fresh clone with an empty HOME and no engine, ./sandy --demo exits 0', { timeout: 300_000 }, async () => {
  const env = { ...newcomer('first'), SANDY_AGENT_VERSIONS: undefined };
  const clone = join(w.root, 'a clone');
  w.git(w.root, 'clone', '-q', origin, clone);
  const demo = await w.run(['./sandy', '--demo'], { cwd: clone, env });
  expect(demo).toMatchObject({
    ...ok,
    stdout: expect.stringContaining('on the native engine'),
    stderr: expect.stringContaining('Installing'),
  });
  expect(w.git(clone, 'status', '--porcelain')).toBe('');
  expect(demo.stderr).not.toMatch(/added \d+ package|npm http/);
  expect(readdirSync(join(clone, 'node_modules/.bin')).filter((name) => /biome|esbuild|tsc|vitest/.test(name))).toEqual(
    ['esbuild'],
  );

  const link = join(env.HOME, 'bin/sandy');
  symlinkSync('../../a clone/sandy', link);
  const version = () => w.run([link, '--version'], { cwd: '/', env });
  expect(await version()).toMatchObject({
    ...ok,
    stdout: `sandy ${VERSION}-${w.git(clone, 'rev-parse', '--short', 'HEAD')}\n`,
    stderr: '',
  });
  const offer = (version: string) => {
    w.write(
      join(origin, 'package.json'),
      readFileSync(join(ROOT, 'package.json'), 'utf8').replace(`"version": "${VERSION}"`, `"version": "${version}"`),
    );
    w.git(origin, 'commit', '-qam', version);
    return w.run([link, '--upgrade'], { env });
  };
  const head = w.git(clone, 'rev-parse', 'HEAD');
  expect(await offer('1.7.9')).toMatchObject({ code: 1, stderr: expect.stringContaining(`older than ${VERSION}`) });
  expect(w.git(clone, 'rev-parse', 'HEAD')).toBe(head);
  expect(await offer(VERSION)).toMatchObject(ok);
  expect(w.git(clone, 'rev-parse', 'HEAD')).toBe(w.git(origin, 'rev-parse', 'HEAD'));

  await w.run(['sed', '-i', 's/`sandy /`changed /', 'src/cli/commands/version.ts'], { cwd: clone });
  expect(await version()).toMatchObject({
    stdout: expect.stringMatching(new RegExp(`^changed ${VERSION}\\S*\n$`)),
    stderr: expect.stringContaining('Building'),
  });

  expect(await w.run(['node', 'scripts/set-up.mjs', '--dev'], { cwd: clone, env })).toMatchObject(ok);
  expect(existsSync(join(clone, 'node_modules/.bin/vitest'))).toBe(true);
});

test("a clone's set-up shows npm's log only on failure or with -v, and Ctrl-C ends it", async () => {
  const env = newcomer('unlucky');
  const cwd = join(env.HOME, 'sandy');
  w.git(w.root, 'clone', '-q', origin, cwd);
  const npmDoes = (script: string) => w.write(join(env.HOME, 'bin/npm'), `#!/bin/sh\n${script}\n`, 0o755);

  npmDoes('seq 100; echo no route; exit 1');
  const failed = await w.run(['./sandy', '--version'], { cwd, env });
  expect(failed).toMatchObject({ code: 1, stdout: '', stderr: expect.not.stringMatching(/^1$/m) });
  expect(failed.stderr).toMatch(/100\nno route\n\[sandy\] Error: Installing .* failed.*\n.*npm view/);
  expect((await w.run(['./sandy', '--build-only', '-v'], { cwd, env })).stderr).toMatch(/^1$/m);

  npmDoes('echo fetching; exec sleep 600');
  const terminal = w.terminalProgram(['./sandy'], { cwd, env });
  await terminal.waitFor(/dependencies… [1-9]\d* s/);
  terminal.press('C-c');
  expect(await terminal.exited()).toBe(130);
  expect(terminal.screen().trim()).toMatch(
    /^\[sandy\] \[1\/2\] Installing sandy's dependencies… cancelled after \d+ s$/,
  );
});

test("a clone in a monorepo installs for itself, with npm's global settings", { timeout: 300_000 }, async () => {
  const PREFIX = join(w.root, 'npm-prefix');
  w.write(join(PREFIX, 'etc/npmrc'), `cache=${process.env.SANDY_LAB_NPM_CACHE}\noffline=true\n`);
  const env = { ...newcomer('company'), PREFIX, npm_config_cache: undefined, npm_config_offline: undefined };
  const monorepo = join(w.root, 'monorepo');
  w.write(join(monorepo, 'package.json'), '{"workspaces": ["*"]}');
  w.git(monorepo, 'clone', '-q', origin, 'sandy');
  const version = await w.run(['sandy/sandy', '--version'], { cwd: monorepo, env });
  expect(version).toMatchObject({ ...ok, stdout: expect.stringMatching(/^sandy \d/) });
  expect(readdirSync(monorepo).sort()).toEqual(['package.json', 'sandy']);
});

/** Runs the demo, the library, the MCP server and the dashboard from the copy that npm has put in a newcomer's home. */
async function expectAllToRun(given: { HOME: string; PATH: string }, upgrade: string) {
  const PATH = given.PATH.split(':')
    .filter((directory) => !directory.startsWith(`${ROOT}/`))
    .join(':');
  const env = { ...w.env, ...given, PATH };
  shareInstalls(join(env.HOME, '.sandy'));
  const cwd = join(env.HOME, 'app');
  mkdirSync(cwd);
  const command = join(env.HOME, 'bin/sandy');
  const sandy = (...args: string[]) => w.run([command, ...args], { cwd, env });
  expect(realpathSync(command)).toBe(join(env.HOME, 'lib/node_modules/sandy/dist/sandy.cjs'));
  expect(JSON.parse((await sandy('--print-version')).stdout).version).toBe(VERSION);
  expect((await sandy('--upgrade')).stdout).toBe(`npm install -g ${upgrade}\n`);
  expect(await sandy('--exec', 'echo', 'inside')).toMatchObject({ ...ok, stdout: 'inside\n' });

  const demo = await sandy('--demo');
  expect(demo, demo.stderr).toMatchObject({ ...ok, stdout: expect.stringContaining('--undo brought back') });

  // Node finds a global package only from a file beside its node_modules.
  const program = w.write(
    join(env.HOME, 'lib/program.mjs'),
    `import { Sandy } from 'sandy';
    const box = await new Sandy({ env: process.env }).open({ workspace: process.cwd(), task: 'note' });
    console.log((await box.exec(['sh', '-c', 'echo from the library | tee note.txt'])).stdout.trim());
    await box.close();`,
  );
  expect(await w.run(['node', program], { cwd, env })).toMatchObject({ ...ok, stdout: 'from the library\n' });

  const client = new Client({ name: 'outer', version: '1' });
  w.defer(() => client.close());
  await client.connect(new StdioClientTransport({ command, args: ['--mcp', cwd], cwd, env, stderr: 'ignore' }));
  const { content } = await client.callTool({ name: 'read_diff', arguments: { task: 'note' } });
  expect(content.at(-1).text).toContain('+from the library');
  await client.close();

  const top = w.terminalProgram([command, '--top'], { cwd, env });
  await top.waitFor(/^[> ] app\/note /m);
  top.press('q');
  expect(await top.exited()).toBe(0);
}

/** A clone to install from, which the test deletes before it runs what was installed. */
function cloneFor(name: string) {
  const clone = join(w.root, `source-of-${name}`);
  w.git(w.root, 'clone', '-q', origin, clone);
  return clone;
}

test('npm install -g works from a tarball, and all runs with the clone gone', { timeout: 400_000 }, async () => {
  const env = newcomer('tarball');
  const npm = (cwd: string, ...args: string[]) => w.run(['npm', ...args], { cwd, env });
  const clone = cloneFor('tarball');
  expect(await npm(clone, 'pack', '--pack-destination', w.root)).toMatchObject(ok);
  rmSync(clone, { recursive: true });
  const tarball = join(w.root, `sandy-${VERSION}.tgz`);
  expect(await npm(env.HOME, 'install', '-g', '--prefix', env.HOME, tarball)).toMatchObject(ok);
  await expectAllToRun(env, 'TARBALL_OR_GIT_URL');
});

test.each([
  { name: "this machine's npm", tools: [] },
  { name: 'npm 12', tools: ['npm-12', 'node-26'] },
] as const)("the README's installation works with $name", { timeout: 400_000 }, async ({ tools }) => {
  const name = `git-${tools.length}`;
  const base = newcomer(name);
  const PATH = [...tools.map((tool) => join(toolPrefix(tool), 'bin')), base.PATH].join(':');
  const env = { ...base, PATH, npm_config_prefix: base.HOME };
  const [command = ''] = /^npm install -g.*/m.exec(readFileSync(join(ROOT, 'README.md'), 'utf8')) ?? [];
  const clone = cloneFor(name);
  const installation = await w.run(['sh', '-c', command], { cwd: clone, env });
  expect(installation.code, installation.stderr).toBe(0);
  rmSync(clone, { recursive: true });
  await expectAllToRun(env, `git+file://${clone} --allow-git=all`);
});

test.each([
  ['bash', 'source <("$0" "$1" --completions bash); _sandy sandy --wor; echo $COMPREPLY'],
  [
    'zsh',
    '_arguments() { print -l -- "$@" | grep -o "^--workspace" }; autoload -U compinit; compinit -uD; source <("$0" "$1" --completions zsh); $_comps[sandy]',
  ],
  ['fish', '$argv[1] $argv[2] --completions fish | source; complete -C "sandy --wor" | cut -f1'],
])('completions work in %s', async (shell, script) => {
  const { stdout, stderr } = await w.run([
    findProgram(shell, w.env.PATH) ?? shell,
    '-c',
    script,
    process.execPath,
    join(ROOT, 'dist/sandy.cjs'),
  ]);
  expect({ stdout, stderr }).toEqual({ stdout: '--workspace\n', stderr: '' });
});
