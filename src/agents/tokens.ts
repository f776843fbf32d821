// Where the host gets an agent's short-lived tokens. sandy calls no token endpoint and writes no login file: the user's
// own programs do.
import type { Argv } from '../shared/run.ts';

export const LOGIN_MODES = ['broker', 'lend', 'copy'] as const;
export type LoginMode = (typeof LOGIN_MODES)[number];

export type TokenSource = LoginSource | CommandSource;

export interface Token {
  value: string;
  /** In milliseconds since 1970. Absent when it does not say. */
  expiresAt?: number;
  /** What the broker sends with it, by lower-case name. */
  headers?: Record<string, string>;
}

/** A login that the user's own CLI keeps on the host. */
export interface LoginSource {
  kind: 'login';
  /** As a sentence starts with it, such as "Codex's login". */
  title: string;
  /** The command by which the user signs in. */
  signIn: string;
  /** The files that may hold it, below the home. The one whose token lasts longest counts. */
  files: string[];
  /** A further copy in the system's keyring. Asking is slow. */
  fromKeyring?(env: NodeJS.ProcessEnv): Promise<string | undefined>;
  token(login: string): Token | undefined;
  /** The login file for a sandbox: no refresh token, and only these entries if it has several. */
  lend(login: string, entries?: string[]): string;
  /** Absent when the CLI has no command that renews without a model call. */
  renewal?: Renewal;
}

/** A run of the user's CLI that renews a token which has expired or which the vendor refuses, and no other. */
export interface Renewal {
  argv: Argv;
  /** `undefined` unsets a variable. */
  env?: NodeJS.ProcessEnv;
  /** The settings files that this run obeys, below the home. It does not run if an agent can write one. */
  obeys: string[];
  /** For a JSON-RPC server on stdio: what to send it, and the id of the reply after which its input may end. */
  dialogue?: { input: string; lastId: number };
}

/** A command that prints a token. */
export interface CommandSource {
  kind: 'command';
  title: string;
  /** What the user can do when it fails. */
  fix: string;
  /** The names of the host's secrets that say what to run. */
  secrets?: string[];
  /** `secret` reads the host's secrets. `undefined` when the command is no longer known. */
  command(secret: (name: string) => string | undefined): TokenCommand | undefined;
}

export interface TokenCommand {
  argv: Argv;
  env?: NodeJS.ProcessEnv;
  /** How long its answer is used. */
  ttlMs: number;
  /** Files that it runs or obeys, as absolute paths or below the home. It does not run if an agent can write one. */
  obeys: string[];
  /** Further headers that carry the token as it is. */
  alsoIn?: string[];
}
