// Lists the files that the host's tools would run or obey, and that the agent can write.
import { join, resolve } from 'node:path';
import { isWithin, isWithinAny } from '../../shared/paths.ts';
import type { Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';
import { gitFolderOf, verifiedCommonFolder } from '../../workspace/git/folders.ts';
import { HOST_TOOLS, type HostTool } from '../host-tools.ts';
import { filesAt, MAX_TOOL_FILES, type ToolFileFinder } from '../tool-files.ts';

export interface ToolFile {
  tool: string;
  /**
   * `urgent`: the operator hears of a change at once. `if-new`: an edit is ordinary work. `named`: another file brought
   * it into the survey, so it may be new there and yet unchanged. `manifest`: only some of its keys count.
   */
  kind: 'urgent' | 'plain' | 'if-new' | 'named' | 'manifest';
}

const SCRIPT = /\.(sh|bash|zsh|fish|py|rb|pl|lua|nix|[cm]?[jt]s)$/;
const WORD = /[\w@+./-]*[./][\w@+./-]*/g;
/** Such as `"Bash(node src/main.js)"`, which allows a command and does not run it. */
const PERMISSION_RULE = /"\w+\(.{0,500}?\)"/g;
const MAX_WORDS = 300;
const MAX_COMMAND_FILES = 2000;
const MAX_COMMAND_CHARACTERS = 64 << 10;

/** By the path that the tool uses. `entries` are what `finder.begins` picked in a walk. */
export function surveyTools(
  guards: Guards,
  finder: ToolFileFinder,
  entries: string[],
  workTrees: string[],
): Map<string, ToolFile> {
  const files = new Map<string, ToolFile>();
  const reaches = (path: string): boolean => guards.roots.some((root) => isWithin(root, path));
  const isGuarded = guardedPaths(guards);
  const add = (top: string, file: ToolFile): void => {
    if (isGuarded(untrusted.follow('/', top).path)) return;
    for (const path of filesAt(top, reaches)) {
      if (files.size >= MAX_TOOL_FILES) return;
      if (!files.has(path) && !isGuarded(path)) files.set(path, file);
    }
  };
  const commandsIn = new Map<string, string>();
  let room = MAX_COMMAND_FILES;
  const readCommands = (base: string, file: string, { name, runs }: Pick<HostTool, 'name' | 'runs'>): void => {
    const text =
      (room-- > 0 && untrusted.textAt(untrusted.follow('/', file).path)?.slice(0, MAX_COMMAND_CHARACTERS)) || '';
    commandsIn.set(base, `${commandsIn.get(base) ?? ''}\n${text}`);
    for (const script of [...scriptsNamed(text, base, runs), ...searchPathsIn(text, base)].filter(reaches))
      add(script, { tool: name, kind: 'named' });
  };

  const found = entries.flatMap((entry) => finder.pathsAt(entry));
  const strong = found.filter(({ kind }) => kind === 'readOnly');
  for (const { path, tool } of strong) add(path, { tool: tool.name, kind: 'urgent' });
  for (const { path, tool } of found) add(path, { tool: tool.name, kind: 'plain' });
  for (const { path, base, tool } of strong.filter((it) => it.tool.runs))
    for (const file of filesAt(path, reaches)) readCommands(base, file, tool);
  for (const tree of workTrees) for (const hook of hooksOf(guards, tree)) readCommands(tree, hook, { name: 'hooks' });

  for (const tree of new Set([...guards.roots.slice(0, 1), ...workTrees])) {
    add(join(tree, 'package.json'), { tool: 'package.json', kind: 'manifest' });
    for (const { name, lookedUp } of HOST_TOOLS) {
      if (!lookedUp?.when.test(commandsIn.get(tree) ?? '')) continue;
      const paths = (patterns: string[] = []): string[] => patterns.flatMap((it) => finder.expand(tree, it));
      for (const path of paths(lookedUp.changed)) add(path, { tool: name, kind: 'named' });
      for (const path of paths(lookedUp.created)) add(path, { tool: name, kind: 'if-new' });
    }
  }
  return files;
}

/** Tests for the paths that a mount or another check already guards. */
function guardedPaths({ readOnly, masked, copied, absent, overlays = [] }: Guards): (path: string) => boolean {
  const tops = new Set([...copied, ...[...readOnly, ...masked, ...absent, ...overlays].map(({ path }) => path)]);
  return (path) => isWithinAny(tops, path);
}

/** The hooks that git on the host may run in a work tree, with husky's scripts. */
function hooksOf({ relativeHooks }: Guards, workTree: string): string[] {
  const gitDir = gitFolderOf(workTree)?.path;
  const own = [...new Set(relativeHooks)].flatMap((name) => [name, name.replace(/\/_\/?$/, '')]);
  return [...new Set([...(gitDir ? [join(verifiedCommonFolder(gitDir), 'hooks')] : []), ...own])].flatMap((name) => {
    const { path } = untrusted.follow(workTree, name);
    const hooks = (untrusted.entriesAt(path) ?? []).filter(
      (it) => it.kind !== 'folder' && !it.name.endsWith('.sample'),
    );
    return hooks.map((hook) => join(path, hook.name));
  });
}

/** The project's directories that a line of direnv's, mise's or a hook's puts on `PATH`. */
function searchPathsIn(text: string, base: string): string[] {
  const lines = text.match(/(\bPATH_add|\bpath_add PATH|_\.path *=|\bPATH=).{0,500}/g) ?? [];
  const words = [...new Set(lines.join(' ').match(/[\w@+./-]+/g))].slice(0, MAX_WORDS);
  return pathsFor(words, base).filter((path) => path !== base && untrusted.follow('/', path).kind === 'folder');
}

/**
 * The existing paths that these words may name. Each is also tried without its first segment, which may be a variable
 * for the project's directory.
 */
function pathsFor(words: string[], base: string): string[] {
  const paths = words.flatMap((word) => [resolve(base, word), resolve(base, `./${word.slice(word.indexOf('/') + 1)}`)]);
  return [...new Set(paths)].filter((path) => isWithin(base, path) && untrusted.stampAt(path));
}

/** The project's scripts that these commands probably run, guessed from their words. */
function scriptsNamed(text: string, base: string, also: HostTool['runs']): string[] {
  const words = [...new Set(text.replace(PERMISSION_RULE, '').match(WORD))].slice(0, MAX_WORDS);
  return pathsFor(words, base).filter((path) => {
    const found = untrusted.statAt(untrusted.follow('/', path).path);
    if (found?.kind !== 'file') return false;
    return (
      (found.mode & 0o100) !== 0 || SCRIPT.test(path) || (also instanceof RegExp && also.test(path.slice(base.length)))
    );
  });
}
