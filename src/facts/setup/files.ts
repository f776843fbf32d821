// Carries instructions, skills and the like: as copies with no key in them, or as mounts where they are too large.
import { basename, dirname, join, resolve } from 'node:path';
import { parseSettings } from '../../agents/settings.ts';
import { WITHHELD, withoutKeyLines, withoutKeys } from '../../agents/setup/secrets.ts';
import type { SettingsFile, SetupFile } from '../../agents/setup/types.ts';
import { hasPrivateName, holdsCredential } from '../../shared/credentials.ts';
import { prettyJson } from '../../shared/json.ts';
import { expandTilde, isWithin } from '../../shared/paths.ts';
import type { Inventory } from './inventory.ts';
import { adaptSettings } from './settings.ts';
import { children, isInWorkspace, type Located, locate, mount, readBytes, survey, type TreeFile } from './tree.ts';

type Options = Pick<SetupFile, 'isBlock' | 'isReadOnly'> & { followsImports?: boolean };

/** Plugins and extensions keep their servers and hooks in files of these names. */
const MANIFEST = /(\/(\.mcp|hooks|plugin|\w+-extension)|\/hooks\/[^/]+)\.json$/;
const MANIFEST_KEYS: SettingsFile['kinds'] = { mcp: ['mcpServers'], hooks: ['hooks'] };
/** `@path` in instructions puts that file's text in its place. */
const IMPORT = /(?<=^|\s)@([~./\w][^\s`]*[\w])/g;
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
  const tree = survey(inventory, found, target);
  const bytes = tree?.files.reduce((sum, { size }) => sum + size, 0) ?? 0;
  if (!tree || bytes > room.bytes || tree.files.length > room.files) return mountBulk(inventory, found, target);
  room.bytes -= bytes;
  room.files -= tree.files.length;
  const { files } = inventory.facts.carried;
  const start = files.length;
  const areIntact = tree.files.map((file) => copyFile(inventory, file, options)).every(Boolean);
  if (options.isReadOnly && areIntact && !tree.hasLinks && mount(inventory, found, target))
    files.push(...files.splice(start).filter(({ path }) => !isWithin(target, path)));
  else for (const part of tree.bulky) mountBulk(inventory, part, part.target);
  return true;
}

/** Carries a file or directory that `from` names, to where the host has it. False if it stays outside. */
export function carryNamed(inventory: Inventory, from: Located, path: string, options: Options = {}): boolean {
  const { context, placement } = inventory;
  const source = resolve(dirname(from.source), expandTilde(path, context.userHome));
  const target = inventory.inside(source);
  if (isWithin(placement.workspace.path, source) || inventory.has(target)) return true;
  const found = locate(inventory, source);
  if (!found) return false;
  // An agent that can write the naming file could name any file of the user's.
  const mayName = !isInWorkspace(inventory, from) || isInWorkspace(inventory, found);
  if (mayName && isWithin(placement.sandboxHome, target) && !hasPrivateName(basename(found.real)))
    return carryTree(inventory, found, target, options);
  const why = mayName ? 'lies outside your home or looks private' : 'is named by a file in a workspace';
  inventory.note(
    `${inventory.shown(source)}, from ${inventory.shown(from.source)}, ${why}, and is left out. --mount shows it.`,
  );
  return false;
}

function mountBulk(inventory: Inventory, found: Located, target: string): boolean {
  const isMounted = mount(inventory, found, target);
  if (!isMounted)
    inventory.note(`${inventory.shown(found.source)} is left out: it is too large to copy, and cannot be mounted.`);
  return isMounted;
}

/** False unless the copy equals the original. */
function copyFile(inventory: Inventory, file: TreeFile, options: Options): boolean {
  const { target: path, isExecutable } = file;
  const shown = inventory.shown(file.source);
  const bytes = readBytes(inventory, file);
  if (!bytes) return false;
  // The workspace may hide such a file from the agent.
  if (basename(path).startsWith('.env') && isInWorkspace(inventory, file)) {
    inventory.note(`${shown} is left out: it lies in a workspace, and looks private.`);
    return false;
  }
  const adapted = MANIFEST.test(path) ? adaptManifest(inventory, file, bytes) : bytes;
  // Latin-1 keeps every byte, whatever the file's encoding.
  const text = adapted.toString('latin1');
  const isEnvFile = basename(path).startsWith('.env');
  const kept = inventory.config.SANDY_BROKER
    ? withoutKeys(isEnvFile ? withoutKeyLines(text) : text, inventory.knownKeys)
    : text;
  if (kept !== text) inventory.note(`${shown} holds a model key or a GitHub token, which stays on the host.`);
  // Prose is full of samples, so there a secret is only a guess.
  if (!bytes.includes(0) && holdsCredential(kept.replaceAll(WITHHELD, '$'), isEnvFile ? 'settings' : 'program')) {
    if (path.endsWith('.md')) inventory.note(`${shown} goes in, and may hold a secret.`);
    else inventory.nameSecret(`a secret in ${shown}`);
  }
  const copy = Buffer.from(kept, 'latin1');
  inventory.facts.carried.files.push({ path, base64: copy.toString('base64'), isExecutable, isBlock: options.isBlock });
  if (options.followsImports && path.endsWith('.md')) {
    const prose = copy.toString().replace(/```.*?```|`[^`\n]*`/gs, '');
    for (const [, named = ''] of prose.matchAll(IMPORT))
      if (/\.\w+$/.test(named)) carryNamed(inventory, file, named, { followsImports: true });
  }
  return copy.equals(bytes) && !RESERVED.test(basename(path));
}

function adaptManifest(inventory: Inventory, file: TreeFile, bytes: Buffer): Buffer {
  const manifest = parseSettings(bytes.toString());
  if (!manifest) return bytes;
  const before = JSON.stringify(manifest);
  // A plugin's `.mcp.json` may list its servers at the top.
  const isBare = file.target.endsWith('/.mcp.json') && !manifest.mcpServers;
  const root = dirname(file.target).replace(/\/(hooks|\.\w+-plugin)$/, '');
  adaptSettings(inventory, file, isBare ? { mcpServers: manifest } : manifest, { kinds: MANIFEST_KEYS }, root);
  return JSON.stringify(manifest) === before ? bytes : Buffer.from(prettyJson(manifest));
}
