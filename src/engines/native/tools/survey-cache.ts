// Caches the result of a slow survey of the host, for as long as the files that it read stay the same.

import { join } from 'node:path';
import { readText, replaceFile } from '../../../shared/files.ts';
import { parseObject } from '../../../shared/json.ts';
import { FULL_VERSION } from '../../../shared/release.ts';
import { cacheDir, IN_CACHE } from '../../../store/layout.ts';
import type { HostSurveyRecord } from '../../../store/schemas/unchecked.ts';
import { statsOf } from './host-files.ts';

/** Call it on each file or folder before reading it. */
export type DependOn = (path: string) => void;
export type SurveyCache = <T>(name: string, compute: (dependOn: DependOn) => T) => T;

/** For `--doctor`, which looks afresh and writes nothing. */
export const NO_CACHE: SurveyCache = (_name, compute) => compute(() => {});

export function surveyCacheIn(home: string): SurveyCache {
  return <T>(name: string, compute: (dependOn: DependOn) => T): T => {
    const file = join(cacheDir(home), IN_CACHE.hostSurvey(name));
    const stored = parseObject(readText(file));
    const known = stored?.version === FULL_VERSION && Array.isArray(stored.stamps) ? stored.stamps : undefined;
    if (known?.every(([path, before]) => stamp(path) === before)) return stored?.value as T;
    const stamps: [string, string][] = [];
    const value = compute((path) => void stamps.push([path, stamp(path)]));
    replaceFile(file, JSON.stringify({ version: FULL_VERSION, stamps, value } satisfies HostSurveyRecord));
    return value;
  };
}

/** The change time moves with every write, rename and `chmod`, and cannot be set back. */
function stamp(path: string): string {
  const stats = statsOf(path);
  return stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : '';
}
