// Gets an image to where the nodes can pull it. Docker or Podman on this machine builds and pushes it.
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { finalTag } from '../../images/layers.ts';
import type { ImagePlan } from '../../images/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { cacheDir, IN_CACHE } from '../../store/layout.ts';
import { withLock } from '../../store/lock.ts';
import { followChild } from '../child-process.ts';
import { Client } from '../container/client.ts';
import { imageId } from '../container/inspect.ts';
import { localEngines } from '../index.ts';
import { cachedProbe, cacheProbe } from '../probing.ts';
import type { Engine, PrepareOptions } from '../types.ts';

const CACHE_NAME = 'kubernetes';
const MAX_REMEMBERED = 50;

/** What a pod would run, if that is known with no build or push. */
export function knownImage(context: Context, image: ImagePlan): string | undefined {
  return image.prebuilt ?? pushed(context, image)[finalTag(image)];
}

export function requireImageSource({ prebuilt, repository }: ImagePlan): void {
  if (prebuilt || repository) return;
  throw new SandyError(
    'invalid_setting',
    'A cluster needs an image that its nodes can pull.',
    'Set SANDY_KUBERNETES_REPOSITORY to a repository that you can push to, or SANDY_KUBERNETES_IMAGE to an image that sandy --build-only has pushed.',
  );
}

/** The name of an image that sandy has pushed tells which agents or project it was built for. */
export function warnOfOtherImage({ log }: Context, image: ImagePlan): void {
  const builtFor = /:(sandy-[\w.-]+)-[0-9a-f]{16}$/.exec(image.prebuilt ?? '')?.[1];
  if (builtFor && builtFor !== stemOf(image) && (builtFor !== 'sandy-full' || stemOf(image) !== image.agents[0]?.image))
    log.warn(
      `SANDY_KUBERNETES_IMAGE was built as ${builtFor}, and these agents and this project would get ${stemOf(image)}. It may lack what they need.`,
    );
}

export async function provideImage(context: Context, image: ImagePlan, options: PrepareOptions): Promise<string> {
  requireImageSource(image);
  const ready = (): string | undefined => (options.effort === 'trust' ? knownImage(context, image) : image.prebuilt);
  const waiting = (): void => context.log.info('Waiting for another sandy to finish pushing…');
  const lock = join(cacheDir(context.home), IN_CACHE.pushLock);
  return (
    ready() ?? withLock(lock, { waiting, signal: options.signal }, async () => ready() ?? push(context, image, options))
  );
}

export async function builderFor(context: Context): Promise<Engine> {
  for (const engine of localEngines(context)) if (engine.capabilities.images && !(await engine.probe())) return engine;
  throw new SandyError(
    'engine_unavailable',
    "The cluster's image has to be built, and neither Docker nor Podman answers on this machine.",
    'Start one. Or run sandy --build-only on a machine that has one, and set SANDY_KUBERNETES_IMAGE to the name that it prints.',
  );
}

async function push(context: Context, image: ImagePlan, { effort, signal }: PrepareOptions): Promise<string> {
  const { log } = context;
  const builder = await builderFor(context);
  await builder.prepare(image, { effort: effort === 'rebuild' ? effort : 'check', signal });
  const client = new Client(builder.name, context);
  const tag = finalTag(image);
  // A node keeps what it has pulled under a name, so a rebuilt image needs a new one.
  const name = `${image.repository}:${stemOf(image)}-${(await imageId(client, tag))?.slice(0, 16)}`;
  log.info(`Pushing ${name}…`);
  await client.run(['tag', tag, name]);
  const { status } = await followChild(client.spawn(['push', name], ['ignore', 'pipe', 'pipe']), { log, signal });
  await client.run(['rmi', '--no-prune', name]);
  signal?.throwIfAborted();
  if (status !== 0)
    throw new SandyError(
      'build_failed',
      `Pushing ${name} failed; the cause is above.`,
      `Check SANDY_KUBERNETES_REPOSITORY, and sign in with: ${builder.name} login ${image.repository?.split('/')[0]}`,
    );
  const others = Object.entries(pushed(context, image)).slice(-MAX_REMEMBERED);
  cacheProbe(context, CACHE_NAME, image.repository, { ...Object.fromEntries(others), [tag]: name });
  log.info(`A machine with no engine can use it as: SANDY_KUBERNETES_IMAGE=${name}`);
  return name;
}

/** By the local tag, its name in the repository. */
function pushed(context: Context, { repository }: ImagePlan): Record<string, string> {
  return cachedProbe(context, CACHE_NAME, repository) ?? {};
}

function stemOf(image: ImagePlan): string {
  return finalTag(image).replace(/:.*/, '').slice(0, 100);
}
