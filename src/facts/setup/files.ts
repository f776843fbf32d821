// Carries instructions, skills and the like: as copies with no key in them, or as mounts where they are too large.
import { basename, dirname, join, resolve } from 'node:path';
import { parseSettings } from '../../agents/settings.ts';
import { importsIn } from '../../agents/setup/mentions.ts';
import type { SettingsFile, SetupFile } from '../../agents/setup/types.ts';
import { looksPrivate } from '../../shared/credentials.ts';
import { prettyJson } from '../../shared/json.ts';
import { expandTilde, isWithin } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import { unmountable } from './bulk.ts';
import type { Inventory } from './inventory.ts';
import { isEnvFile, nameSecretIn, withheldFrom } from './secrets.ts';
import { adaptSettings } from './settings.ts';
import {
  children,
  isInWorkspace,
  type Located,
  locate,
  MAX_FILE_BYTES,
  mount,
  readBytes,
  survey,
  type TreeFile,
} from './tree.ts';

interface Options extends Pick<SetupFile, 'isBlock' | 'isReadOnly'> {
  followsImports?: boolean;
  /** In a tree of plugins, the directories inside of those that are installed. The others get no route and no script. */
  installed?: string[];
}

/** Plugins and extensions keep their servers and hooks in files of these names. */
const MANIFEST = /(\/(\.mcp|hooks|plugin|\w+-extension)|\/hooks\/[^/]+)\.json$/;
const MANIFEST_KEYS: SettingsFile['kinds'] = { mcp: ['mcpServers'], hooks: ['hooks'] };
/** Beyond the room for copies, for the files of a tree that cannot be mounted whole. */
const OVERDRAFT_BYTES = 1 << 20;
/** sandy writes these itself, among the agent's rules and hooks. */
const RESERVED = /^sandy\.(md|json)$/;

export function carryItem(inventory: Inventory, item: SetupFile, found: Located, target: string): void {
  const options = { ...item, followsImports: ['instructions', 'rules'].includes(item.kind) };
  const entries = found.kind === 'folder' ? children(inventory, found) : [];
  if (found.kind === 'file' || (item.isReadOnly && entries.length > 0)) {
    if (carryTree(inventory, found, target, options)) inventory.list(item.kind, inventory.shown(found.source));
    return;
  }
  // One by one, so that what the sandbox has added to the directory stays beside them.
  const carried = entries.filter((entry) => {
    const name = basename(entry.source);
    const place = join(target, RESERVED.test(name) ? `my-${name}` : name);
    return !item.except?.includes(name) && carryTree(inventory, entry, place, options);
  });
  if (carried.length > 0) inventory.list(item.kind, `${inventory.shown(found.source)} (${carried.length})`);
}

/** False if it is left out, which the user is told. */
export function carryTree(inventory: Inventory, found: Located, target: string, options: Options = {}): boolean {
  const { room } = inventory;
  const tree = survey(inventory, found, target, options.isReadOnly);
  const bytes = tree?.files.reduce((sum, { size }) => sum + size, 0) ?? 0;
  if (!tree || bytes > room.bytes || tree.files.length > room.files)
    return carryBulk(inventory, found, target, options);
  room.bytes -= bytes;
  room.files -= tree.files.length;
  const { files } = inventory.facts.carried;
  const start = files.length;
  const areIntact = tree.files.map((file) => copyFile(inventory, file, options)).every(Boolean);
  if (options.isReadOnly && areIntact && tree.isWhole && mount(inventory, found, target))
    files.push(...files.splice(start).filter(({ path }) => !isWithin(target, path)));
  else for (const part of tree.bulky) carryBulk(inventory, part, part.target, options);
  return true;
}

/** What `from` means by a path. A relative one starts from where that file really is, or else from a link to it. */
export function findNamed(inventory: Inventory, from: Located, path: string, quietly?: 'quietly'): Located | undefined {
  const named = expandTilde(path, inventory.context.userHome);
  const [real, source] = [resolve(dirname(from.real), named), resolve(dirname(from.source), named)];
  const place = [real, source].find((it) => untrusted.statAt(it) ?? untrusted.follow('/', it).kind);
  // A script may well name the home, which is no reason for a note.
  const isAbove = quietly && place && [inventory.context.userHome, from.source].some((it) => isWithin(place, it));
  const found = place && !isAbove ? locate(inventory, place) : undefined;
  return found && { ...found, source };
}

