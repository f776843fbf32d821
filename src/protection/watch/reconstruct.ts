// Rebuilds the guards and the baseline of a run whose records are lost, from the times at which files were made.

import type { Context } from '../../host/context.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';
import { hostGitConfig } from '../../workspace/git/host.ts';
import { protectRepositories } from '../git/protect.ts';
import { GuardList } from '../guards.ts';
import { protectedPaths } from '../protected-paths.ts';
import { scanTree } from '../scan.ts';
import { ToolFileFinder } from '../tool-files.ts';
import { takeBaseline } from './baseline.ts';
import type { GuardState } from './roots.ts';
import { surveyTools } from './tool-survey.ts';

/** `planned` are the run's guards, if only its baseline is lost. Whatever is newer than `startedMs` counts as planted. */
export function reconstruct(context: Context, workspace: string, startedMs: number, planned?: Guards): GuardState {
  const isOld = (path: string): boolean => (untrusted.statAt(path)?.birthtimeMs || startedMs) < startedMs;
  const found = planned ?? guardsOf(context, workspace);
  const guards: Guards = {
    ...found,
    readOnly: found.readOnly.filter(({ path }) => isOld(path)),
    absent: [...found.absent, ...found.readOnly.filter(({ path }) => !isOld(path))],
    links: planned?.links ?? [],
    gitFolders: found.gitFolders.filter(isOld),
    bareFolders: found.bareFolders.filter(isOld),
    workTrees: found.workTrees.filter((tree) => isOld(`${tree}/.git`)),
  };
  const now = takeBaseline(context.env, guards, workspace);
  const surveyed = surveyTools(
    guards,
    ToolFileFinder.forDisk(guards.ignoresCase === true),
    guards.toolEntries ?? [],
    guards.workTrees,
  );
  const isUnchanged = (path: string): boolean =>
    (untrusted.statAt(path)?.ctimeMs ?? startedMs) < startedMs ||
    (surveyed.get(path)?.kind === 'if-new' && isOld(path));
  const tools = Object.fromEntries(Object.entries(now.tools ?? {}).filter(([path]) => isUnchanged(path)));
  const baseline: Baseline = { ...now, startedMs, tools };
  return { guards, baseline, workspace };
}

function guardsOf(context: Context, path: string): Guards {
  const scan = scanTree(path, { home: context.home, hide: [] });
  const list = new GuardList([path]);
  protectRepositories(list, [scan], { workspace: { path }, userHome: context.userHome, host: hostGitConfig(context) });
  for (const name of protectedPaths(false).filter((it) => !it.startsWith('.git/'))) list.protect(path, name, 'report');
  return { ...list.guards, toolEntries: scan.toolEntries, ignoresCase: scan.ignoresCase };
}
