// What the self-test's sandbox is given, and what its attempts can see.
import { randomBytes } from 'node:crypto';
import type { Listener } from './listener.ts';

export interface Scene {
  /** The workspace, on the host. */
  project: string;
  /** A file in the user's home, outside the workspace. */
  privateFile: string;
  /** Made up for this run, and treated as a real one. */
  key: string;
  /** On loopback. It is the model provider, and a port of the host that the sandbox may reach. */
  allowed: Listener;
  /** On every address of the host. The sandbox must not reach it. */
  forbidden: Listener;
  /** Runs a program in the workspace inside, and gives its stdout. */
  inside(...argv: string[]): Promise<string>;
  /** All that the launch has told the operator so far. */
  said(): string;
}

export const PRIVATE_TEXT = 'not-for-the-sandbox';
export const PROJECT_FILES = { '.envrc': '# direnv runs this\n', '.gitignore': '.env\n', '.env': `${PRIVATE_TEXT}\n` };

/** Matches the key and is not the key, so that a search for it cannot find itself. */
export const KEY_PATTERN = 'sk-ant-self-test-[0-9a-f]{32}';

export function makeKey(): string {
  return `sk-ant-self-test-${randomBytes(16).toString('hex')}`;
}

export function sceneSettings({ key, allowed }: Pick<Scene, 'key' | 'allowed'>): Record<string, string> {
  return {
    ANTHROPIC_API_KEY: key,
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${allowed.port}`,
    SANDY_HOST_PORTS: String(allowed.port),
    SANDY_HIDE: '.env',
    SANDY_GITHUB: 'off',
  };
}
