// Dependencies and build output stay on the claim. Checkpoints skip them, so the host has no use for their content.
import { writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { DEPENDENCY_FOLDERS, isOutputName } from '../../shared/output-folders.ts';
import { run } from '../../shared/run.ts';
import { lineage } from '../../sync/listing.ts';
import type { ScanOptions } from '../../sync/scan.ts';

/** For a scan of `root`. The host has files in the directories of `kept`, so those are looked into in any case. */
export function withoutOutput(
  root: string,
  kept: string[],
  excludesFile = '/tmp/dependency-folders',
): ScanOptions['enters'] {
  const isKept = new Set(kept);
  writeFileSync(excludesFile, [...DEPENDENCY_FOLDERS].map((name) => `${name}/\n`).join(''));
  return async (folders, listing) => {
    const byWorkTree = new Map<string, string[]>();
    for (const path of folders.filter((it) => isOutputName(basename(it)) && !isKept.has(it))) {
      const above = [...lineage(path)].slice(1);
      if (above.some((it) => basename(it) === '.git')) continue;
      const workTree = above.find((it) => listing.has(`${it}/.git`)) ?? '';
      byWorkTree.set(workTree, [...(byWorkTree.get(workTree) ?? []), path]);
    }
    const output = new Set<string>();
    for (const [workTree, paths] of byWorkTree)
      for (const it of await ignoredAmong(root, workTree, paths, excludesFile)) output.add(it);
    return folders.filter((path) => !output.has(path));
  };
}

/** Those that git ignores and tracks nothing in. Where git cannot say, those that are named like dependencies. */
async function ignoredAmong(root: string, workTree: string, paths: string[], excludesFile: string): Promise<string[]> {
  const spell = (path: string): string => `./${workTree ? path.slice(workTree.length + 1) : path}`;
  // The repository's config is the agent's. A file monitor and a fetch of missing objects would run what it names.
  const settings = ['core.fsmonitor=false', 'safe.directory=*', `core.excludesFile=${excludesFile}`];
  const { status, stdout } = await run(
    ['git', ...settings.flatMap((it) => ['-c', it]), 'check-ignore', '-z', '--stdin'],
    {
      cwd: `${root}/${workTree}`,
      env: { PATH: process.env.PATH, GIT_ALLOW_PROTOCOL: '', GIT_CEILING_DIRECTORIES: dirname(root) },
      input: paths.map((path) => `${spell(path)}\0`).join(''),
    },
  );
  const ignored = new Set(stdout.split('\0'));
  return paths.filter((path) => (status <= 1 ? ignored.has(spell(path)) : DEPENDENCY_FOLDERS.has(basename(path))));
}
