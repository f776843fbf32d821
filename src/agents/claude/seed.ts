import { writeFileSync } from 'node:fs';
import { readText, removeTree, replaceFile } from '../../shared/files.ts';
import { asObject, type JsonObject, parseObject, prettyJson } from '../../shared/json.ts';
import { parseSettings } from '../settings.ts';
import type { AgentPlace } from '../types.ts';
import type { ClaudeOptions } from './index.ts';
import { linkSkillPacks, seedChannels } from './plugins.ts';

const MARKETPLACES = {
  'claude-plugins-official': { source: { source: 'github', repo: 'anthropics/claude-plugins-official' } },
  'sandy-plugins': { source: { source: 'github', repo: 'rappdw/sandy-plugins' } },
};
const RETIRED_MARKETPLACES = ['thinkkit', 'ait', 'pka-skills'];

/** Writes what lets Claude Code open at its prompt with no dialog. */
export async function seed(place: AgentPlace): Promise<string[]> {
  const { home } = place;
  const warnings: string[] = [];
  const read = (path: string, keptAs: string): JsonObject | undefined => {
    const text = readText(path);
    const parsed = parseSettings(text);
    if (parsed) return text?.trim() ? parsed : undefined;
    replaceFile(keptAs, text ?? '');
    warnings.push(`${path} in the sandbox is damaged. It is kept as ${keptAs}, and Claude gets a new one.`);
    return undefined;
  };

  const settingsPath = `${home}/.claude/settings.json`;
  replaceFile(settingsPath, prettyJson(settings(place, read(settingsPath, `${settingsPath}.damaged`) ?? {})));
  const before = read(`${home}/.claude.json`, `${home}/.claude/claude.json.damaged`) ?? parseObject(place.seeds.state);
  // In place: the file is a mount point.
  writeFileSync(`${home}/.claude.json`, prettyJson(userState(place, before ?? {})));
  // Its records are named by pid, and pids start anew in each run.
  removeTree(`${home}/.claude/sessions`);
  // A rule is loaded in every conversation, and leaves the sandbox's own CLAUDE.md alone.
  replaceFile(`${home}/.claude/rules/sandy.md`, place.note);
  for (const { name, description, body } of place.skills) {
    const frontMatter = `---\nname: ${name}\ndescription: ${JSON.stringify(description)}\n---\n\n`;
    replaceFile(`${home}/.claude/skills/${name}/SKILL.md`, frontMatter + body);
  }
  linkSkillPacks(place);
  return [...warnings, ...(await seedChannels(place))];
}

function settings(place: AgentPlace, previous: JsonObject): JsonObject {
  const { skipPermissions, getsNotices } = place.options as unknown as ClaudeOptions;
  const host = parseObject(place.seeds.settings) ?? {};
  const permissions = { ...asObject(host.permissions) };
  if (skipPermissions) permissions.defaultMode = 'bypassPermissions';
  else if (permissions.defaultMode === 'bypassPermissions') permissions.defaultMode = undefined;
  const marketplaces = Object.entries({ ...MARKETPLACES, ...asObject(host.extraKnownMarketplaces) });
  return {
    spinnerTipsEnabled: false,
    ...host,
    permissions,
    enabledPlugins: previous.enabledPlugins ?? host.enabledPlugins,
    extraKnownMarketplaces: Object.fromEntries(marketplaces.filter(([name]) => !RETIRED_MARKETPLACES.includes(name))),
    skipDangerousModePermissionPrompt: skipPermissions,
    skipAutoPermissionPrompt: skipPermissions,
    // In bypass mode Claude would hold each notice behind a dialog. Only this sandbox can reach the inbox.
    ...(getsNotices && { crossSessionInbound: 'accept' }),
  };
}

function userState({ workspace, env }: AgentPlace, before: JsonObject): JsonObject {
  const projects = asObject(before.projects);
  const trusted = {
    ...asObject(projects[workspace]),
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
