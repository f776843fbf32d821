import { join } from 'node:path';
import { cacheDir } from '../../host/home.ts';
import { withLock } from '../../host/lock.ts';
import { writeBuildContext } from '../../images/build-context.ts';
import type { Layer } from '../../images/layers.ts';
import type { ImagePlan } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { removeTree } from '../../shared/files.ts';
import { finished } from '../../shared/run.ts';
import type { PrepareOptions } from '../types.ts';
import type { Client } from './client.ts';
import { imageId } from './inspect.ts';
import { BUILDER_LABEL, homeLabel } from './run-arguments.ts';

/** Builds the layers that the engine lacks. Launches that race wait for one build. */
export async function buildImages(
  client: Client,
  image: ImagePlan,
  layers: Layer[],
  options: PrepareOptions,
): Promise<void> {
  const { home, log } = client.context;
  const rebuild = options.effort === 'rebuild';
  const exists = async ({ tag }: Layer): Promise<boolean> => (await imageId(client, tag)) !== undefined;
  if (!rebuild && (await exists(layers.at(-1) as Layer))) return;
  const waiting = (): void => log.info('Waiting for another sandy to finish building…');
  await withLock(join(cacheDir(home), 'build.lock'), { waiting, signal: options.signal }, async () => {
    for (const layer of layers) if (rebuild || !(await exists(layer))) await build(client, image, layer, options);
  });
}

async function build(
  client: Client,
  image: ImagePlan,
  layer: Layer,
  { effort, signal }: PrepareOptions,
): Promise<void> {
  const { home, log } = client.context;
  const folder = join(cacheDir(home), 'build');
  const takesRegistry = image.registry && layer.files.Dockerfile?.includes('ARG REGISTRY');
  const args = Object.entries({ ...layer.args, ...(takesRegistry && { REGISTRY: image.registry }) });
  log.info(`Building ${layer.title} (${layer.tag})…`);
  writeBuildContext(folder, { ...layer.files, ...(await layer.fetch?.(client.context)) }, image.caCerts);
  const upstream = [layer.args.PARENT, layer.args.SOURCE].filter((name) => name && !/^(sandy-|localhost\/)/.test(name));
  // If a pull fails, the copy that is here will do.
  if (effort === 'rebuild') for (const name of upstream) await client.run(['pull', '--quiet', String(name)], 600_000);
  const child = client.spawn(
    [
      ...[
        'build',
        '--force-rm',
        '--label',
        'sandy.managed=1',
        '--label',
        `${BUILDER_LABEL}=${homeLabel(home)}`,
        '--tag',
        layer.tag,
      ],
      ...(effort === 'rebuild' ? ['--no-cache'] : []),
      ...(image.network ? ['--network', image.network] : []),
      ...args.flatMap(([name, value]) => ['--build-arg', `${name}=${value}`]),
      folder,
    ],
    ['ignore', 'pipe', 'pipe'],
  );
  for (const output of [child.stdout, child.stderr]) output?.on('data', (text) => process.stderr.write(text));
  const cancel = (): boolean => child.kill();
  signal?.addEventListener('abort', cancel);
  const { status, stdout, stderr } = await finished(child, 8000);
  signal?.removeEventListener('abort', cancel);
  removeTree(folder);
  signal?.throwIfAborted();
  if (status === 0) return;
  if (/no space left on device|ENOSPC|enough free space/i.test(stdout + stderr)) {
    throw new SandyError(
      `Building ${layer.title} failed: the engine's disk is full.`,
      'Free some space, for instance with sandy --gc.',
    );
  }
  throw new SandyError(
    `Building ${layer.title} failed; the cause is above.`,
    'Check the network and SANDY_BASE_IMAGE, then run sandy again. On a company network, set SANDY_CA_CERTS or SANDY_BUILD_NETWORK=host.',
  );
}
