import { chmodSync, existsSync, lstatSync, readFileSync, renameSync, rmdirSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { errorCode, errorMessage, unless } from '../../shared/errors.ts';
import { makeFolder, readText, removeTree, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { parseObject, prettyJson } from '../../shared/json.ts';
import { utcSeconds } from '../../shared/text.ts';
import { type CarriedFile, FILES_RECORD } from '../../shared/user-setup.ts';

const [BEGIN, END] = ['<!-- host:begin -->\n', '<!-- host:end -->\n'];
const BLOCK = new RegExp(`${BEGIN}(.*)${END}`, 's');
/** In the record, this before a hash marks a block. */
const OF_BLOCK = 'block:';
const MAX_NAMED = 3;

/**
 * Makes the host's files the same inside, and removes those that the host no longer has. What was made or changed
 * inside is never lost: it stays, or is moved aside when the host has a file of that name. Returns warnings.
 */
export function syncFiles(files: CarriedFile[], folder: string, isKept: (path: string) => boolean): string[] {
  const recordPath = `${folder}/${FILES_RECORD}`;
  const recordText = readText(recordPath);
  const last = parseObject(recordText) ?? {};
  const record: Record<string, string> = {};
  const aside = `${folder}/set-aside/${utcSeconds(new Date())}`;
  const moved: string[] = [];
  const warnings: string[] = [];
  const attempt = (path: string, action: () => void): void => {
    try {
      action();
    } catch (error) {
      // A mount shows the host's own file there already.
      if (!['EROFS', 'EBUSY'].includes(errorCode(error) ?? ''))
        warnings.push(`${path} could not be written: ${errorMessage(error)}`);
    }
  };
  const wanted = new Set(files.map(({ path }) => path));
  for (const [name, hash] of Object.entries(last)) {
    const path = `${folder}/${name}`;
    if (!wanted.has(path)) attempt(path, () => removeIfUnchanged(path, String(hash), folder));
  }
  for (const file of files) {
    const { path, isBlock = false } = file;
    const name = relative(folder, path);
    const content = contentOf(file);
    attempt(path, () => {
      if (!isKept(path) && existsSync(path)) return;
      const present = read(path, isBlock);
      if (!present?.equals(content)) {
        if (present?.length && hashOf(present, isBlock) !== last[name]) {
          replaceFile(`${aside}/${name}`, present);
          moved.push(name);
        }
        write(path, content, isBlock, `${aside}/${name}`);
      }
      chmodSync(path, file.isExecutable ? 0o755 : 0o644);
      if (isKept(path)) record[name] = hashOf(content, isBlock);
    });
  }
  if (prettyJson(record) !== (recordText ?? prettyJson({}))) replaceFile(recordPath, prettyJson(record));
  if (moved.length > 0) {
    const names = `${moved.slice(0, MAX_NAMED).join(', ')}${moved.length > MAX_NAMED ? ' and more' : ''}`;
    warnings.push(`The sandbox had its own version of ${names}. It gets the host's, and its own is kept in ${aside}.`);
  }
  return warnings.slice(-MAX_NAMED);
}

function contentOf({ base64, isBlock }: CarriedFile): Buffer {
  const bytes = Buffer.from(base64, 'base64');
  return isBlock
    ? Buffer.from(
        bytes
          .toString()
          .replace(/^\uFEFF/, '')
          .replace(/\n?$/, '\n'),
      )
    : bytes;
}

function hashOf(content: Buffer, isBlock: boolean): string {
  return (isBlock ? OF_BLOCK : '') + sha256(content.toString('base64'));
}

function read(path: string, isBlock: boolean): Buffer | undefined {
  if (!isBlock) return lstatSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path) : undefined;
  const block = BLOCK.exec(readText(path) ?? '')?.[1];
  return block === undefined ? undefined : Buffer.from(block);
}

function write(path: string, content: Buffer, isBlock: boolean, aside: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    makeFolder(dirname(aside));
    renameSync(path, aside);
  }
  replaceFile(path, isBlock ? withBlock(readText(path) ?? '', `${BEGIN}${content}${END}`) : content);
}

function withBlock(text: string, block: string): string {
  return BLOCK.test(text) ? text.replace(BLOCK, () => block) : `${block}${text}`;
}

function removeIfUnchanged(path: string, hash: string, folder: string): void {
  const isBlock = hash.startsWith(OF_BLOCK);
  const present = read(path, isBlock);
  if (!present || hashOf(present, isBlock) !== hash) return;
  const rest = isBlock ? readText(path)?.replace(BLOCK, '') : '';
  if (rest?.trim()) replaceFile(path, rest);
  else removeTree(path);
  for (let parent = dirname(path); parent.startsWith(`${folder}/`); parent = dirname(parent))
    unless(['ENOTEMPTY', 'EBUSY'], () => rmdirSync(parent));
}
