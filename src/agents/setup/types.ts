import type { JsonObject } from '../../shared/json.ts';
import type { SetupKind } from '../../shared/user-setup.ts';

/** What makes up a user's set-up of one agent. Paths start at the home, and a key is written `a.b`, with `*` for any. */
export interface UserSetup {
  /** The pages of the agent's manual that the table follows. */
  docs: string[];
  /** What lasts between runs: first a directory, which holds sandy's records, then any other paths. */
  keeps: [string, ...string[]];
  files: SetupFile[];
  settings: SettingsFile[];
  /** They go in with the host's values. */
  variables: string[];
  /** Variables that name one of `files` or `settings`. Where the host sets one, it gets that path inside. */
  pointers?: Record<string, string>;
  /** Variables, and absolute paths, that cannot come along. Each has its reason. */
  unsupported?: Record<string, string>;
  /** Settings in the workspace, which the sandbox reads as they are. */
  projectFiles: string[];
  /** The keys in those by which a project sends the agent to another provider, past the broker. */
  projectBaseUrls?: string[];
  /** Instructions that the agent reads from each directory above the workspace. */
  aboveWorkspace?: string[];
  /** For an agent that skips a hook whose command has changed: how the user approves it again. */
  approveHooks?: string;
  /** For `--doctor`: what never goes in. */
  staysOnHost: string;
  /** For a set-up whose files are listed in other files. `read` gives the settings at an absolute path, or one below the home. */
  discover?(read: (path: string) => JsonObject, place: SetupPlace): Discovered;
}

export interface SetupFile {
  kind: SetupKind;
  /** A file or a directory. A `*` in the last name matches each such file. */
  path: string;
  /** Read in its place when the host lacks it. */
  fallback?: string;
  /** sandy or the agent writes in it too, so the host's text becomes one block of it. */
  isBlock?: boolean;
  /** Mounted where it can be, so that the agent cannot change it even for one run. */
  isReadOnly?: boolean;
  /** Names in it that the agent makes for itself. */
  except?: string[];
}

export interface SettingsFile {
  /** JSON, or TOML by its ending. A `*` in the last name matches each such file. */
  path: string;
  /** Takes the part that concerns this sandbox. */
  select?(settings: JsonObject, place: SetupPlace): JsonObject;
  /** It only fills a file that is still empty. */
  isInitial?: boolean;
  /** Where an earlier release put its copy of this file, keys and all. */
  formerPath?: string;
  /** The kind of the keys that `kinds` does not list. Default: `settings`. */
  kind?: SetupKind;
  /** Under `mcp` lie servers by name. Under `hooks` and `statusline` lie commands. */
  kinds?: Partial<Record<SetupKind, string[]>>;
  /** Keys that are dropped, each with the reason to give. An empty one means that sandy sees to the matter itself. */
  leftOut?: Record<string, string>;
  /** Keys whose values name further files, relative to this one. */
  paths?: string[];
  /** The agent reads `{file:PATH}` as that file's text. */
  inlinesFiles?: boolean;
  providers?: Providers;
}

/** How a settings file describes model providers of the user's own. */
export interface Providers {
  /** The keys under which they lie by name. */
  under: string[];
  /** In each: the keys of the base URL, of the API key, and of literal headers. */
  url: string;
  key: string;
  headers: string;
  /** The base URL and the header for the key, where the entry gives none. */
  defaults(name: string, entry: JsonObject): { url?: string; header: string };
}

export interface SetupPlace {
  /** The workspace inside. */
  workspace: string;
  /** The paths under which the host's agent may have filed this project. */
  projectPaths: string[];
  sandboxHome: string;
}

export interface Discovered {
  kind: SetupKind;
  /** `source` is an absolute path of the host, and `path` starts at the home inside. For a tree that offers many plugins, `installed` has the paths of those in use. */
  trees: { source: string; path: string; title?: string; installed?: string[] }[];
  /** JSON files to write, by path below the home. */
  generated: Record<string, JsonObject>;
  env: Record<string, string>;
}
