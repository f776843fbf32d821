import type { Context } from '../../host/context.ts';
import type { Plan } from '../../plan/types.ts';
import { droppedFolders } from '../../workspace/search-path.ts';
import type { LeftOut } from '../types.ts';
import { etcFiles } from './etc-files.ts';
import { surveyTools } from './toolchains.ts';
import { boundaryOf } from './tools/boundary.ts';
import { NO_CACHE } from './tools/survey-cache.ts';
import { type Omission, REASONS } from './tools/types.ts';

/** Surveys the host's programs as a launch does, and lists what it would leave out. It changes nothing. */
export function leftOut(context: Context, plan: Plan): LeftOut[] {
  const omissions: Omission[] = [
    ...droppedFolders(context).map((path): Omission => ({ path: path || '.', reason: 'writable' })),
    ...surveyTools(context, plan, boundaryOf(context, plan), NO_CACHE).omissions,
    ...NO_CACHE('etc', etcFiles).omissions,
  ];
  return Object.entries(REASONS).flatMap(([name, reason]) => {
    const paths = [...new Set(omissions.filter((omission) => omission.reason === name).map(({ path }) => path))];
    return paths.length > 0 ? [{ reason, paths, matters: !['data', 'changed'].includes(name) }] : [];
  });
}
