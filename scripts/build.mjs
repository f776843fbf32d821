// Builds dist/: the host's programs, the guest's folder and the Dockerfiles.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { build } from 'esbuild';
import { cacheName, codeCache } from '../src/images/recipes/code-cache.cjs';

const root = join(import.meta.dirname, '..');
const dist = resolve(process.argv[2] ?? join(root, 'dist'));
const startedAt = new Date();
const written = new Set();
const { node } = cacheName('');

/** For a large library that few runs need. The imports that match load this file, which is built by itself. */
function apart(filter, file) {
  return {
    name: file,
    setup: (bundler) => bundler.onResolve({ filter }, () => ({ path: `./${file}`, external: true })),
  };
}

const YAML_APART = apart(/^yaml$/, 'yaml.cjs');

/** Each agent has a part for the guest and one for `sandy-peer`. The other programs never load it. */
function without(...parts) {
  const filter = new RegExp(`^\\./(${parts.join('|')})\\.ts$`);
  const leaveOut = ({ importer, kind }) =>
    kind === 'dynamic-import' && importer.startsWith(join(root, 'src/agents')) ? { external: true } : undefined;
  return { name: 'without', setup: (bundler) => bundler.onResolve({ filter }, leaveOut) };
}

async function bundle(entry, define = {}, plugins = []) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    bundle: true,
    write: false,
    platform: 'node',
    target: 'node20.19',
    // CommonJS starts sooner than the ES module loader does.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    mainFields: ['module', 'main'],
    legalComments: 'eof',
    // Less to read at each start. Names stay, so stack traces still make sense.
    minifyWhitespace: true,
    lineLimit: 200,
    plugins,
    define: { 'import.meta.dirname': '__dirname', ...define },
  });
  return outputFiles[0].text;
}

/** A program's files: its bundle, the bundle's code caches, and the loader that starts it. */
async function program(name, code, brief) {
  // The loader reads one byte as one character, which is quicker than decoding.
  const ascii = code.replace(/[\x80-\uffff]/g, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const source = `(function (require, __dirname) {${ascii}\n})`;
  const stem = `${name}-${cacheName(source).hash}`;
  const filename = `${name}.bundle.js`;
  const define = { BUNDLE: `'${filename}'`, CACHE_STEM: `'${stem}'`, BRIEF: JSON.stringify(brief) };
  return [
    [`${stem}.${node}.whole.cache`, codeCache(source, filename, '--no-lazy')],
    ...(brief.length > 0 ? [[`${stem}.${node}.outline.cache`, codeCache(source, filename, '--lazy')]] : []),
    [filename, source],
    [`${name}.cjs`, await bundle('src/shared/loader.ts', define)],
  ];
}

/** A sandy that is starting meanwhile sees each file whole. */
function emit(name, content) {
  const path = join(dist, name);
  const draft = `${path}.${process.pid}.new`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, content, { mode: content.slice(0, 2).toString() === '#!' ? 0o755 : 0o644 });
  renameSync(draft, path);
  written.add(name);
}

function filesIn(folder) {
  return readdirSync(folder, { recursive: true })
    .filter((name) => statSync(join(folder, name)).isFile())
    .sort();
}

function read(folder) {
  return filesIn(join(root, folder)).map((name) => [name, readFileSync(join(root, folder, name))]);
}

function digest(...parts) {
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, 16);
}

const guestCode = await bundle('src/guest/main.ts', {}, [without('route')]);
const guest = [...(await program('guest', guestCode, [])), ...read('src/guest/runtime')];
for (const [name, content] of guest) emit(`guest/${name}`, content);
for (const [name, content] of read('src/images/recipes')) emit(`recipes/${name}`, content);

const git = spawnSync('git', ['--git-dir', join(root, '.git'), 'rev-parse', '--short', 'HEAD'], { encoding: 'utf8' });
// npm names the repository here while it prepares a package from git. A password in it stays out.
const origin = (process.env._PACOTE_NO_PREPARE_ ?? '')
  .split('\n')
  .at(-1)
  .replace(/#.*/, '')
  .replace(/^(git\+https?:\/\/)[^/]*@/, '$1');
// A code cache differs from build to build, and the guest's folder is named for what it does.
const guestHash = digest(node, ...guest.filter(([name]) => !name.endsWith('.cache')).flat());
const BUILD = JSON.stringify({ origin, commit: git.stdout?.trim() ?? '', guestHash });
const [yaml, toolkit, mcp, sandy, peer, library] = await Promise.all([
  bundle('yaml'),
  // The UI library looks beside its own file for a native helper, which sandy does not ship and does without.
  bundle('src/cli/top/toolkit.ts', { 'import.meta.url': '"file:///nonexistent/toolkit.cjs"' }),
  bundle('src/cli/mcp/server.ts', { BUILD }, [YAML_APART, without('inside')]),
  bundle('src/cli/main.ts', { BUILD }, [
    YAML_APART,
    apart(/^\.\/toolkit\.ts$/, 'toolkit.cjs'),
    apart(/\/mcp\/server\.ts$/, 'mcp.cjs'),
    without('inside', 'route'),
  ]),
  bundle('src/cli/peer/main.ts', { BUILD }, [YAML_APART, without('inside')]),
  bundle('src/api/index.ts', { BUILD }, [YAML_APART, without('inside')]),
]);
for (const [name, code] of Object.entries({ yaml, toolkit, mcp, library })) emit(`${name}.cjs`, code);
emit('rpc-client.cjs', await bundle('src/cli/rpc-client.ts'));
// One copy of the code serves `import` and `require`, so `instanceof SandyError` holds across both.
emit('library.mjs', "import library from './library.cjs';\nexport const { Sandy, SandyError } = library;\n");
const brief = ['--version', '--print-version', '--print-schema', '--print-state', '--help', '--supervise'];
for (const file of await program('sandy', sandy, brief)) emit(...file);
for (const file of await program('sandy-peer', peer, [])) emit(...file);

emit('.built', '');
utimesSync(join(dist, '.built'), startedAt, startedAt);
for (const name of filesIn(dist))
  if (!written.has(name) && !name.endsWith('.new')) rmSync(join(dist, name), { force: true });
