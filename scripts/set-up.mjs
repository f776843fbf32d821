// Brings a clone's dependencies and build up to date. Several copies may start at once.
// usage: set-up.mjs [--dev] [--verbose]. With --dev it also installs what only the checks and the tests need.
import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { buildDependencies } from './build-dependencies.mjs';
import { runStep } from './set-up-step.mjs';

const LOCK = '.build/set-up.lock';
const STAGING = '.build/install';
/** Holds the hash of the lockfile that was installed, and then `BUILD_ONLY` unless all of it was. */
const INSTALLED = 'node_modules/.sandy-installed';
const BUILD_ONLY = ' build-only';
const NPM_CI = [
  'npm',
  'ci',
  '--global=false',
  // Keeps npm in this folder. `--prefix` would too, but it hides npm's global settings, such as a company's mirror.
  '--workspaces=false',
  '--ignore-scripts',
  '--include=dev',
  // The UI library asks for a newer Node than the parts of it that sandy bundles need.
  '--engine-strict=false',
  '--no-update-notifier',
];

function fail(message) {
  console.error(`[sandy] Error: ${message}`);
  process.exit(1);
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
  for (let tries = 0; ; tries++) {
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
    if (tries === 10) console.error('[sandy] Waiting for another sandy to finish setting up…');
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

/** npm installs all of a lockfile or none, so it gets a shorter one, in a folder of its own. */
async function installForBuild(npmCi) {
  rmSync(STAGING, { recursive: true, force: true });
  mkdirSync(STAGING);
  const lockfile = buildDependencies(JSON.parse(readFileSync('package-lock.json', 'utf8')));
  writeFileSync(`${STAGING}/package-lock.json`, JSON.stringify(lockfile));
  writeFileSync(`${STAGING}/package.json`, JSON.stringify(lockfile.packages['']));
  if (existsSync('.npmrc')) copyFileSync('.npmrc', `${STAGING}/.npmrc`);
  await npmCi(STAGING);
  rmSync('node_modules', { recursive: true, force: true });
  renameSync(`${STAGING}/node_modules`, 'node_modules');
  rmSync(STAGING, { recursive: true });
}

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19))
  fail(`This is Node ${process.versions.node}. sandy needs 20.19 or later.`);

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
undoGlobalLink();
await takeLock();

const verbose = process.argv.includes('--verbose') || /^[1-3]$/.test(process.env.SANDY_VERBOSE ?? '');
// A clone that has the test tools keeps them when the lockfile changes.
const isForDevelopment = process.argv.includes('--dev') || existsSync('node_modules/vitest');
const hash = createHash('sha256').update(readFileSync('package-lock.json')).digest('hex');
const wanted = isForDevelopment ? hash : hash + BUILD_ONLY;
const mustInstall = !existsSync(INSTALLED) || ![hash, wanted].includes(readFileSync(INSTALLED, 'utf8'));
const mustBuild = !isBuilt();
const count = Number(mustInstall) + Number(mustBuild);

if (mustInstall) {
  const npmCi = (cwd) =>
    runStep([...NPM_CI, `--loglevel=${verbose ? 'http' : 'error'}`], {
      number: `[1/${count}]`,
      title: "Installing sandy's dependencies",
      fix: 'sandy uses your npm settings. Check that `npm view esbuild version` works, then run sandy again.',
      cwd,
      verbose,
    });
  await (isForDevelopment ? npmCi('.') : installForBuild(npmCi));
  writeFileSync(INSTALLED, wanted);
}
if (mustBuild) {
  await runStep([process.execPath, 'scripts/build.mjs'], {
    number: `[${count}/${count}]`,
    title: 'Building sandy',
    fix: 'Mend the source that it names, or delete node_modules if a package is missing. Then run sandy again.',
    verbose,
  });
}
