import { removeTree, updateFile } from '../../shared/files.ts';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { writeSkills } from '../common/instructions.ts';
import { JSON_SETTINGS, updateSettings } from '../common/settings-file.ts';
import type { AgentPlace } from '../types.ts';
import { shareMappedFolders } from './conversations.ts';
import { projectName } from './inbox.ts';
import { linkSkillPacks, seedChannels } from './plugins.ts';
import { seedSettings } from './settings.ts';

/** Writes what lets Claude Code open at its prompt with no dialog. */
export async function seed(place: AgentPlace): Promise<string[]> {
  const { home } = place;
  const warnings = [
    ...seedSettings(place),
    ...updateSettings(`${home}/.claude.json`, JSON_SETTINGS, (before) => userState(place, before)),
  ];
  shareMappedFolders(`${home}/.claude/projects`, projectName(place.workspace), projectName(place.mappedWorkspace));
  // Claude's copies of that file would keep the token of a server that the host has removed.
  removeTree(`${home}/.claude/backups`);
  // Its records are named by pid, and pids start anew in each run.
  removeTree(`${home}/.claude/sessions`);
  // A rule is loaded in every conversation, and leaves the sandbox's own CLAUDE.md alone.
  updateFile(`${home}/.claude/rules/sandy.md`, place.note);
  writeSkills(`${home}/.claude/skills`, place.skills);
  linkSkillPacks(place);
  return [...warnings, ...(await seedChannels(place))];
}

function userState({ workspace, mappedWorkspace, env }: AgentPlace, before: JsonObject): JsonObject {
  const projects = asObject(before.projects);
  const trusted = {
    ...asObject(projects[workspace] ?? projects[mappedWorkspace]),
    hasTrustDialogAccepted: true,
    hasCompletedProjectOnboarding: true,
  };
  return {
    ...before,
    tipsDisabled: true,
    hasCompletedOnboarding: true,
    hasSeenAutoDefaultNudge: true,
    projects: { ...projects, [workspace]: trusted },
    ...(env.ANTHROPIC_API_KEY && {
      customApiKeyResponses: { approved: [env.ANTHROPIC_API_KEY.slice(-20)], rejected: [] },
    }),
  };
}
