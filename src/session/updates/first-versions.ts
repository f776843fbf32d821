import type { Config } from '../../config/keys.ts';
import { knownVersions, packVersionFile } from '../../facts/image.ts';
import type { Context } from '../../host/context.ts';
import { sandboxDir } from '../../host/home.ts';
import { SKILL_PACKS } from '../../images/skill-packs.ts';
import { readVersions } from '../../images/versions.ts';
import { replaceFile } from '../../shared/files.ts';
import type { LaunchOptions } from '../planning.ts';

/**
 * The versions that are known to build. A pack that has none is about to be downloaded anyway, so its newest is looked
 * up now: under the name of a branch, the image would not say what it holds, and would be built again within a day.
 */
export async function versionsToBuild(
  context: Context,
  { SANDY_SKILL_PACKS: wanted, SANDY_CA_CERTS: caCerts }: Config,
  { workspace, rebuild, preview }: LaunchOptions,
): Promise<Record<string, string>> {
  const { home } = context;
  const versions = rebuild ? {} : knownVersions(context, workspace);
  const hasBuilt = (name: string): boolean =>
    !rebuild && [home, sandboxDir(home, workspace.name)].some((folder) => readVersions(folder)?.versions[name]);
  for (const pack of SKILL_PACKS.filter(({ name }) => !preview && wanted.includes(name) && !hasBuilt(name))) {
    const latest = await (await import('../../images/skill-source.ts')).latestPackVersion(context, { caCerts }, pack);
    if (!latest) continue;
    versions[pack.name] = latest;
    // So that a launch with no network finds what --build-only made.
    replaceFile(packVersionFile(home, pack.name), `${latest}\n`);
  }
  return versions;
}
