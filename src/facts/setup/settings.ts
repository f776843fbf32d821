// Turns one of the host's settings files into what the sandbox gets.
import { dirname, resolve } from 'node:path';
import { formatOf } from '../../agents/common/formats.ts';
import { readHostSettings } from '../../agents/settings.ts';
import { commandsIn } from '../../agents/setup/commands.ts';
import {
  adaptProviders,
  adaptRemoteServer,
  type EndpointHost,
  isRemote,
  variablesIn,
} from '../../agents/setup/endpoints.ts';
import { editStrings, findKey, removeKey, stringsOf } from '../../agents/setup/keys.ts';
import { secretsIn, withholdKeys } from '../../agents/setup/secrets.ts';
import type { SettingsFile, SetupPlace } from '../../agents/setup/types.ts';
import { asObject, isObject, type JsonObject } from '../../shared/json.ts';
import { expandTilde } from '../../shared/paths.ts';
import { SETUP_KINDS } from '../../shared/user-setup.ts';
import { carryCommand, carryHooks, carryServerCommands, missingVariables } from './commands.ts';
import { carryNamed, findNamed } from './files.ts';
import type { Inventory } from './inventory.ts';
import { isInWorkspace, type Located, locate, readBytes } from './tree.ts';

type Table = Omit<SettingsFile, 'path'>;

/** Claude Code's own file has been seen to grow to tens of megabytes. */
const MAX_SETTINGS_BYTES = 256 << 20;

/** Empty, with a warning, if the file is damaged. */
export function readSettings(inventory: Inventory, file: Located): JsonObject {
  const shown = inventory.shown(file.source);
  const text = readBytes(inventory, file, MAX_SETTINGS_BYTES)?.toString() ?? '';
  const { settings, warning } = file.source.endsWith('.toml')
    ? { settings: formatOf(file.source).parse(text), warning: undefined }
    : readHostSettings(text, shown);
  if (warning) inventory.warn(warning);
  else if (!settings)
    inventory.warn(`${shown} is not valid TOML, so the sandbox does without it and without any rules in it.`);
  return settings ?? {};
}

export function carrySettings(
  inventory: Inventory,
  table: Table,
  file: Located,
  target: string,
  place: SetupPlace,
): void {
  const whole = readSettings(inventory, file);
  const shown = inventory.shown(file.source);
  let settings = table.select?.(whole, place) ?? whole;
  for (const [key, reason] of Object.entries(table.leftOut ?? {})) {
    const isSet = removeKey(settings, key).some(({ value }) => value !== false);
    if (isSet && reason) inventory.note(`${key} in ${shown} is left out: ${reason}`);
  }
  const kind = table.kind ?? 'settings';
  if (!inventory.wants(kind)) settings = onlyKeys(settings, Object.values(table.kinds ?? {}).flat());
  else if (Object.keys(settings).some((key) => key !== '$schema')) inventory.list(kind, shown);
  adaptSettings(inventory, file, settings, table);
  if (Object.keys(settings).length === 0) return;
  const text = formatOf(target).rewrite('', {}, settings);
  const formerPath = table.formerPath && inventory.target(table.formerPath);
  inventory.facts.carried.settings.push({ path: target, text, isInitial: table.isInitial, formerPath });
}

/** In place. `pluginRoot` is the directory inside of the plugin whose file this is. */
export function adaptSettings(
  inventory: Inventory,
  file: Located,
  settings: JsonObject,
  table: Table,
  pluginRoot?: string,
): void {
  const shown = inventory.shown(file.source);
  const host = endpointHost(inventory, file);
  if (table.inlinesFiles) inlineFiles(inventory, file, settings);
  for (const kind of SETUP_KINDS) {
    for (const { parent, name, value } of (table.kinds?.[kind] ?? []).flatMap((key) => findKey(settings, key))) {
      if (!inventory.wants(kind)) delete parent[name];
      else if (kind === 'mcp') adaptServers(inventory, file, asObject(value), host, pluginRoot);
      else if (kind === 'hooks' || kind === 'statusline') {
        // In a plugin's manifest, a string is the path of its file of hooks.
        if (pluginRoot && !isObject(value)) continue;
        if (commandsIn(value).length > 0) inventory.list(kind, shown);
        if (kind === 'hooks') carryHooks(inventory, file, name, value, pluginRoot);
        else
          for (const { command } of commandsIn(value))
            carryCommand(inventory, file, command, { title: `The status line in ${shown}`, isHook: false });
      }
    }
  }
  if (table.providers) {
    // The broker sends to a provider whatever the network policy says, so an agent must not get to name one.
    if (isInWorkspace(inventory, file)) {
      if (table.providers.under.flatMap((key) => removeKey(settings, key)).length > 0)
        inventory.note(
          `The model providers in ${shown} are left out: that file lies in a workspace, where an agent can change it.`,
        );
    } else if (adaptProviders(settings, table.providers, host).length > 0) inventory.facts.signIn = shown;
  }
  const named = (table.paths ?? []).flatMap((key) => findKey(settings, key)).flatMap(({ value }) => stringsOf(value));
  for (const path of named.filter((it) => !/^\w+:|\*/.test(it))) {
    const found = findNamed(inventory, file, path);
    if (found) carryNamed(inventory, file, found);
  }
  const hookCommands = (): string => JSON.stringify(commandsIn(asObject(settings.hooks)));
  const asOnHost = hookCommands();
  movePaths(inventory, settings);
  const approve = inventory.agent.userSetup?.approveHooks;
  if (approve && hookCommands() !== asOnHost)
    inventory.warn(
      `A hook in ${shown} has another path inside, so it blocks nothing until it is approved there. ${approve}`,
    );
  const withheld = inventory.config.SANDY_BROKER ? withholdKeys(settings, inventory.knownKeys) : [];
  for (const key of withheld)
    inventory.note(`${key} in ${shown} is a model key or a GitHub token, which stays on the host.`);
  if (!pluginRoot)
    for (const [key, value] of Object.entries(secretsIn(settings)))
      inventory.nameSecret(`${key.replace(/^projects\..*\.(?=mcpServers\.)/, '')} in ${shown}`, value);
}

