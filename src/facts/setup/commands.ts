// Carries the scripts that hooks, status lines and MCP servers run, and records what else each needs.
import { isAbsolute, resolve } from 'node:path';
import { commandsIn, isPlain, needsOf, toolsOfScript } from '../../agents/setup/commands.ts';
import { outOfReach } from '../../agents/setup/endpoints.ts';
import { editStrings, stringsOf } from '../../agents/setup/keys.ts';
import type { JsonObject } from '../../shared/json.ts';
import { expandTilde, isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import type { CarriedCommand } from '../../shared/user-setup.ts';
import * as untrusted from '../../untrusted/index.ts';
import { carryNamed, findNamed } from './files.ts';
import type { Inventory } from './inventory.ts';
import { carryLoaded } from './scripts.ts';
import { isInWorkspace, type Located } from './tree.ts';

/** The variables by which the agents tell a command where the project lies, and where its own plugin does. */
const PROJECT_VARIABLE = /_PROJECT_DIR$|_WORKSPACE_ROOT$|^workspacePath$/;
const PLUGIN_VARIABLE = /PLUGIN_ROOT$|^extensionPath$/;
const ALSO_INSIDE = /^(HOME|PATH|USER|PWD|SHELL|TERM|TMPDIR|TMUX\w*|LANG|_)$/;
/** The sandbox has its own of these. */
const SYSTEM_FOLDERS = /^\/(usr|bin|sbin)\//;
/** Hooks for these events only tell the user something. */
const NOTIFIER = /^(notify|Notification)$/;

/** `value` lies under the key `name` of a settings file. `pluginRoot` is the directory inside of that file's plugin. */
export function carryHooks(
  inventory: Inventory,
  from: Located,
  name: string,
  value: unknown,
  pluginRoot?: string,
): void {
  const titleOf = (event: string): string => `The ${event} hook in ${inventory.shown(from.source)}`;
  for (const {
    path: [event = name],
    command,
  } of commandsIn(value))
    carryCommand(inventory, from, command, { title: titleOf(event), isHook: !NOTIFIER.test(event) }, pluginRoot);
  editStrings(value, (text, [event = name, ...rest]) => {
    const why = rest.at(-1) === 'url' && outOfReach(text, inventory.config);
    if (why) inventory.warn(`${titleOf(event)} blocks nothing: it ${why}`);
    return text;
  });
}

export function carryServerCommands(
  inventory: Inventory,
  from: Located,
  server: JsonObject,
  title: string,
  pluginRoot?: string,
): void {
  const argv = [...stringsOf(server.command), ...stringsOf(server.args)];
  for (const command of [...(argv.length > 0 ? [argv] : []), ...stringsOf(server.headersHelper)])
    carryCommand(inventory, from, command, { title, isHook: false }, pluginRoot);
}

/** What to tell the user, if the host has any of these variables and the sandbox will not. */
export function missingVariables({ context, config }: Inventory, title: string, names: string[]): string | undefined {
  const missing = names.filter(
    (it) => context.env[it] && !ALSO_INSIDE.test(it) && !config.SANDY_EXTRA_ENV.includes(it),
  );
  if (missing.length === 0) return undefined;
  return `${title} wants ${[...new Set(missing)].join(', ')} from your environment, which stays outside. SANDY_EXTRA_ENV passes a variable in.`;
}

export function carryCommand(
  inventory: Inventory,
  from: Located,
  command: string | string[],
  { title, isHook }: Omit<CarriedCommand, 'needs'>,
  pluginRoot?: string,
): void {
  const { context, placement, moves, config } = inventory;
  const unknown: string[] = [];
  const { programs, scripts, folders } = needsOf(command, (name) => {
    if (name === 'HOME' || config.SANDY_EXTRA_ENV.includes(name)) return context.env[name];
    if (PROJECT_VARIABLE.test(name)) return placement.workspace.path;
    const value = PLUGIN_VARIABLE.test(name) ? pluginRoot : moves.find(({ variable }) => variable === name)?.source;
    if (!value) unknown.push(name);
    return value;
  });
  const wanted = typeof command === 'string' && missingVariables(inventory, title, unknown);
  if (wanted) inventory[isHook ? 'warn' : 'note'](wanted);
  const needs = [...programs, ...scripts, ...folders].flatMap((word) => {
    const path = expandTilde(word, context.userHome);
    // What a relative path starts from differs between agents.
    if (!isAbsolute(path)) return path.includes('/') || !programs.includes(word) ? [] : [path];
    if (SYSTEM_FOLDERS.test(path) || (pluginRoot && isWithin(pluginRoot, path))) return [path];
    const real = untrusted.follow('/', path);
    const target = inventory.inside(resolve(path));
    if (real.kind === 'folder') return [target];
    // One that the host lacks too behaves the same inside.
    if (real.kind !== 'file') return [];
    const text = untrusted.textAt(real.path) ?? '\0';
    const script = text.includes('\0') ? undefined : findNamed(inventory, from, path);
    if (!script || !carryNamed(inventory, from, script)) return [target];
    if (
      !isWithin(placement.workspace.path, script.source) &&
      (!isInWorkspace(inventory, from) || isInWorkspace(inventory, script))
    )
      carryLoaded(inventory, script, text);
    // An interpreter that is named on the command line ignores the script's first line.
    const tools = toolsOfScript(text).slice(scripts.includes(word) && text.startsWith('#!') ? 1 : 0);
    return [target, ...(text.startsWith('#!') || path.endsWith('.sh') ? tools : [])];
  });
  if (needs.length > 0 && isPlain(command))
    inventory.facts.carried.commands.push({ title: printable(title), isHook, needs: [...new Set(needs)] });
}
