// A setting's type checks its shape. These checks need more: the agents, the gateway's parsers, or the disk.
import { existsSync } from 'node:fs';
import { agentNamed, selectAgents } from '../../agents/index.ts';
import type { Setting } from '../../config/file.ts';
import type { Config, KeyName } from '../../config/keys.ts';
import { parseHost } from '../../gateway/endpoint.ts';
import { ENTRY_FORMS, parseEntry } from '../../gateway/entries.ts';
import { parseRange } from '../../gateway/ranges.ts';
import type { Context } from '../../host/context.ts';
import { SKILL_PACKS } from '../../images/skill-packs.ts';
import { parseChannels } from '../../plan/channels.ts';
import { localModelPort, publishedPorts } from '../../plan/network.ts';
import { SandyError } from '../../shared/errors.ts';
import { parseMount } from '../../workspace/mounts.ts';

/** Each throws a `SandyError` at a value that sandy cannot honour. */
type Checks = { [Name in KeyName]?: (value: NonNullable<Config[Name]>) => unknown };

/** The prefix lengths of the widest private networks, 10.0.0.0/8 and fc00::/7. */
const WIDEST_LAN = { ipv4: 8, ipv6: 7 };
/** It passes for a host name, but is an address with a part missing or a range such as 10.0.0.1-20. */
const NUMBERS_ONLY = /^(\d{1,3}(\.\d+){0,2}\.?|[\d.]+-[\d.]+)(:\d+)?$/;

/** Throws at the first setting that would have no effect, naming where it was set. */
export function checkSettings(context: Context, config: Config, settings: Setting[], workspace?: string): void {
  for (const [name, check] of Object.entries(checksFor(context, config, workspace))) {
    const origins = settings.filter((it) => it.name === name).map(({ origin }) => origin);
    try {
      if (origins.length > 0) check(config[name as KeyName] as never);
    } catch (error) {
      if (!(error instanceof SandyError)) throw error;
      // `--mount` adds to the list of the source before it.
      const where = origins.slice(origins.at(-1) === '--mount' ? -2 : -1).join(' or ');
      throw new SandyError('invalid_setting', `${name} in ${where} is not valid. ${error.message}`, error.fix);
    }
  }
}

function checksFor({ userHome }: Context, config: Config, workspace: string | undefined): Checks {
  const packs = SKILL_PACKS.map(({ name }) => name);
  const sendersOf = (channel: string): ((ids: string[]) => void) =>
    each(
      (id) => /^-?\d+$/.test(id) || !parseChannels(config.SANDY_CHANNELS).some(({ name }) => name === channel),
      'is no user id',
      'List numeric ids, separated by commas. A user name would match nobody.',
    );
  return {
    SANDY_AGENT: selectAgents,
    SANDY_AGENT_VERSIONS: (pins) => pins.map((pin) => agentNamed(pin.replace(/(-acp)?@.*/, ''))),
    SANDY_SKILL_PACKS: each((name) => packs.includes(name), 'is no skill pack', `Choose from ${packs.join(', ')}.`),
    SANDY_ALLOW_HOSTS: each(
      (text) => parseEntry(text) !== undefined && !NUMBERS_ONLY.test(text),
      'is not a host to allow',
      `An entry is ${ENTRY_FORMS}. Separate entries with commas. Ranges go in SANDY_ALLOW_LAN_HOSTS.`,
    ),
    SANDY_ALLOW_LAN_HOSTS: (entries) => entries.map(checkLanEntry),
    SANDY_LOCAL_LLM_HOST: () => localModelPort(config),
    SANDY_PORTS: (ports) => publishedPorts(ports, []),
    SANDY_MOUNTS: each(
      (text) => !workspace || existsSync(parseMount(text, workspace, userHome).path),
      'cannot be mounted: it does not exist',
      'Write PATH, PATH:ro or PATH:rw, with no glob and no comma in the path. A folder keeps its own path inside.',
    ),
    SANDY_EXTRA_ENV: each(
      (name) => /^[A-Z_][A-Z0-9_]*$/.test(name),
      'is not the name of a variable',
      'List whole names of capitals, digits and underscores, separated by commas. Set each value on a line of its own.',
    ),
    SANDY_CHANNELS: parseChannels,
    TELEGRAM_ALLOWED_SENDERS: sendersOf('telegram'),
    DISCORD_ALLOWED_SENDERS: sendersOf('discord'),
  };
}

function each(isUsable: (entry: string) => boolean, fault: string, fix: string): (entries: string[]) => void {
  return (entries) => {
    const bad = entries.find((entry) => !isUsable(entry));
    // What follows an equals sign may be a secret.
    if (bad !== undefined)
      throw new SandyError('invalid_setting', `"${bad.replace(/=.*/s, '=…').slice(0, 200)}" ${fault}.`, fix);
  };
}

function checkLanEntry(text: string): void {
  const range = parseRange(text);
  if (range && range[1] < WIDEST_LAN[range[0].kind()]) {
    throw new SandyError(
      'invalid_setting',
      `"${text}" is wider than any private network, so it would open the whole LAN.`,
      'Name the hosts or the subnet that you need, such as 192.168.1.0/24.',
    );
  }
  if (range || (parseHost(text)?.kind === 'name' && !NUMBERS_ONLY.test(text))) return;
  throw new SandyError(
    'invalid_setting',
    `"${text.slice(0, 200)}" is not a host or a range.`,
    'An entry is an address, ADDRESS/BITS or a name. Separate entries with commas. Ports and *.suffix go in SANDY_ALLOW_HOSTS.',
  );
}
