export interface SkillPack {
  name: string;
  repo: string;
}

export const SKILL_PACKS: SkillPack[] = [{ name: 'gstack', repo: 'https://github.com/garrytan/gstack' }];
