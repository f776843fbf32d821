// How a background sandbox was asked for. It is kept until the operator or the agent ends it, so it outlives a reboot.
import { join } from 'node:path';
import * as v from 'valibot';
import type { Setting } from '../config/file.ts';
import { KEY_NAMES, KEYS } from '../config/keys.ts';
import type { Context } from '../host/context.ts';
import type { RunPlace } from '../plan/types.ts';
import { removeTree } from '../shared/files.ts';
import { prettyJson } from '../shared/json.ts';
import { replaceSynced } from '../store/durable.ts';
import { runDir, sandboxDir } from '../store/layout.ts';
import { hasEntry, readIfIntact, readStored } from '../store/stored-json.ts';

export interface StartOptions {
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
export function restoreSettings(env: NodeJS.ProcessEnv, { variables = {} }: StartOptions): void {
  for (const [name, text] of Object.entries(variables)) env[name] ||= text;
}

const StartOptionsSchema = v.object({
  format: v.literal(1),
  settings: v.array(v.object({ name: v.string(), text: v.string(), origin: v.string() })),
  agentArgs: v.array(v.string()),
  variables: v.optional(v.record(v.string(), v.string())),
});
const FILE = 'background.json';

export function saveStartOptions(home: string, name: string, startOptions: StartOptions): void {
  replaceSynced(join(sandboxDir(home, name), FILE), prettyJson({ format: 1, ...startOptions }));
}

/** A second copy, since nothing else could tell a lost startOptions from none. */
export function keepStartOptionsWithRun(home: string, name: string, startOptions: StartOptions): void {
  replaceSynced(join(runDir(home, name), FILE), prettyJson({ format: 1, ...startOptions }));
}

/** After a crash, while the run's directory is still there. */
export function recoverStartOptions(_context: Context, { home, workspace: { name } }: RunPlace): void {
  const copy = readIfIntact(join(runDir(home, name), FILE), StartOptionsSchema);
  if (copy && !readIfIntact(join(sandboxDir(home, name), FILE), StartOptionsSchema)) saveStartOptions(home, name, copy);
}

/** Throws for a damaged one, which may have held strict mode. */
export function readStartOptions(home: string, name: string): StartOptions | undefined {
  const fix =
    'It held the settings of the last --start. Forget it with sandy --stop, then start with those that you want.';
  return (
    readIfIntact(join(runDir(home, name), FILE), StartOptionsSchema) ??
    readStored(join(sandboxDir(home, name), FILE), StartOptionsSchema, fix)
  );
}

/** Says whether there was one. */
export function dropStartOptions(home: string, name: string): boolean {
  const paths = [runDir(home, name), sandboxDir(home, name)].map((folder) => join(folder, FILE)).filter(hasEntry);
  paths.forEach(removeTree);
  return paths.length > 0;
}
