// The files above the workspace by which version managers choose a version. Inside, those folders are empty.
import { dirname, join } from 'node:path';
import { parse, stringify, TomlError } from 'smol-toml';
import { holdsCredential } from '../../../shared/credentials.ts';
import { asObject, isObject } from '../../../shared/json.ts';
import type { Boundary } from './boundary.ts';
import { entriesIn, peek } from './host-files.ts';

export interface VersionFile {
  path: string;
  content: string;
}

const PLAIN_FILE = /^(\.tool-versions|\.(python|ruby|node|go|java)-version|\.nvmrc|rust-toolchain(\.toml)?)$/;
const MISE_FILE = /^\.?mise(\.local)?\.toml$/;
const MISE_SETTINGS = ['idiomatic_version_file_enable_tools', 'disable_tools', 'enable_tools', 'experimental'];

/** `miseFolder` holds mise's global settings. It is left out when mise is not in use. */
export function versionFiles(boundary: Boundary, workspace: string, miseFolder: string | undefined): VersionFile[] {
  const read = (path: string, filter: (text: string) => string | undefined = (text) => text): VersionFile[] => {
    const found = boundary.resolve(path);
    const content = found?.kind === 'file' ? filter(peek(found.path).text) : undefined;
    return content && !holdsCredential(content, 'program') ? [{ path, content }] : [];
  };
  const named = (folder: string, pattern: RegExp): string[] =>
    entriesIn(folder).flatMap(({ name }) => (pattern.test(name) ? [join(folder, name)] : []));
  const above: string[] = [];
  for (let folder = workspace; folder !== '/'; folder = dirname(folder)) above.push(dirname(folder));
  const ofMise = miseFolder
    ? [
        ...above.flatMap((folder) => named(folder, MISE_FILE)),
        ...named(miseFolder, /^config(\.local)?\.toml$/),
        ...named(join(miseFolder, 'conf.d'), /\.toml$/),
      ]
    : [];
  return [
    ...above.flatMap((folder) => named(folder, PLAIN_FILE)).flatMap((path) => read(path)),
    ...ofMise.flatMap((path) => read(path, miseVersionsOnly)),
  ];
}

/** Keeps which version of which tool is wanted. `[env]`, tasks and a tool's options are where users put secrets. */
export function miseVersionsOnly(text: string): string | undefined {
  const versionOf = (wanted: unknown): unknown[] => {
    if (Array.isArray(wanted)) return wanted.flatMap(versionOf);
    return [isObject(wanted) ? wanted.version : wanted].filter((version) => typeof version === 'string');
  };
  try {
    const config = parse(text);
    const tools = Object.entries(asObject(config.tools)).map(([name, wanted]) => [name, versionOf(wanted)]);
    const settings = Object.entries(asObject(config.settings)).filter(([name]) => MISE_SETTINGS.includes(name));
    return stringify({ tools: Object.fromEntries(tools), settings: Object.fromEntries(settings) });
  } catch (error) {
    if (error instanceof TomlError) return undefined;
    throw error;
  }
}
