import { release } from 'node:os';
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { cacheDir } from '../../host/home.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseObject } from '../../shared/json.ts';
import type { EngineInfo, Flavour } from './flavour.ts';

/** What an engine last answered. A launch takes it on trust, and asks again if the sandbox fails to start. */
export interface Remembered {
  info: EngineInfo;
  images: string[];
}

const FORMAT = 1;

export function recall(flavour: Flavour, context: Context): Remembered | undefined {
  const stored = parseObject(readText(file(flavour, context)));
  return stored?.key === key(flavour, context) ? (stored.remembered as Remembered) : undefined;
}

export function remember(flavour: Flavour, context: Context, remembered: Remembered): void {
  replaceFile(file(flavour, context), JSON.stringify({ key: key(flavour, context), remembered }));
}

function file(flavour: Flavour, { home }: Context): string {
  return join(cacheDir(home), `${flavour.program}.json`);
}

function key(flavour: Flavour, context: Context): string {
  return sha256(JSON.stringify([FORMAT, release(), flavour.endpoint(context)]));
}
