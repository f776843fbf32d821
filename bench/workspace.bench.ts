import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NATIVE, on } from '../test/lab/engines.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const FILES_PER_FOLDER = 20;

function workspaceOf(world: World, files: number): string {
  const cwd = on(NATIVE, world).workspace('large', { git: true });
  for (let index = 0; index < files / FILES_PER_FOLDER; index++) {
    const folder = join(cwd, `part-${index % 50}`, `module-${index}`);
    mkdirSync(folder, { recursive: true });
    for (let file = 0; file < FILES_PER_FOLDER; file++) writeFileSync(join(folder, `file-${file}.ts`), '');
  }
  return cwd;
}

const launchIn =
  (world: World, cwd: string, env = {}) =>
  () =>
    timed(() => world.sandy(['--exec', 'true'], { cwd, env }));

export const measures: Measure[] = [10_000, 100_000].flatMap((files): Measure[] => [
  {
    name: `workspace of ${files} files: launch and exit, against an empty one`,
    unit: 'ms',
    run: (world) =>
      compare(5, launchIn(world, workspaceOf(world, files)), launchIn(world, world.workspace('empty', { git: true }))),
  },
  {
    name: `workspace of ${files} files: what the scans at launch and exit add, against find`,
    unit: 'ms',
    target: { of: 'ratio', atMost: 2 },
    run(world) {
      const cwd = workspaceOf(world, files);
      // Checkpoints have a benchmark of their own.
      const env = { SANDY_CHECKPOINTS: '0' };
      const [large, empty] = [launchIn(world, cwd, env), launchIn(world, world.workspace('empty', { git: true }), env)];
      const find = () => timed(() => world.run(['find', cwd, '-name', '.git', '-prune', '-o', '-type', 'l', '-print']));
      return compare(15, async () => (await large()) - (await empty()), find);
    },
  },
]);