/** Carries a file or directory that `from` names, to where the host has it. False if it stays outside. */
export function carryNamed(inventory: Inventory, from: Located, found: Located, options: Options = {}): boolean {
  const { workspace, sandboxHome } = inventory.placement;
  const target = inventory.inside(found.source);
  if (isWithin(workspace.path, found.source) || inventory.has(target)) return true;
  const leaveOut = (why: string): false => {
    inventory.note(
      `${inventory.shown(found.source)}, from ${inventory.shown(from.source)}, is left out: ${why}. --mount shows it.`,
    );
    return false;
  };
  // An agent that can write the naming file could name any file of the user's.
  if (isInWorkspace(inventory, from) && !isInWorkspace(inventory, found))
    return leaveOut(`it is named by a file in a workspace (${inventory.shown(from.real)}), which an agent can change`);
  if (!isWithin(sandboxHome, target)) return leaveOut('it lies outside your home');
  return looksPrivate(basename(found.real))
    ? leaveOut('its name looks private')
    : carryTree(inventory, found, target, options);
}

/** Mounts the tree. If a part of it needs a change, the directories above that part are carried entry by entry. */
function carryBulk(inventory: Inventory, found: Located, target: string, options: Options, known?: string[]): boolean {
  const { room } = inventory;
  const isAdapted = (real: string): boolean => isLiveManifest(target + real.slice(found.real.length), options);
  const parts = known ?? unmountable(inventory, found, isAdapted);
  const isClean = !parts.some((part) => isWithin(found.real, part));
  const { size = 0, mode = 0 } = untrusted.statAt(found.real) ?? {};
  const canCopy = found.kind === 'file' && size <= MAX_FILE_BYTES && size <= room.bytes + OVERDRAFT_BYTES;
  if (canCopy && (known || !isClean)) {
    room.bytes -= size;
    copyFile(inventory, { ...found, target, size, isExecutable: (mode & 0o100) !== 0 }, options);
    return true;
  }
  if (isClean && mount(inventory, found, target)) return true;
  if (isClean || found.kind === 'file') {
    const why = !isClean
      ? 'it holds a model key or a GitHub token'
      : isInWorkspace(inventory, found)
        ? 'it lies in a workspace'
        : 'the set-up has used all its mounts';
    inventory.note(`${inventory.shown(found.source)} is left out: it is too large to copy, and ${why}.`);
    return false;
  }
  for (const child of children(inventory, found)) {
    const place = join(target, basename(child.source));
    if (dirname(child.real) === found.real) carryBulk(inventory, child, place, options, parts);
    // A link to a directory above would never end.
    else if (!isWithin(child.real, found.real) && !inventory.followed.has(`${child.real}/`)) {
      inventory.followed.add(`${child.real}/`);
      carryTree(inventory, child, place, options);
      inventory.followed.delete(`${child.real}/`);
    }
  }
  return true;
}

function isLiveManifest(path: string, { installed }: Options): boolean {
  return MANIFEST.test(path) && (installed?.includes(pluginRootOf(path)) ?? true);
}

function pluginRootOf(manifest: string): string {
  return dirname(manifest).replace(/\/(hooks|\.\w+-plugin)$/, '');
}

/** False unless the copy equals the original. */
function copyFile(inventory: Inventory, file: TreeFile, options: Options): boolean {
  const { target: path, isExecutable } = file;
  const shown = inventory.shown(file.source);
  const bytes = readBytes(inventory, file);
  if (!bytes) return false;
  // The workspace may hide such a file from the agent.
  if (isEnvFile(path) && isInWorkspace(inventory, file)) {
    inventory.note(`${shown} is left out: it lies in a workspace, and looks private.`);
    return false;
  }
  const adapted = isLiveManifest(path, options) ? adaptManifest(inventory, file, bytes) : bytes;
  // Latin-1 keeps every byte, whatever the file's encoding.
  const text = adapted.toString('latin1');
  const kept = withheldFrom(inventory, path, text);
  if (kept !== text) inventory.note(`${shown} holds a model key or a GitHub token, which stays on the host.`);
  nameSecretIn(inventory, file.source, kept);
  const copy = Buffer.from(kept, 'latin1');
  inventory.facts.carried.files.push({ path, base64: copy.toString('base64'), isExecutable, isBlock: options.isBlock });
  if (options.followsImports && path.endsWith('.md')) {
    for (const named of importsIn(copy.toString())) {
      const found = findNamed(inventory, file, named, 'quietly');
      if (found?.kind === 'file') carryNamed(inventory, file, found, { followsImports: true });
    }
  }
  return copy.equals(bytes) && !RESERVED.test(basename(path));
}

function adaptManifest(inventory: Inventory, file: TreeFile, bytes: Buffer): Buffer {
  const manifest = parseSettings(bytes.toString());
  if (!manifest) return bytes;
  const before = JSON.stringify(manifest);
  // A plugin's `.mcp.json` may list its servers at the top.
  const isBare = file.target.endsWith('/.mcp.json') && !manifest.mcpServers;
  const root = pluginRootOf(file.target);
  adaptSettings(inventory, file, isBare ? { mcpServers: manifest } : manifest, { kinds: MANIFEST_KEYS }, root);
  return JSON.stringify(manifest) === before ? bytes : Buffer.from(prettyJson(manifest));
}
