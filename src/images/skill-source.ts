import { httpsRequest } from '../gateway/http-client.ts';
import type { Context } from '../host/context.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { asObject } from '../shared/json.ts';
import type { Files } from './layers.ts';
import type { SkillPack } from './skill-packs.ts';
import type { ImagePlan } from './types.ts';

const DOWNLOAD_MS = 300_000;

type Transport = Pick<ImagePlan, 'caCerts'>;

export async function downloadPack(
  { env }: Context,
  { caCerts }: Transport,
  repo: string,
  version: string,
  signal?: AbortSignal,
): Promise<Files> {
  const url = `${repo}/archive/${version}.tar.gz`;
  const timeUp = AbortSignal.timeout(DOWNLOAD_MS);
  try {
    const { status, body } = await httpsRequest(url, {
      env,
      caFile: caCerts,
      signal: AbortSignal.any([timeUp, ...(signal ? [signal] : [])]),
      maxBytes: 512 << 20,
    });
    if (status !== 200) throw new Error(`it answered ${status}`);
    return { 'source.tar.gz': body };
  } catch (error) {
    signal?.throwIfAborted();
    throw new SandyError(
      'build_failed',
      `${url} could not be fetched: ${timeUp.aborted ? `it took over ${DOWNLOAD_MS / 1000} s` : errorMessage(error)}`,
      'Try again when online, or unset SANDY_SKILL_PACKS.',
    );
  }
}

/** The newest release with the pack's prefix, else the newest commit. `undefined` when GitHub gives neither. */
export async function latestPackVersion(
  { env }: Context,
  { caCerts }: Transport,
  { repo, tagPrefix }: SkillPack,
): Promise<string | undefined> {
  const list = async (what: string): Promise<unknown[]> => {
    const url = `https://api.github.com/repos${new URL(repo).pathname}/${what}`;
    const listed = await httpsRequest(url, {
      env,
      caFile: caCerts,
      signal: AbortSignal.timeout(5000),
      maxBytes: 8 << 20,
    })
      .then(({ body }) => JSON.parse(String(body)))
      .catch(() => []);
    return Array.isArray(listed) ? listed : [];
  };
  const releases = tagPrefix ? (await list('releases')).map(asObject) : [];
  const tag = releases.find(
    ({ draft, prerelease, tag_name }) => !draft && !prerelease && String(tag_name).startsWith(tagPrefix ?? ''),
  )?.tag_name;
  if (/^\w[\w.-]*$/.test(String(tag ?? ''))) return String(tag);
  return /^([0-9a-f]{12})[0-9a-f]*$/.exec(String(asObject((await list('commits?per_page=1'))[0]).sha))?.[1];
}
