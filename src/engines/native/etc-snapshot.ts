// A copy of the chosen files of /etc. It takes one mount in place of hundreds, and a password that is added to the
// host's file later does not show in a live sandbox.

import { copyFileSync, existsSync, readlinkSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { EnginePlan } from '../../plan/types.ts';
import { makeFolder, namesIn, readText, removeTree, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import type { BindMount } from '../../shared/mounts.ts';
import { isWithin } from '../../shared/paths.ts';
import { createTree } from '../../store/durable.ts';
import { cacheDir, IN_CACHE, IN_RUN, runsDir } from '../../store/layout.ts';
import { etcFiles } from './etc-files.ts';
import { MIRROR_DIR } from './system-folders.ts';
import { statsOf } from './tools/host-files.ts';
import type { Link } from './tools/placement.ts';
import type { SurveyCache } from './tools/survey-cache.ts';

const TARGET = `${MIRROR_DIR}/etc`;

/** `supplied` are the paths in /etc that the sandbox has from elsewhere. */
export function etcSnapshot(
  plan: EnginePlan,
  cached: SurveyCache,
  supplied: string[],
): { mount: BindMount; links: Link[] } {
  const { name, paths } = cached('etc', (dependOn) => {
    const { paths } = etcFiles(dependOn);
    return { paths, name: sha256(JSON.stringify(paths.map((path) => [path, statsOf(path)?.ctimeMs]))).slice(0, 16) };
  });
  const source = join(cacheDir(plan.home), IN_CACHE.etcSnapshots, name);
  replaceFile(join(plan.runDir, IN_RUN.etcSnapshotInUse), name);
  if (!existsSync(source)) {
    createTree(source, (draft) => copy(paths, draft));
    removeUnused(plan.home, dirname(source));
  }
  const taken = [...supplied, ...plan.mounts.map(({ target }) => target)];
  const links = namesIn(source)
    .filter((top) => !taken.some((path) => isWithin(`/etc/${top}`, path)))
    .map((top) => ({ path: `/etc/${top}`, text: `${TARGET}/${top}` }));
  return { mount: { kind: 'bind', role: 'tool', source, target: TARGET, readOnly: true }, links };
}

function copy(paths: string[], draft: string): void {
  makeFolder(draft);
  for (const path of paths) {
    const target = join(draft, path.slice('/etc'.length));
    makeFolder(dirname(target));
    if (statsOf(path)?.isSymbolicLink()) symlinkSync(resolve(dirname(path), readlinkSync(path)), target);
    else copyFileSync(path, target);
  }
}

function removeUnused(home: string, copies: string): void {
  const inUse = namesIn(runsDir(home)).map((run) => readText(join(runsDir(home), run, IN_RUN.etcSnapshotInUse)));
  for (const name of namesIn(copies)) {
    // Another launch may be writing its draft.
    if (!inUse.includes(name.split('.')[0])) removeTree(join(copies, name));
  }
}
