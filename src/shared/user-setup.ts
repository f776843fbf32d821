// The user's own set-up of an agent, as it travels from the host to the guest. Paths are absolute, and those inside.

/** What `SANDY_CARRY` chooses from. */
// biome-ignore format: a long list of short names
export const SETUP_KINDS = [
  'instructions', 'rules', 'skills', 'commands', 'subagents', 'hooks', 'statusline', 'plugins', 'mcp', 'settings',
  'variables',
] as const;

export type SetupKind = (typeof SETUP_KINDS)[number];

/** In an agent's state directory, the records of what the host gave it last start with this. */
export const RECORD_PREFIX = '.sandy-host-';
export const FILES_RECORD = '.sandy-carried.json';

export interface CarriedSetup {
  files: CarriedFile[];
  settings: CarriedSettings[];
  /** By path, where each symlink leads. */
  links: Record<string, string>;
  commands: CarriedCommand[];
}

export interface CarriedFile {
  path: string;
  base64: string;
  isExecutable?: boolean;
  /** It becomes one block of a file in which sandy and the agent write too. */
  isBlock?: boolean;
}

export interface CarriedSettings {
  path: string;
  /** In the file's own format. */
  text: string;
  /** It only fills a file that is still empty. */
  isInitial?: boolean;
  /** Where an earlier release put its copy of this file. */
  formerPath?: string;
}

/** A command in the user's settings, and what must exist for it to run. */
export interface CarriedCommand {
  /** Such as "The PreToolUse hook in ~/.claude/settings.json". */
  title: string;
  /** A hook may be a guard, and an agent goes on without one that fails to start. */
  isHook: boolean;
  /** Paths, and names on the search path. */
  needs: string[];
}
