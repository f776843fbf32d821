// Builds dist/: the host's bundle with its loader, the guest's folder and the Dockerfiles.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Script } from 'node:vm';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const dist = resolve(process.argv[2] ?? join(root, 'dist'));
const startedAt = new Date();
const written = new Set();

/** The largest library by far, and one that few runs need, so it lies in a file of its own. */
const YAML_APART = {
  name: 'yaml-apart',
  setup: (bundler) => bundler.onResolve({ filter: /^yaml$/ }, () => ({ path: './yaml.cjs', external: true })),
};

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

const guest = [['guest.cjs', await bundle('src/guest/main.ts')], ...read('src/guest/runtime')];
for (const [name, content] of guest) emit(`guest/${name}`, content);
for (const [name, content] of read('src/images/recipes')) emit(`recipes/${name}`, content);

const git = spawnSync('git', ['--git-dir', join(root, '.git'), 'rev-parse', '--short', 'HEAD'], { encoding: 'utf8' });
// npm names the repository here while it prepares a package from git. A password in it stays out.
const origin = (process.env._PACOTE_NO_PREPARE_ ?? '')
  .split('\n')
  .at(-1)
  .replace(/#.*/, '')
  .replace(/^(git\+https?:\/\/)[^/]*@/, '$1');
const BUILD = JSON.stringify({ origin, commit: git.stdout?.trim() ?? '', guestHash: digest(...guest.flat()) });
emit('yaml.cjs', await bundle('yaml'));
for (const [name, entry] of Object.entries({ sandy: 'src/cli/main.ts', 'sandy-peer': 'src/peer/main.ts' })) {
  const source = `(function (require, __dirname) {${await bundle(entry, { BUILD }, [YAML_APART])}\n})`;
  // V8 checks a code cache against the source's length only, so the cache is named for the source.
  const cache = `${name}-${digest(source)}.cache`;
  const compiled = new Script(source, { filename: `${name}.bundle.js` });
  emit(cache, compiled.createCachedData());
  emit(`${name}.bundle.js`, source);
  emit(`${name}.cjs`, await bundle('src/cli/loader.ts', { BUNDLE: `'${name}.bundle.js'`, CODE_CACHE: `'${cache}'` }));
}

emit('.built', '');
utimesSync(join(dist, '.built'), startedAt, startedAt);
for (const name of filesIn(dist))
  if (!written.has(name) && !name.endsWith('.new')) rmSync(join(dist, name), { force: true });
