import type { Context } from '../../host/context.ts';
import type { Plan } from '../../plan/types.ts';
import { droppedFolders } from '../../workspace/search-path.ts';
import type { LeftOut } from '../types.ts';
import { etcFiles } from './etc-files.ts';
import { surveyTools } from './toolchains.ts';
import { boundaryOf } from './tools/boundary.ts';
import { NO_MEMO } from './tools/memo.ts';
import { type Omission, REASONS } from './tools/types.ts';

/** Looks as a launch does, and changes nothing. */
export function leftOut(context: Context, plan: Plan): LeftOut[] {
  const omissions: Omission[] = [
    ...droppedFolders(context).map((path): Omission => ({ path: path || '.', reason: 'writable' })),
    ...surveyTools(context, plan, boundaryOf(context, plan), NO_MEMO).omissions,
    ...NO_MEMO('etc', etcFiles).omissions,
  ];
  return Object.entries(REASONS).flatMap(([name, reason]) => {
    const paths = [...new Set(omissions.filter((omission) => omission.reason === name).map(({ path }) => path))];
    return paths.length > 0 ? [{ reason, paths, matters: !['data', 'changed'].includes(name) }] : [];
  });
}
