// Brings a clone's dependencies and build up to date. Several copies may start at once.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const LOCK = '.build/set-up.lock';
const INSTALLED = 'node_modules/.sandy-installed';

function fail(message) {
  console.error(`[sandy] Error: ${message}`);
  process.exit(1);
}

function run(what, program, ...args) {
  console.error(`[sandy] ${what}…`);
  const { status, error } = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) fail(`${what} failed${error ? `: ${error.message}` : ''}. Mend the cause and run sandy again.`);
}

/** The lock is a dangling symlink, which `rmSync` in Node 23 to 24.12 leaves in place. */
function removeLock() {
  try {
    unlinkSync(LOCK);
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
  }
}

async function takeLock() {
  for (;;) {
    try {
      mkdirSync('.build', { recursive: true });
      symlinkSync(String(process.pid), LOCK);
      return process.once('exit', removeLock);
    } catch (error) {
      if (error.code !== 'EEXIST') fail(`${process.cwd()} is not writable, so sandy cannot build itself there.`);
    }
    try {
      process.kill(Number(readlinkSync(LOCK)), 0);
    } catch (error) {
      if (error.code !== 'ENOENT') removeLock();
    }
    await sleep(100);
  }
}

function isBuilt() {
  const builtAt = statSync('dist/.built', { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sources = readdirSync('src', { recursive: true }).map((name) => `src/${name}`);
  const inputs = [...sources, 'src', 'scripts/build.mjs', 'package.json', 'package-lock.json'];
  return inputs.every((path) => statSync(path).mtimeMs <= builtAt);
}

/**
 * For `npm install -g GIT_URL`, npm prepares a temporary clone with `--global` still set, and so links that clone where
 * the package is about to be unpacked. The clone is then deleted, and the installation with it.
 */
function undoGlobalLink() {
  const { _PACOTE_NO_PREPARE_: fromGit, npm_config_global: global, npm_config_global_prefix: prefix } = process.env;
  const place = `${prefix}/lib/node_modules/sandy`;
  if (!fromGit || !global || !existsSync(place) || realpathSync(place) !== process.cwd()) return;
  unlinkSync(place);
  mkdirSync(place);
}

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19))
  fail(`This is Node ${process.versions.node}. sandy needs 20.19 or later.`);

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
undoGlobalLink();
await takeLock();
const wanted = createHash('sha256').update(readFileSync('package-lock.json')).digest('hex');
if (!existsSync(INSTALLED) || readFileSync(INSTALLED, 'utf8') !== wanted) {
  run(
    'Installing dependencies',
    'npm',
    'ci',
    '--global=false',
    // Keeps npm in this folder. `--prefix` would too, but it hides npm's global settings, such as a company's mirror.
    '--workspaces=false',
    '--ignore-scripts',
    '--include=dev',
    // The UI library asks for a newer Node than the parts of it that sandy bundles need.
    '--engine-strict=false',
    '--loglevel=error',
  );
  writeFileSync(INSTALLED, wanted);
}
if (!isBuilt()) run('Building', process.execPath, 'scripts/build.mjs');
