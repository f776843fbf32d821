// Carries the scripts that hooks, status lines and MCP servers run, and records what else each needs.
import { dirname, isAbsolute, resolve } from 'node:path';
import { isPlain, loadsNeighbours, needsOf, toolsOfScript } from '../../agents/setup/commands.ts';
import { expandTilde, isWithin } from '../../shared/paths.ts';
import { printable, shellWord } from '../../shared/text.ts';
import type { CarriedCommand } from '../../shared/user-setup.ts';
import * as untrusted from '../../untrusted/index.ts';
import { carryNamed } from './files.ts';
import type { Inventory } from './inventory.ts';
import type { Located } from './tree.ts';

/** The variables by which the agents tell a command where the project lies, and where its own plugin does. */
const PROJECT_VARIABLE = /_PROJECT_DIR$|_WORKSPACE_ROOT$|^workspacePath$/;
const PLUGIN_VARIABLE = /PLUGIN_ROOT$|^extensionPath$/;
/** The sandbox has its own of these. */
const SYSTEM_FOLDERS = /^\/(usr|bin|sbin)\//;

/** `pluginRoot` is the directory inside of the plugin whose file this is. */
export function carryCommand(
  inventory: Inventory,
  from: Located,
  command: string | string[],
  { title, isHook }: Omit<CarriedCommand, 'needs'>,
  pluginRoot?: string,
): void {
  const { context, placement, moves } = inventory;
  const { programs, scripts } = needsOf(command, (name) => {
    if (name === 'HOME') return context.userHome;
    if (PROJECT_VARIABLE.test(name)) return placement.workspace.path;
    return PLUGIN_VARIABLE.test(name) ? pluginRoot : moves.find(({ variable }) => variable === name)?.source;
  });
  const needs = [...programs, ...scripts].flatMap((word) => {
    const path = expandTilde(word, context.userHome);
    // What a relative path starts from differs between agents.
    if (!isAbsolute(path)) return path.includes('/') ? [] : [path];
    if (SYSTEM_FOLDERS.test(path) || (pluginRoot && isWithin(pluginRoot, path))) return [path];
    const real = untrusted.follow('/', path);
    // One that the host lacks too behaves the same inside.
    if (real.kind !== 'file') return [];
    const text = untrusted.textAt(real.path) ?? '\0';
    const target = inventory.inside(resolve(path));
    if (text.includes('\0')) return [target];
    const isThere = inventory.has(target) || isWithin(placement.workspace.path, path);
    if (!isThere && carryNamed(inventory, from, path) && loadsNeighbours(text)) {
      const advice = `${title} runs ${inventory.shown(path)}, which goes in without the files beside it. If it needs them, add --mount ${shellWord(dirname(real.path))}`;
      if (isHook) inventory.warn(advice);
      else inventory.note(advice);
    }
    // An interpreter that is named on the command line ignores the script's first line.
    const tools = toolsOfScript(text).slice(scripts.includes(word) && text.startsWith('#!') ? 1 : 0);
    return [target, ...(text.startsWith('#!') || path.endsWith('.sh') ? tools : [])];
  });
  if (needs.length > 0 && isPlain(command))
    inventory.facts.carried.commands.push({ title: printable(title), isHook, needs: [...new Set(needs)] });
}
