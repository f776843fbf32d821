import type { Context } from '../host/context.ts';
import { SKILL_PACKS } from '../images/skill-packs.ts';
import type { ImagePlan } from '../images/types.ts';
import { packVersionFile, readVersions } from '../images/versions.ts';
import { readText } from '../shared/files.ts';
import { workspaceId } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import type { Located } from '../workspace/identity.ts';

export interface ImageFacts {
  /** Of agents and skill packs, as far as any is known to build. */
  versions: Record<string, string>;
  project?: ImagePlan['project'];
}

export function knownVersions({ home }: Context, { sandbox }: Pick<Located, 'sandbox'>): ImageFacts['versions'] {
  const lookedUp = SKILL_PACKS.flatMap(({ name }) => {
    const version = /^\w[\w.-]*$/m.exec(readText(packVersionFile(home, name)) ?? '')?.[0];
    return version ? [[name, version]] : [];
  });
  const [shared, own] = [home, sandboxDir(home, sandbox.id)].map(readVersions);
  const inherited = own ?? readVersions(sandboxDir(home, workspaceId(sandbox)));
  return { ...Object.fromEntries(lookedUp), ...shared?.versions, ...inherited?.versions };
}
