// Skills and the note about the sandbox. sandy marks what it writes, and touches nothing else.
import { rmdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Skill } from '../../link/guest-plan.ts';
import { unless } from '../../shared/errors.ts';
import { namesIn, readText, removeTree, replaceFile } from '../../shared/files.ts';

export const MARK = 'sandy writes this at each launch. Delete this line to make it yours.';
/** The bash sandy's files carry no mark, and call helpers that are no longer there. */
const OLD_HELPERS = '/usr/local/bin/sandy-';
const NOTE_BLOCK = /<!-- sandy:begin -->\n.*?<!-- sandy:end -->\n?/s;

/** Writes `folder/NAME/SKILL.md` for each skill, and removes those of earlier launches. */
export function writeSkills(folder: string, skills: Skill[]): void {
  const files = skills.map(({ name, description, body }): [string, string] => [
    `${name}/SKILL.md`,
    `---\nname: ${name}\ndescription: ${JSON.stringify(description)}\n---\n\n${body.trimEnd()}\n\n<!-- ${MARK} -->\n`,
  ]);
  syncMarkedFiles(folder, new Map(files), (entry) => `${entry}/SKILL.md`);
}

/** Makes the marked files in a folder the wanted ones. `fileOf` gives the file that an entry stands for. */
export function syncMarkedFiles(folder: string, wanted: Map<string, string>, fileOf: (entry: string) => string): void {
  const present = namesIn(folder).map(fileOf);
  for (const name of new Set([...present, ...wanted.keys()])) {
    const path = `${folder}/${name}`;
    const [text, next] = [readText(path), wanted.get(name)];
    // A power cut can leave a new file empty.
    const isOurs = (next !== undefined && !text) || text?.includes(MARK) || text?.includes(OLD_HELPERS);
    if (text === next || !isOurs) continue;
    if (next !== undefined) replaceFile(path, next);
    else {
      removeTree(path);
      if (name.includes('/')) unless(['ENOTEMPTY', 'ENOTDIR', 'EBUSY'], () => rmdirSync(dirname(path)));
    }
  }
}

/** Keeps the note as one block of a file that the user and the agent also write. */
export function writeNoteBlock(path: string, note: string): void {
  const text = readText(path) ?? '';
  const block = `<!-- sandy:begin -->\n${note.trimEnd()}\n<!-- sandy:end -->\n`;
  const next = NOTE_BLOCK.test(text) ? text.replace(NOTE_BLOCK, () => block) : `${block}${text && `\n${text}`}`;
  if (next !== text) replaceFile(path, next);
}

/** Whether the file holds anything besides the note. */
export function hasOwnText(path: string): boolean {
  return Boolean(readText(path)?.replace(NOTE_BLOCK, '').trim());
}
