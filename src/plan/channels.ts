import { agentsWith } from '../agents/index.ts';
import type { Channel } from '../agents/types.ts';
import { SandyError } from '../shared/errors.ts';
import type { PlanInput } from './index.ts';
import type { Plan, PlanPart } from './types.ts';

const CHANNELS = {
  telegram: { token: 'TELEGRAM_BOT_TOKEN', senders: 'TELEGRAM_ALLOWED_SENDERS', hosts: ['api.telegram.org'] },
  discord: {
    token: 'DISCORD_BOT_TOKEN',
    senders: 'DISCORD_ALLOWED_SENDERS',
    hosts: ['discord.com', '*.discord.com', '*.discord.gg', '*.discordapp.com', '*.discordapp.net'],
  },
} as const;
type Name = keyof typeof CHANNELS;

export interface PlannedChannels {
  /** For an agent that runs alone and has plugins for them. */
  plugins: Channel[];
  telegram: Plan['telegram'];
  part: PlanPart;
}

/** Only an interactive agent listens to a channel. */
export function planChannels({ config, agents, request }: PlanInput): PlannedChannels {
  const entries = config.SANDY_CHANNELS.flatMap((entry) => entry.split(/\s+/));
  const names = [...new Set(entries.map(channelName))];
  const hasPlugin = (name: Name): boolean =>
    agents.length === 1 && agents[0]?.features.includes(`channels_${name}`) === true;
  if (names.includes('discord') && !hasPlugin('discord')) {
    const able = agentsWith('channels_discord');
    throw new SandyError(
      `Discord works only with ${able.map(({ title }) => title).join(' or ')} alone.`,
      `Use --agent ${able[0]?.name}, or take discord out of SANDY_CHANNELS.`,
    );
  }
  const active = request.command.kind === 'panes' ? names : [];
  const plugins = active
    .filter(hasPlugin)
    .map((name) => ({ name, token: config[CHANNELS[name].token], senders: config[CHANNELS[name].senders] }));
  const warnings = entries.some((entry) => entry.startsWith('plugin:'))
    ? [`The plugin:… form is deprecated. Write SANDY_CHANNELS=${names.join(',')}.`]
    : [];
  const part: PlanPart = { warnings, hosts: active.filter(hasPlugin).flatMap((name) => CHANNELS[name].hosts) };
  if (!active.includes('telegram') || hasPlugin('telegram')) return { plugins, telegram: undefined, part };

  const { TELEGRAM_BOT_TOKEN, TELEGRAM_ALLOWED_SENDERS: senders } = config;
  if (!TELEGRAM_BOT_TOKEN || senders.length === 0) {
    throw new SandyError(
      `The Telegram relay does not start without ${TELEGRAM_BOT_TOKEN ? 'TELEGRAM_ALLOWED_SENDERS, since anyone can write to a bot' : 'TELEGRAM_BOT_TOKEN'}.`,
      'Set the token and your numeric user id in ~/.sandy/.secrets, or unset SANDY_CHANNELS.',
    );
  }
  return { plugins, telegram: { senders }, part: { ...part, hostSecrets: { TELEGRAM_BOT_TOKEN } } };
}

function channelName(entry: string): Name {
  const name = /^(?:plugin:)?([a-z]+)(?:@claude-plugins-official)?$/.exec(entry)?.[1] ?? '';
  if (Object.hasOwn(CHANNELS, name)) return name as Name;
  throw new SandyError(
    `SANDY_CHANNELS names no channel "${entry}".`,
    `Choose from ${Object.keys(CHANNELS).join(', ')}.`,
  );
}
