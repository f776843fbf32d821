import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hostNpmEnvironment } from '../../config/npm-settings.ts';
import { engineNamed } from '../../engines/index.ts';
import type { Context } from '../../host/context.ts';
import { formatEntry, Log } from '../../host/log.ts';
import { SKILL_PACKS } from '../../images/skill-packs.ts';
import { latestPackVersion } from '../../images/skill-source.ts';
import type { ImagePlan } from '../../images/types.ts';
import { recordVersions, unpinned, withVersions } from '../../images/versions.ts';
import { errorMessage } from '../../shared/errors.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { run } from '../../shared/run.ts';
import { cacheDir, IN_CACHE } from '../../store/layout.ts';
import type { LatestVersionRecord } from '../../store/schemas/unchecked.ts';
import type { UpdateJob } from '../../supervisor/services/updates.ts';
import { DAY_MS } from '../../supervisor/services/updates.ts';
import { UnreadLog } from '../../supervisor/unread-log.ts';

/** For the detached process that a launch leaves behind once a day. A failure waits for the operator's next command. */
export async function updateInBackground(context: Context, job: UpdateJob): Promise<void> {
  await updateImage(context, job, DAY_MS).catch((error) => {
    const log = new Log((entry) => new UnreadLog(context.home, job.id).append(formatEntry(entry)));
    log.warn(
      `An update did not build, so the working version stays: ${errorMessage(error)}\nsandy --rebuild shows why.`,
    );
  });
}

/** Builds the image with the newest versions, and only then records them for the next launch. True if any is new. */
export async function updateImage(
  context: Context,
  { sandboxDir, engine, image }: UpdateJob,
  maxAgeMs: number,
): Promise<boolean> {
  const newer: Record<string, string> = {};
  for (const [name, version] of Object.entries(unpinned(image))) {
    const latest = await lookUp(context, image, name, maxAgeMs);
    if (latest && latest !== version) newer[name] = latest;
  }
  if (Object.keys(newer).length === 0) return false;
  await engineNamed(context, engine).prepare(withVersions(image, newer), { effort: 'check' });
  // The sandbox may have been removed meanwhile.
  for (const folder of [sandboxDir, context.home].filter((path) => existsSync(path)))
    recordVersions(folder, { versions: newer });
  return true;
}

/** The result is cached for all sandboxes, also when the look-up fails. */
async function lookUp(context: Context, image: ImagePlan, name: string, maxAgeMs: number): Promise<string | undefined> {
  const path = join(cacheDir(context.home), IN_CACHE.latestVersion(name));
  const cached = parseObject(readText(path));
  if (Math.abs(Date.now() - Number(cached?.at)) < maxAgeMs) return cached?.version as string | undefined;
  const pack = SKILL_PACKS.find((candidate) => candidate.name === name);
  const version = await (pack ? latestPackVersion(context, image, pack) : latestOnNpm(context, image, name));
  replaceFile(path, JSON.stringify({ at: Date.now(), version } satisfies LatestVersionRecord));
  return version;
}

async function latestOnNpm(
  context: Context,
  { agents, caCerts }: ImagePlan,
  name: string,
): Promise<string | undefined> {
  const flags = [
    '--prefer-online',
    '--fetch-retries=0',
    '--logs-max=0',
    '--no-update-notifier',
    '--cache',
    join(cacheDir(context.home), IN_CACHE.npm),
  ];
  const { status, stdout } = await run(
    ['npm', 'view', `${agents.find((agent) => agent.name === name)?.package}@latest`, 'version', ...flags],
    {
      env: hostNpmEnvironment(context, caCerts),
      cwd: '/',
    },
  );
  return status === 0 ? /^\d+\.\d+\.\d+[\w.+-]*$/.exec(stdout.trim())?.[0] : undefined;
}