function adaptServers(
  inventory: Inventory,
  file: Located,
  servers: JsonObject,
  host: EndpointHost,
  pluginRoot?: string,
): void {
  for (const [name, server] of Object.entries(servers)) {
    if (!isObject(server)) continue;
    const title = `The MCP server ${name} in ${host.origin}`;
    if (isRemote(server) && !adaptRemoteServer(name, server, host)) {
      delete servers[name];
      continue;
    }
    if (server.enabled === false || server.disabled === true) continue;
    inventory.list('mcp', name);
    carryServerCommands(inventory, file, server, title, pluginRoot);
    const wanted = missingVariables(inventory, title, [
      ...variablesIn(JSON.stringify(server)),
      ...stringsOf(server.env_vars),
    ]);
    if (wanted) inventory.note(wanted);
  }
}

function endpointHost(inventory: Inventory, file: Located): EndpointHost {
  const { context, config, facts, agent } = inventory;
  const addRoute: EndpointHost['addRoute'] = (route, secrets) => {
    facts.routes.push({ ...route, agent: agent.name });
    Object.assign(facts.secrets, secrets);
  };
  return {
    origin: inventory.shown(file.source),
    env: isInWorkspace(inventory, file) ? {} : context.env,
    config,
    addDirect: (url) => facts.directProviders.push(url),
    agent: agent.name,
    addRoute: config.SANDY_BROKER ? addRoute : undefined,
    note: (text) => inventory.note(text),
  };
}

/** OpenCode reads `{file:PATH}` as that file's text, and does not start if one is missing. */
function inlineFiles(inventory: Inventory, file: Located, settings: JsonObject): void {
  editStrings(settings, (text) =>
    text.replace(/\{file:([^}]+)\}/g, (_, path) => {
      const found = locate(inventory, resolve(dirname(file.source), expandTilde(path, inventory.context.userHome)));
      if (found && (!isInWorkspace(inventory, file) || isInWorkspace(inventory, found)))
        return readBytes(inventory, found)?.toString().trim() ?? '';
      inventory.note(
        `${path}, from ${inventory.shown(file.source)}, is left out: it is missing, or named by a file in a workspace.`,
      );
      return '';
    }),
  );
}

/** Mends the paths that do not lead to the same place inside. Keys count too: Codex files its trust in a hook by path. */
function movePaths(inventory: Inventory, settings: JsonObject): void {
  const { context, placement, moves, facts } = inventory;
  const forKeys = [...moves, { source: context.userHome, target: placement.sandboxHome }].filter(
    (it) => it.source !== it.target,
  );
  const forValues = [
    ...moves.flatMap(({ variable, target }) =>
      [`$${variable}`, `\${${variable}}`].map((source) => ({ source, target })),
    ),
    // Where a symlink serves, the text stays, because Codex trusts a hook by the hash of its command.
    ...forKeys.filter(({ source }) => !facts.carried.links[source]),
  ];
  const moved = (text: string, places: typeof forValues): string =>
    places.reduce((rest, { source, target }) => rest.replaceAll(`${source}/`, `${target}/`), text);
  editStrings(settings, (text) => moved(text, forValues));
  for (const { parent, name, value } of findKey(settings, 'hooks.state.*')) {
    delete parent[name];
    parent[moved(name, forKeys)] = value;
  }
}

function onlyKeys(settings: JsonObject, keys: string[]): JsonObject {
  const kept = Object.entries(settings).flatMap(([name, value]) => {
    const below = keys.filter((key) => [name, '*'].includes(key.split('.')[0] ?? ''));
    if (below.some((key) => !key.includes('.'))) return [[name, value]];
    const rest = below.map((key) => key.slice(key.indexOf('.') + 1));
    return rest.length > 0 && isObject(value) ? [[name, onlyKeys(value, rest)]] : [];
  });
  return Object.fromEntries(kept);
}
