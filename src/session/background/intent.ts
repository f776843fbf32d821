// How a background sandbox was asked for. It is kept until the operator or the agent ends it, so it outlives a reboot.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Setting } from '../../config/file.ts';
import { KEY_NAMES, KEYS } from '../../config/keys.ts';
import { sandboxDir } from '../../host/home.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { parseObject, prettyJson } from '../../shared/json.ts';

export interface Intent {
  /** The settings that flags gave, and always the agents. */
  settings: Setting[];
  agentArgs: string[];
  /** The settings that the environment gave. Without them a restart could quietly leave strict mode. */
  variables?: Record<string, string>;
}

/** sandy's own settings hold no secret. The engine has its own record. */
export function settingsIn(env: NodeJS.ProcessEnv): Record<string, string> {
  const lasting = KEY_NAMES.filter(
    (name) => /^SANDY_(?!ENGINE$|VERBOSE$)/.test(name) && KEYS[name].tier !== 'env-only',
  );
  return Object.fromEntries(lasting.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}

/** What is set now wins. */
export function restoreSettings(env: NodeJS.ProcessEnv, { variables = {} }: Intent): void {
  for (const [name, text] of Object.entries(variables)) env[name] ||= text;
}

function intentPath(home: string, name: string): string {
  return join(sandboxDir(home, name), 'background.json');
}

export function saveIntent(home: string, name: string, intent: Intent): void {
  replaceFile(intentPath(home, name), prettyJson({ format: 1, ...intent }));
}

export function readIntent(home: string, name: string): Intent | undefined {
  const { format, settings, agentArgs, variables } = parseObject(readText(intentPath(home, name))) ?? {};
  return format === 1 ? ({ settings, agentArgs, variables } as Intent) : undefined;
}

export function dropIntent(home: string, name: string): void {
  rmSync(intentPath(home, name), { force: true });
}
