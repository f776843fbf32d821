import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { imageLayers } from '../../../src/images/layers.ts';
import { SANDY, type World } from '../../lab/index.ts';
import { PEER } from '../peer/kit.ts';

const ROOT = join(import.meta.dirname, '../../..');
export const FIXTURES = join(ROOT, 'test/fixtures');

/** The commit of the latest release. */
export const RELEASE: string = JSON.parse(readFileSync(join(ROOT, 'test/releases.json'), 'utf8')).latest;

/** False in a shallow clone, or in a copy of the source. */
export const HAS_HISTORY = spawnSync('git', ['cat-file', '-e', `${RELEASE}^{commit}`], { cwd: ROOT }).status === 0;

/** The argv of each program of one build. */
export interface Build {
  sandy: string[];
  peer: string[];
}

export const CURRENT: Build = { sandy: SANDY, peer: PEER };

/**
 * Builds the release from git history, with this checkout's node_modules. Its Docker image would take minutes and a
 * package registry to build, so the current image gets the tag that the release looks for. No sandy code is in an
 * image: each build mounts its own guest.
 */
export async function buildRelease(w: World): Promise<Build> {
  const tree = join(w.root, 'release');
  mkdirSync(tree);
  execFileSync('git', ['archive', '-o', `${tree}.tar`, RELEASE, 'src', 'scripts', 'package.json'], { cwd: ROOT });
  execFileSync('tar', ['-xf', `${tree}.tar`, '-C', tree]);
  symlinkSync(join(ROOT, 'node_modules'), join(tree, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: tree, env: { PATH: w.env.PATH } });
  const program = (name: string) => [process.execPath, join(tree, 'dist', name)];
  const release = { sandy: program('sandy.cjs'), peer: program('sandy-peer.cjs') };

  const cwd = w.workspace('image-probe');
  const tagOf = async ({ sandy }: Build, layers: typeof imageLayers) =>
    layers(JSON.parse((await w.run([...sandy, '--print-plan'], { cwd })).stdout).image).at(-1).tag;
  const [current, wanted] = await Promise.all([
    tagOf(CURRENT, imageLayers),
    tagOf(release, (await import(join(tree, 'src/images/layers.ts'))).imageLayers),
  ]);
  if (wanted !== current) {
    execFileSync('docker', ['tag', current, wanted], { env: w.env });
    w.defer(() => w.run(['docker', 'rmi', '--no-prune', wanted]));
  }
  return release;
}
