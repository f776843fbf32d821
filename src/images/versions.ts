// The versions of agents and packs that are known to build. Each sandbox has its own record, since an update is only
// ever built for one sandbox's image and engine. The home's record is where a new sandbox starts.

import { join } from 'node:path';
import { readText, replaceFile } from '../shared/files.ts';
import { asObject, parseObject, prettyJson } from '../shared/json.ts';
import { IN_HOME, IN_SANDBOX } from '../store/layout.ts';
import type { VersionsRecord } from '../store/schemas/unchecked.ts';
import type { ImagePlan } from './types.ts';

type VersionRecord = Omit<VersionsRecord, 'format'>;

/** `folder` is a sandbox's, or SANDY_HOME. */
export function readVersions(folder: string): VersionRecord | undefined {
  const { format, checkedAt, versions } = parseObject(readText(join(folder, IN_SANDBOX.versions))) ?? {};
  return format === 1
    ? { checkedAt: Number(checkedAt), versions: asObject(versions) as VersionRecord['versions'] }
    : undefined;
}

/** Changes what is given, and keeps the rest. */
export function recordVersions(folder: string, { checkedAt, versions }: Partial<VersionRecord>): void {
  const before = readVersions(folder);
  const record = {
    checkedAt: checkedAt ?? before?.checkedAt ?? Date.now(),
    versions: { ...before?.versions, ...versions },
  };
  if (JSON.stringify(record) !== JSON.stringify(before))
    replaceFile(join(folder, IN_SANDBOX.versions), prettyJson({ format: 1, ...record }));
}

/** Holds a version of the pack that has built, for a home with no record. The bash sandy keeps it too. */
export function packVersionFile(home: string, name: string): string {
  return join(home, IN_HOME.packVersion(name));
}

/** After a build, so that no later launch has to ask the internet which version to use. */
export function notePackVersions(home: string, { skillPacks }: ImagePlan, isRebuild: boolean): void {
  for (const { name, version } of skillPacks) {
    const file = packVersionFile(home, name);
    if (isRebuild || !readText(file)) replaceFile(file, `${version}\n`);
  }
}

/** The versions of the agents and skill packs that updates may change. */
export function unpinned({ agents, skillPacks }: ImagePlan): Record<string, string> {
  return Object.fromEntries(
    [...agents.filter(({ pinned }) => !pinned), ...skillPacks].map(({ name, version }) => [name, version]),
  );
}

export function withVersions(image: ImagePlan, versions: Record<string, string>): ImagePlan {
  const updated = <T extends { name: string; version: string }>(part: T): T => ({
    ...part,
    version: versions[part.name] ?? part.version,
  });
  return { ...image, agents: image.agents.map(updated), skillPacks: image.skillPacks.map(updated) };
}
