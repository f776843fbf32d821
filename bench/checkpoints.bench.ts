import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkpointStoresDir } from '../src/store/checkpoint-layout.ts';
import { NATIVE, on } from '../test/lab/engines.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const FILES_PER_FOLDER = 20;
/** Each round leaves two more copies. Deleting them would spoil the next: ext4 is slow to reuse inodes just freed. */
const MAX_FILES_TO_REPEAT = 10_000;
const LAUNCH = ['--exec', 'true'];

/** A packed repository, as after a clone. Each file has about 1 KB of its own. */
function repositoryOf(world: World, files: number): string {
  const cwd = on(NATIVE, world).workspace('large', { git: true });
  for (let index = 0; index < files; index++) {
    const module = Math.floor(index / FILES_PER_FOLDER);
    const folder = join(cwd, `part-${module % 50}`, `module-${module}`);
    mkdirSync(folder, { recursive: true });
    const lines = Array.from({ length: 30 }, (_, line) => `export const value${line} = ${index * 7919 + line};\n`);
    writeFileSync(join(folder, `file-${index}.ts`), lines.join(''));
  }
  world.git(cwd, 'config', 'gc.auto', '0');
  world.git(cwd, 'add', '-A');
  world.git(cwd, 'commit', '-qm', 'Files');
  world.git(cwd, 'gc', '-q');
  return cwd;
}

const launch = (world: World, cwd: string, checkpoints: '0' | '1') => () =>
  timed(() => world.sandy(LAUNCH, { cwd, env: { SANDY_CHECKPOINTS: checkpoints } }));

const ofSize = (files: number): Measure[] => [
  {
    name: `checkpoints, ${files} files: what an unchanged one adds to a launch, against git status`,
    unit: 'ms',
    target: { of: 'ratio', atMost: 3 },
    run(world) {
      const cwd = repositoryOf(world, files);
      const [withTwo, withNone] = [launch(world, cwd, '1'), launch(world, cwd, '0')];
      const status = () => timed(() => world.run(['git', 'status', '--porcelain'], { cwd }));
      return compare(11, async () => ((await withTwo()) - (await withNone())) / 2, status);
    },
  },
  {
    name: `checkpoints, ${files} files: the first, against git add -A into an empty repository`,
    unit: 'ms',
    target: { of: 'ratio', atMost: 2 },
    run(world) {
      const cwd = repositoryOf(world, files);
      const empty = join(world.root, 'empty.git');
      const first = () => {
        rmSync(checkpointStoresDir(world.sandyHome), { recursive: true, force: true });
        return timed(() => world.sandy(['--save-checkpoint'], { cwd }));
      };
      const add = () => {
        rmSync(empty, { recursive: true, force: true });
        world.git(world.root, 'init', '-q', '--bare', empty);
        return timed(() => world.run(['git', '--git-dir', empty, '--work-tree', '.', 'add', '-A'], { cwd }));
      };
      return compare(3, first, add);
    },
  },
  {
    name: `checkpoints, ${files} files: a new task's launch and exit, against git worktree add and a launch there`,
    unit: 'ms',
    target: { of: 'ratio', atMost: 2 },
    async run(world) {
      const cwd = repositoryOf(world, files);
      let count = 0;
      // A task waits for its whole file system, and would otherwise be charged for writing the last worktree.
      const settle = () => world.run(['sync', '-f', cwd]);
      const task = async () => {
        await settle();
        return timed(() => world.sandy(['--task', `t${count++}`, ...LAUNCH], { cwd }));
      };
      const worktree = async () => {
        await settle();
        const path = join(world.home, `w${count++}`);
        const added = await timed(() => world.run(['git', 'worktree', 'add', '-q', path], { cwd }));
        return added + (await launch(world, path, '0')());
      };
      if (files <= MAX_FILES_TO_REPEAT) return compare(3, task, worktree);
      await launch(world, cwd, '1')();
      return { sandy: [await task()], baseline: [await worktree()] };
    },
  },
];

export const measures: Measure[] = [
  {
    name: 'checkpoints, 200 files: launch and exit with both, against none',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.1 },
    run(world) {
      const cwd = repositoryOf(world, 200);
      return compare(31, launch(world, cwd, '1'), launch(world, cwd, '0'));
    },
  },
  ...[10_000, 100_000].flatMap(ofSize),
];
