import type { Config } from '../../config/keys.ts';
import { knownVersions } from '../../facts/image.ts';
import type { Context } from '../../host/context.ts';
import { SKILL_PACKS } from '../../images/skill-packs.ts';
import { identifySandbox } from '../../store/identity.ts';
import type { LaunchOptions } from './index.ts';

/**
 * The versions that are known to build. A pack that has none is about to be downloaded anyway, so its newest is looked
 * up now: under the name of a branch, the image would not say what it holds, and would be built again within a day.
 */
export async function versionsToBuild(
  context: Context,
  { SANDY_SKILL_PACKS: wanted, SANDY_CA_CERTS: caCerts }: Config,
  { workspace, rebuild, preview }: LaunchOptions,
): Promise<Record<string, string>> {
  const versions = rebuild ? {} : knownVersions(context, { sandbox: identifySandbox(workspace.path) });
  for (const pack of SKILL_PACKS.filter(({ name }) => !preview && wanted.includes(name) && !versions[name])) {
    const latest = await (await import('../../images/skill-source.ts')).latestPackVersion(context, { caCerts }, pack);
    if (latest) versions[pack.name] = latest;
  }
  return versions;
}
