// `~/.claude.json` lies directly in the home, which does not last. A mount of that one file would refuse a rename over
// it, which is how editors and scripts save. So the stored file is mounted elsewhere, and kept equal to a plain one.
import { existsSync, watch, writeFileSync } from 'node:fs';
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
      writeFileSync(STORED_STATE, text);
  });
}
