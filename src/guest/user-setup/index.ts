// Puts the user's own set-up in place, over what the sandbox has kept from earlier runs.
import { existsSync, lstatSync, renameSync, symlinkSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { formatOf } from '../../agents/common/formats.ts';
import { updateSettings } from '../../agents/common/settings-file.ts';
import { mergeSettings } from '../../agents/setup/merge.ts';
import { makeFolder, namesIn, readText, removeTree, replaceFile } from '../../shared/files.ts';
import { isWithin } from '../../shared/paths.ts';
import { type CarriedSettings, type CarriedSetup, RECORD_PREFIX } from '../../shared/user-setup.ts';
import { syncFiles } from './files.ts';

/** `keeps` are the agent's paths that last between runs. The first is a directory. Returns warnings. */
export function placeSetup({ files, settings, links }: CarriedSetup, keeps: [string, ...string[]]): string[] {
  const isKept = (path: string): boolean => keeps.some((kept) => isWithin(kept, path));
  for (const [path, target] of Object.entries(links)) {
    makeFolder(dirname(path));
    if (!lstatSync(path, { throwIfNoEntry: false })) symlinkSync(target, path);
  }
  const [folder] = keeps;
  const warnings = syncFiles(files, folder, isKept);
  for (const carried of settings) adoptFormerCopy(carried, settings, folder);
  // A record whose file the host no longer has takes that file's settings out again.
  const lapsed = namesIn(folder).flatMap((name) => (name.startsWith(RECORD_PREFIX) ? [pathOfRecord(name, keeps)] : []));
  const gone = lapsed.filter((path) => !settings.some((it) => it.path === path && !it.isInitial));
  for (const carried of [...settings, ...gone.map((path) => ({ path, text: '' }))]) {
    const record = isKept(carried.path) ? recordOf(carried.path, folder) : undefined;
    warnings.push(...mergeFile(carried, record));
  }
  return warnings;
}

/** Under its right name, the old copy is merged like any other, and so loses the keys that it held. */
function adoptFormerCopy({ path, formerPath }: CarriedSettings, all: CarriedSettings[], folder: string): void {
  if (!formerPath || !existsSync(formerPath) || all.some((it) => it.path === formerPath)) return;
  const isBlank = Object.keys(formatOf(path).parse(readText(path) ?? '') ?? { damaged: true }).every(
    (key) => key === '$schema',
  );
  if (isBlank && [path, formerPath].every((it) => !existsSync(recordOf(it, folder)))) renameSync(formerPath, path);
}

/** `record` keeps the host's settings for the next launch to compare with. */
function mergeFile({ path, text, isInitial }: CarriedSettings, record: string | undefined): string[] {
  const format = formatOf(path);
  const host = format.parse(text) ?? {};
  if (isInitial) return updateSettings(path, format, (own) => (Object.keys(own).length > 0 ? own : host));
  const lastText = (record && readText(record)) ?? '';
  const warnings = updateSettings(path, format, (own) => mergeSettings(own, format.parse(lastText) ?? {}, host));
  if (record && !text) removeTree(record);
  else if (record && text !== lastText) replaceFile(record, text);
  return warnings;
}

function recordOf(path: string, folder: string): string {
  const name = isWithin(folder, path) ? path.slice(folder.length + 1) : basename(path);
  return `${folder}/${RECORD_PREFIX}${name.replaceAll('/', '%2F')}`;
}

function pathOfRecord(record: string, [folder, ...others]: [string, ...string[]]): string {
  const name = record.slice(RECORD_PREFIX.length).replaceAll('%2F', '/');
  return others.find((path) => basename(path) === name) ?? `${folder}/${name}`;
}
