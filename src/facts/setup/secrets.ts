// What becomes of the secrets in a file of the user's set-up.
import { basename } from 'node:path';
import { WITHHELD, withoutKeyLines, withoutKeys } from '../../agents/setup/secrets.ts';
import { holdsCredential } from '../../shared/credentials.ts';
import type { Inventory } from './inventory.ts';

const SAMPLE = /[./](examples?|samples?|templates?|tests?|fixtures|docs)([./]|$)/;
const FRONT_MATTER = /^---\r?\n.*?\n---/s;

export function isEnvFile(path: string): boolean {
  return basename(path).startsWith('.env');
}

/** The text as it may go in. */
export function withheldFrom({ config, knownKeys }: Inventory, path: string, text: string): string {
  const isLive = isEnvFile(path) && !SAMPLE.test(basename(path));
  return config.SANDY_BROKER ? withoutKeys(isLive ? withoutKeyLines(text) : text, knownKeys) : text;
}

export function nameSecretIn(inventory: Inventory, source: string, text: string): void {
  const holds = (part: string): boolean =>
    holdsCredential(part.replaceAll(WITHHELD, '$'), isEnvFile(source) ? 'settings' : 'program');
  if (text.includes('\0') || !holds(text)) return;
  const shown = inventory.shown(source);
  // Prose is full of samples, so there a secret is only a guess.
  const isGuess = source.endsWith('.md') ? !holds(FRONT_MATTER.exec(text)?.[0] ?? '') : SAMPLE.test(shown);
  if (isGuess) inventory.note(`${shown} goes in, and may hold a secret.`);
  else inventory.nameSecret(`a secret in ${shown}`);
}
