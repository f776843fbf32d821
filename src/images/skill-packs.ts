/** A pack has two recipes: `NAME-base` for what seldom changes, and `NAME`, which gets `source.tar.gz`. */
export interface SkillPack {
  name: string;
  repo: string;
  /** Used until a version has been resolved. */
  fallback: string;
  /** With this, versions are the releases whose tags start so. Without it, commits. */
  tagPrefix?: string;
  toolchains: string[];
  /** The folder of the workspace that holds its state. It also appears in the home inside. */
  stateFolder: string;
}

export const SKILL_PACKS: SkillPack[] = [
  {
    name: 'gstack',
    repo: 'https://github.com/garrytan/gstack',
    fallback: 'main',
    toolchains: ['bun'],
    stateFolder: '.gstack',
  },
];
