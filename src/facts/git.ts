// What git inside needs of the user's own set-up, and what of the repository lies out of its reach.
import { dirname, join, resolve } from 'node:path';
import type { Context } from '../host/context.ts';
import { expandTilde, isWithin } from '../shared/paths.ts';
import { printable, shellWord } from '../shared/text.ts';
import * as untrusted from '../untrusted/index.ts';
import { type GitSetting, valuesOf } from '../workspace/git/config.ts';
import { commonFolderOf, gitFolderOf } from '../workspace/git/folders.ts';
import { type GitIdentity, gitIdentity, jujutsuIdentity } from '../workspace/git/host.ts';
import { appliesInside, driversIn, FILE_KEYS } from '../workspace/git/settings.ts';
import type { Workspace } from '../workspace/identity.ts';
import { readUserFile } from './user-files.ts';

export interface GitFacts {
  identity: GitIdentity;
  jujutsu: GitIdentity;
  signs: boolean;
  /** The user's settings that apply inside. */
  settings: GitSetting[];
  /** The texts of the user's files, by the key that names each. `isLocal`: the repository's config names it too. */
  files: { key: string; text: string; isLocal: boolean }[];
  /** The repository has a format that an older git may refuse. */
  hasExtensions: boolean;
  /** A hooks directory that the host's git runs and the sandbox lacks. */
  missingHooks: string | undefined;
  warnings: string[];
}

interface GitSources {
  /** The system's and the user's settings, as they hold in this workspace. */
  user: GitSetting[];
  /** The repository's. */
  own: GitSetting[];
  isVisible(path: string): boolean;
}

export async function gitFacts(context: Context, workspace: Workspace, sources: GitSources): Promise<GitFacts> {
  const { env, userHome } = context;
  const { user, own, isVisible } = sources;
  const pathOf = (settings: GitSetting[], key: string): string | undefined => {
    const value = valuesOf(settings, key).at(-1);
    return value && resolve(workspace.path, expandTilde(value, userHome));
  };
  const configHome = env.XDG_CONFIG_HOME || join(userHome, '.config');
  const outOfReach: [what: string, path: string][] = dataElsewhere(workspace.path, pathOf(own, 'lfs.storage'));
  const files = Object.entries(FILE_KEYS).flatMap(([key, usual]) => {
    const path = pathOf(user, key) ?? (usual && join(configHome, usual));
    const local = pathOf(own, key);
    // A repository must not get to choose which of the user's files go inside.
    if (local && local !== path) outOfReach.push([`The file that ${key} names`, local]);
    const text = path && readUserFile(context, workspace, path);
    return text ? [{ key, text, isLocal: local === path }] : [];
  });
  const hooks = pathOf([...user, ...own], 'core.hookspath');
  const missingHooks =
    hooks && !isVisible(hooks) && untrusted.entriesAt(untrusted.follow('/', hooks).path)?.length ? hooks : undefined;
  const attributes = [untrusted.textAt(join(workspace.path, '.gitattributes')), ...files.map(({ text }) => text)].join(
    '\n',
  );
  const drivers = driversIn(user).filter((driver) => attributes.split(/\s+/).includes(driver));
  const identity = gitIdentity(context, user);
  const hooksValue = valuesOf(user, 'core.hookspath').at(-1);
  return {
    identity,
    jujutsu: { ...identity, ...(untrusted.follow(workspace.path, '.jj').kind && (await jujutsuIdentity(context))) },
    signs: ['commit.gpgsign', 'tag.gpgsign'].some((key) => valuesOf(own, key).length > 0),
    // `core.hooksPath` is passed on even if that directory is missing inside: as on the host, the repository's own
    // hooks then do not run.
    settings: [...user.filter(appliesInside), ...(hooksValue ? [['core.hooksPath', hooksValue] as GitSetting] : [])],
    files,
    hasExtensions: own.some(([key]) => key.startsWith('extensions.')),
    missingHooks,
    warnings: [
      ...outOfReach
        .filter(([, path]) => untrusted.follow('/', path).kind && !isVisible(untrusted.follow('/', path).path))
        .map(
          ([what, path]) =>
            `${what} is outside the workspace, so it is missing inside. To add it: --mount ${shellWord(path)}${what.includes('jj') ? ':rw' : ''}`,
        ),
      ...(missingHooks
        ? [`Your git hooks in ${missingHooks} do not run inside. To add them: --mount ${shellWord(missingHooks)}`]
        : []),
      ...drivers.map((driver) => `Your git driver ${driver} is a program, so it does not run inside.`),
    ].map(printable),
  };
}

/**
 * The repository's data outside the workspace. The agent can write the files that point there, so sandy only warns, and
 * never mounts them.
 */
function dataElsewhere(workspace: string, lfsStorage: string | undefined): [what: string, path: string][] {
  const gitDir = gitFolderOf(workspace)?.path;
  const objects = gitDir && join(commonFolderOf(gitDir)?.path ?? gitDir, 'objects');
  const alternates = (objects && untrusted.textAt(join(objects, 'info/alternates'))?.split('\n')) || [];
  const jujutsu = untrusted.textAt(join(workspace, '.jj/repo'))?.trim();
  const places: [string, string | undefined][] = [
    ...alternates
      .filter((line) => line && !line.startsWith('#'))
      .slice(0, 10)
      .map((line): [string, string] => [
        'The object store that this repository borrows',
        resolve(objects ?? '/', line),
      ]),
    ["The repository's LFS storage", lfsStorage],
    ['The repository of this jj workspace', jujutsu && dirname(dirname(resolve(workspace, '.jj', jujutsu)))],
  ];
  return places.flatMap(([what, path]) => (path && !isWithin(workspace, path) ? [[what, path]] : []));
}
