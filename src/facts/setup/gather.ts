import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import type { SetupPlace, UserSetup } from '../../agents/setup/types.ts';
import type { Agent } from '../../agents/types.ts';
import type { Config } from '../../config/keys.ts';
import type { Context } from '../../host/context.ts';
import { type JsonObject, prettyJson } from '../../shared/json.ts';
import { isWithin } from '../../shared/paths.ts';
import { pickVariables } from '../../shared/user-settings.ts';
import { SETUP_KINDS } from '../../shared/user-setup.ts';
import type { Placement } from '../../workspace/placement.ts';
import { carryItem, carryTree } from './files.ts';
import { Inventory, type SetupFacts } from './inventory.ts';
import { checkProjectFile } from './project.ts';
import { carrySettings, readSettings } from './settings.ts';
import { children, isInWorkspace, type Located, locate } from './tree.ts';

/** Follows an agent's table through the host's files. It changes nothing. */
export function gatherSetup(
  context: Context,
  placement: Placement,
  agent: Agent,
  table: UserSetup,
  config: Config,
): SetupFacts {
  const inventory = new Inventory(context, placement, agent, config);
  const { facts } = inventory;
  const { workspace, sandboxHome } = placement;
  const place = { workspace: workspace.sandboxPath, projectPaths: projectPaths(placement, context), sandboxHome };
  for (const { source, target } of inventory.moves)
    if (isWithin(context.userHome, source))
      facts.carried.links[sandboxHome + source.slice(context.userHome.length)] = target;
  for (const item of table.files.filter(({ kind }) => inventory.wants(kind))) {
    const found = matches(inventory, item.path);
    const fallback = found.length === 0 && item.fallback && locate(inventory, join(context.userHome, item.fallback));
    if (fallback) carryItem(inventory, item, fallback, inventory.target(item.path));
    for (const { file, target } of found) if (!inventory.has(target)) carryItem(inventory, item, file, target);
  }
  if (inventory.wants('instructions')) carryFromAbove(inventory, table.aboveWorkspace ?? []);
  discover(inventory, table, place);
  for (const settings of table.settings)
    for (const { file, target } of matches(inventory, settings.path))
      carrySettings(inventory, settings, file, target, place);
  carryVariables(inventory, table);
  const unwanted = SETUP_KINDS.filter((kind) => !inventory.wants(kind));
  if (unwanted.length > 0)
    inventory.note(`SANDY_CARRY leaves these of your set-up on the host: ${unwanted.join(', ')}.`);
  for (const name of table.projectFiles) checkProjectFile(inventory, name);
  return facts;
}

/** What the host has at a path of the table, each with its place inside. */
function matches(inventory: Inventory, path: string): { file: Located; target: string }[] {
  const [, ending] = basename(path).split('*');
  const found = locate(inventory, inventory.source(ending === undefined ? path : dirname(path)), ending !== undefined);
  if (!found) return [];
  if (ending === undefined) return [{ file: found, target: inventory.target(path) }];
  return children(inventory, found)
    .filter(({ source, kind }) => kind === 'file' && source.endsWith(ending))
    .map((file) => ({ file, target: inventory.target(join(dirname(path), basename(file.source))) }));
}

function carryFromAbove(inventory: Inventory, names: string[]): void {
  const { placement, context } = inventory;
  for (
    let folder = dirname(placement.workspace.path);
    isWithin(context.userHome, folder) && folder !== '/';
    folder = dirname(folder)
  ) {
    for (const file of names.flatMap((name) => locate(inventory, join(folder, name)) ?? [])) {
      if (
        file.kind === 'file' &&
        carryTree(inventory, file, inventory.inside(file.source), { followsImports: true, isReadOnly: true })
      )
        inventory.list('instructions', inventory.shown(file.source));
    }
  }
}

function discover(inventory: Inventory, table: UserSetup, place: SetupPlace): void {
  const read = (path: string): JsonObject => {
    const file = locate(inventory, isAbsolute(path) ? path : inventory.source(path));
    if (!file) return {};
    if (!isInWorkspace(inventory, file)) return readSettings(inventory, file);
    inventory.note(
      `What ${inventory.shown(file.source)} lists is left out: that file lies in a workspace, where an agent can change it.`,
    );
    return {};
  };
  const found = table.discover?.(read, place);
  if (!found || !inventory.wants(found.kind)) return;
  for (const { source, path, title, installed } of found.trees) {
    const tree = locate(inventory, source);
    const options = { installed: installed?.map((it) => inventory.target(it)) };
    if (tree && carryTree(inventory, tree, inventory.target(path), options) && title) inventory.list(found.kind, title);
  }
  for (const [path, value] of Object.entries(found.generated))
    inventory.facts.carried.files.push({
      path: inventory.target(path),
      base64: Buffer.from(prettyJson(value)).toString('base64'),
    });
  Object.assign(inventory.facts.env, found.env);
}

function carryVariables(inventory: Inventory, { variables, pointers = {}, unsupported = {} }: UserSetup): void {
  const { context, facts, config } = inventory;
  for (const [name, reason] of Object.entries(unsupported)) {
    const isSet = name.startsWith('/') ? existsSync(name) : context.env[name] && !config.SANDY_EXTRA_ENV.includes(name);
    if (isSet) inventory.note(`${name} is left out: ${reason}`);
  }
  if (!inventory.wants('variables')) return;
  const values = pickVariables(context.env, variables);
  for (const [name, path] of Object.entries(pointers)) {
    const target = inventory.target(path);
    const isCarried = inventory.has(target) || facts.carried.settings.some((it) => isWithin(target, it.path));
    if (context.env[name] && isCarried) values[name] = target;
  }
  Object.assign(facts.env, values);
  for (const name of Object.keys(values)) inventory.list('variables', name);
}

/** An agent that starts in a subdirectory of a repository files the project under the repository's root. */
function projectPaths({ workspace }: Placement, { userHome }: Context): string[] {
  let root = workspace.path;
  while (root !== dirname(root) && !existsSync(join(root, '.git'))) root = dirname(root);
  return [workspace.path, workspace.typedPath, ...(isWithin(root, userHome) ? [] : [root])];
}
