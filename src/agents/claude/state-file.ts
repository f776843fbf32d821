// `~/.claude.json` lies directly in the home, which does not last. A mount of that one file would refuse a rename over
// it, which is how editors and scripts save. So the stored file is mounted elsewhere, and kept equal to a plain one.
import { appendFileSync, existsSync, statSync, truncateSync, watch, writeFileSync } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { keepDamaged } from '../common/settings-file.ts';
import { parseSettings } from '../settings.ts';
import type { AgentPlace } from '../types.ts';
import { STORED_STATE } from './index.ts';

const NAME = '.claude.json';

export function keepStateFile(place: AgentPlace): string[] {
  const { home } = place;
  const path = `${home}/${NAME}`;
  const stored = readText(STORED_STATE);
  // A sandbox that an earlier release started has the stored file mounted in place.
  if (stored === undefined) return [];
  const warnings: string[] = [];
  if (!existsSync(path)) {
    if (!parseSettings(stored)) warnings.push(keepDamaged(path, stored, `${home}/.claude/claude.json`));
    replaceFile(path, warnings.length > 0 ? '' : stored);
  }
  // With no watch to be had, it is saved only when the sandbox stops.
  unless(['ENOSPC', 'EMFILE'], () =>
    watch(home, { persistent: false }, (_, name) => name === NAME && saveStateFile(place)),
  );
  return warnings;
}

export function saveStateFile({ home }: AgentPlace): void {
  unless(['ENOSPC', 'EDQUOT', 'EACCES', 'EISDIR'], () => {
    const [text, stored] = [readText(`${home}/${NAME}`), readText(STORED_STATE)];
    // A text that does not parse is still being written.
    if (stored !== undefined && text?.trim() && text !== stored && parseSettings(text))
      overwriteJson(STORED_STATE, text);
  });
}

/**
 * A mounted file cannot be replaced by a rename, and a kill or a full disk after a truncation would lose it. JSON may end
 * in spaces, so the file grows and shrinks by those alone, and is valid after each step.
 */
export function overwriteJson(path: string, text: string): void {
  const bytes = Buffer.from(text);
  const { size } = statSync(path);
  appendFileSync(path, ' '.repeat(Math.max(0, bytes.length - size)));
  writeFileSync(path, Buffer.concat([bytes, Buffer.alloc(Math.max(0, size - bytes.length), ' ')]), { flag: 'r+' });
  truncateSync(path, bytes.length);
}
