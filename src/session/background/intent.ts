// How a background sandbox was asked for. It is kept until the operator or the agent ends it, so it outlives a reboot.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Setting } from '../../config/file.ts';
import { sandboxDir } from '../../host/home.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { parseObject, prettyJson } from '../../shared/json.ts';

export interface Intent {
  /** The settings that flags gave, and always the agents. */
  settings: Setting[];
  agentArgs: string[];
}

function intentPath(home: string, name: string): string {
  return join(sandboxDir(home, name), 'background.json');
}

export function saveIntent(home: string, name: string, intent: Intent): void {
  replaceFile(intentPath(home, name), prettyJson({ format: 1, ...intent }));
}

export function readIntent(home: string, name: string): Intent | undefined {
  const { format, settings, agentArgs } = parseObject(readText(intentPath(home, name))) ?? {};
  return format === 1 ? ({ settings, agentArgs } as Intent) : undefined;
}

export function dropIntent(home: string, name: string): void {
  rmSync(intentPath(home, name), { force: true });
}
