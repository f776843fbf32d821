// Plugins, the channels that come as plugins, and skill packs.
import { existsSync, lstatSync, readlinkSync, symlinkSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { makeFolder, namesIn, readText, replaceFile } from '../../shared/files.ts';
import { asObject, parseObject, prettyJson } from '../../shared/json.ts';
import { SKILLS_DIR } from '../../shared/layout.ts';
import { isWithin } from '../../shared/paths.ts';
import type { AgentPlace, ChatChannel } from '../types.ts';
import { OFFICIAL_MARKETPLACE, pluginOf } from './index.ts';

const DAY_SECONDS = 86_400;

/** A channel's plugin must be there before Claude starts, so its first install is the one that a launch waits for. */
export async function seedChannels(place: AgentPlace): Promise<string[]> {
  const { home, seeds } = place;
  const channels: ChatChannel[] = JSON.parse(seeds.channels ?? '[]');
  const installed = asObject(parseObject(readText(`${home}/.claude/plugins/installed_plugins.json`))?.plugins);
  const warnings: string[] = [];
  for (const channel of channels) {
    const { name, token, senders } = channel;
    const folder = `${home}/.claude/channels/${name}`;
    if (token) replaceFile(`${folder}/.env`, `${name.toUpperCase()}_BOT_TOKEN=${token}\n`);
    if (senders && !existsSync(`${folder}/access.json`)) {
      const access = {
        dmPolicy: senders.length > 0 ? 'allowlist' : 'pairing',
        allowFrom: senders,
        groups: {},
        pending: {},
      };
      replaceFile(`${folder}/access.json`, prettyJson(access));
    }
    const plugin = pluginOf(channel);
    if (installed[plugin]) continue;
    // If the marketplace is known already, this fails and does no harm.
    if (plugin.endsWith(`@${OFFICIAL_MARKETPLACE}`))
      await place.run(['claude', 'plugin', 'marketplace', 'add', `anthropics/${OFFICIAL_MARKETPLACE}`], 30_000);
    const failure = await place.run(['claude', 'plugin', 'install', plugin], 25_000);
    if (failure) warnings.push(`The plugin ${plugin} could not be installed, so ${name} is off: ${failure}`);
  }
  return warnings;
}

/** Daily, and at each launch with a channel. Claude fetches a marketplace by itself the first time. */
export async function refreshMarketplaces(place: AgentPlace): Promise<string[]> {
  const stamp = `${place.home}/.claude/plugins/.marketplace_updated`;
  const now = Math.floor(Date.now() / 1000);
  const last = readText(stamp);
  if (last && now - Number(last) < DAY_SECONDS && !place.seeds.channels) return [];
  replaceFile(stamp, `${now}\n`);
  const failure = last && (await place.run(['claude', 'plugin', 'marketplace', 'update'], 300_000));
  return failure ? [`Claude's plugin marketplaces were not refreshed: ${failure}`] : [];
}

/** Links each pack of the image, and each skill in it. Links to a pack that is gone are removed. */
export function linkSkillPacks({ home }: AgentPlace): void {
  const skills = `${home}/.claude/skills`;
  const pathsIn = (folder: string): string[] => namesIn(folder).map((name) => join(folder, name));
  for (const path of pathsIn(skills))
    if (lstatSync(path).isSymbolicLink() && isWithin(SKILLS_DIR, readlinkSync(path))) unlinkSync(path);
  for (const pack of pathsIn(SKILLS_DIR)) {
    makeFolder(skills);
    for (const folder of [pack, ...pathsIn(pack).filter((path) => existsSync(join(path, 'SKILL.md')))]) {
      const link = join(skills, basename(folder));
      if (!lstatSync(link, { throwIfNoEntry: false })) symlinkSync(folder, link);
    }
  }
}
