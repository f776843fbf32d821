import { agentsWith } from '../agents/index.ts';
import type { ChatChannel } from '../agents/types.ts';
import { SandyError } from '../shared/errors.ts';
import type { PlanInput } from './index.ts';
import type { Plan, PlanPart } from './types.ts';

/** The channels whose token and senders sandy has settings for. */
const CHANNELS = {
  telegram: {
    title: 'Telegram',
    token: 'TELEGRAM_BOT_TOKEN',
    senders: 'TELEGRAM_ALLOWED_SENDERS',
    hosts: ['api.telegram.org'],
  },
  discord: {
    title: 'Discord',
    token: 'DISCORD_BOT_TOKEN',
    senders: 'DISCORD_ALLOWED_SENDERS',
    hosts: ['discord.com', '*.discord.com', '*.discord.gg', '*.discordapp.com', '*.discordapp.net'],
  },
} as const;
const KNOWN = new Map(Object.entries(CHANNELS));
/** Discord has no relay, so an agent that offers it is one that runs channel plugins. */
const PLUGIN_FEATURE = 'channels_discord';

export interface PlannedChannels {
  /** For an agent that runs alone and has plugins for them. */
  plugins: ChatChannel[];
  telegram: Plan['telegram'];
  part: PlanPart;
}

/** Only an interactive agent listens to a channel. */
export function planChannels({ config, agents, request }: PlanInput): PlannedChannels {
  const wanted = [...new Map(parseChannels(config.SANDY_CHANNELS).map((it) => [it.name, it])).values()];
  const hasPlugins = agents.length === 1 && agents[0]?.features.includes(PLUGIN_FEATURE) === true;
  const unserved = wanted.find(({ name }) => name !== 'telegram' && !hasPlugins)?.name;
  if (unserved) {
    const able = agentsWith(PLUGIN_FEATURE);
    throw new SandyError(
      'invalid_setting',
      `${KNOWN.get(unserved)?.title ?? `The channel ${unserved}`} works only with ${able.map(({ title }) => title).join(' or ')} alone.`,
      `Use --agent ${able[0]?.name}, or take ${unserved} out of SANDY_CHANNELS.`,
    );
  }
  const active = request.command.kind === 'panes' ? wanted : [];
  const plugins = (hasPlugins ? active : []).map((channel): ChatChannel => {
    const keys = KNOWN.get(channel.name);
    return { ...channel, token: keys && config[keys.token], senders: keys && config[keys.senders] };
  });
  const part: PlanPart = { hosts: plugins.flatMap(({ name }) => KNOWN.get(name)?.hosts ?? []) };
  if (hasPlugins || active.length === 0) return { plugins, telegram: undefined, part };

  const { TELEGRAM_BOT_TOKEN, TELEGRAM_ALLOWED_SENDERS: senders } = config;
  if (!TELEGRAM_BOT_TOKEN || senders.length === 0) {
    throw new SandyError(
      'invalid_setting',
      `The Telegram relay does not start without ${TELEGRAM_BOT_TOKEN ? 'TELEGRAM_ALLOWED_SENDERS, since anyone can write to a bot' : 'TELEGRAM_BOT_TOKEN'}.`,
      'Set the token and your numeric user id in ~/.sandy/.secrets, or unset SANDY_CHANNELS.',
    );
  }
  return { plugins, telegram: { senders }, part: { ...part, hostSecrets: { TELEGRAM_BOT_TOKEN } } };
}

/** Entries may also be separated by spaces. Throws at one that cannot name a plugin. */
export function parseChannels(entries: readonly string[]): Pick<ChatChannel, 'name' | 'marketplace'>[] {
  return entries
    .flatMap((entry) => entry.split(/\s+/))
    .map((entry) => {
      const [, name, marketplace] = /^(?:plugin:)?([a-z0-9][\w.-]*)(?:@(\w[\w.-]*))?$/.exec(entry) ?? [];
      if (name) return { name, marketplace };
      throw new SandyError(
        'invalid_setting',
        `"${entry}" names no channel.`,
        'Write telegram, discord, the name of another channel plugin, or plugin:NAME@MARKETPLACE.',
      );
    });
}
