import { join } from 'node:path';
import { type NpmSettings, npmSettings } from '../../config/npm-settings.ts';
import { writeBuildContext } from '../../images/build-context.ts';
import type { Layer } from '../../images/layers.ts';
import type { ImagePlan } from '../../images/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { removeTree } from '../../shared/files.ts';
import { within } from '../../shared/waiting.ts';
import { cacheDir, IN_CACHE } from '../../store/layout.ts';
import { withLock } from '../../store/lock.ts';
import { followChild } from '../child-process.ts';
import type { PrepareOptions } from '../types.ts';
import type { Client } from './client.ts';
import { imageId } from './inspect.ts';
import { BUILDER_LABEL, homeLabel } from './run-arguments.ts';

/** A layer could not be built. */
export class BuildError extends SandyError {}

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
  await withLock(join(cacheDir(home), IN_CACHE.buildLock), { waiting, signal: options.signal }, async () => {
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
  const folder = join(cacheDir(home), IN_CACHE.buildContext);
  const npm = npmSettings(client.context);
  const runsNpm = layer.files.Dockerfile?.includes('ARG REGISTRY');
  const args = Object.entries({ ...layer.args, ...(runsNpm && npmArguments(client.context.env, npm, image.network)) });
  log.info(`Building ${layer.title} (${layer.tag})…`);
  writeBuildContext(folder, { ...layer.files, ...(await layer.fetch?.(client.context, signal)) }, image.caCerts, npm);
  const upstream = [layer.args.PARENT, layer.args.SOURCE].filter((name) => name && !/^(sandy-|localhost\/)/.test(name));
  // If a pull fails, the copy that is here will do.
  if (effort === 'rebuild')
    for (const name of upstream) await client.run(['pull', '--quiet', String(name)], 600_000, signal);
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
  const { status, stdout, stderr } = await followChild(child, { log, signal });
  removeTree(folder);
  signal?.throwIfAborted();
  if (status === 0) return;
  if (/no space left on device|ENOSPC|enough free space/i.test(stdout + stderr)) {
    throw new BuildError(
      'build_failed',
      `Building ${layer.title} failed: the engine's disk is full.`,
      'Free some space, for instance with sandy --gc.',
    );
  }
  if (layer.args.BASE_IMAGE) {
    throw new BuildError(
      'build_failed',
      `Building ${layer.title} failed; the cause is above.`,
      'Mend the step of .sandy/Dockerfile that failed. If it was a download, see SANDY_CA_CERTS and SANDY_BUILD_NETWORK.',
    );
  }
  const fix =
    'Check the network and SANDY_BASE_IMAGE, then run sandy again. On a company network, set SANDY_CA_CERTS or SANDY_BUILD_NETWORK=host.';
  const withheld = runsNpm ? withheldLogins(client.context.env, npm) : [];
  throw new BuildError(
    'build_failed',
    `Building ${layer.title} failed; the cause is above.`,
    withheld.length > 0
      ? `A build gets no token or password, and you have one for ${withheld.join(' and ')}.\n${fix}`
      : fix,
  );
}

/** Engines know the proxy arguments without an `ARG`, and keep them out of the image. */
function npmArguments(env: NodeJS.ProcessEnv, npm: NpmSettings, network: string | undefined): Record<string, string> {
  const proxy = proxyOf(env, npm);
  const except = npm.proxy?.except ?? (env.no_proxy || env.NO_PROXY);
  // One that wants a password is left to the engine's own settings, since an argument shows in the process list.
  const isUsable = proxy && !proxy.username && !proxy.password && (network === 'host' || !isOnLoopback(proxy));
  return {
    ...(npm.registry && { REGISTRY: npm.registry }),
    ...(isUsable && { http_proxy: proxy.href, https_proxy: proxy.href, ...(except && { no_proxy: except }) }),
  };
}

function withheldLogins(env: NodeJS.ProcessEnv, npm: NpmSettings): string[] {
  const proxy = proxyOf(env, npm);
  return [...npm.needLogin, ...(proxy?.username || proxy?.password ? [`the proxy ${proxy.host}`] : [])];
}

function proxyOf(env: NodeJS.ProcessEnv, npm: NpmSettings): URL | undefined {
  const text = npm.proxy?.url || env.https_proxy || env.HTTPS_PROXY || '';
  return /^\w+:\/\//.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** A build has a loopback of its own, unless it uses the host's network. */
function isOnLoopback({ hostname }: URL): boolean {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
}

const QUIET_MS = 3000;

/**
 * Runs an empty container with no time limit, so that the engine's one-off work on an image is not counted against
 * the sandbox's start. If this fails, so will that start, which then says why.
 */
export async function runOnce(client: Client, image: string, flags: string[], signal?: AbortSignal): Promise<void> {
  const child = client.spawn(
    ['run', '--rm', '--pull', 'never', '--network', 'none', ...flags, '--entrypoint', 'true', image],
    'ignore',
  );
  const ended = followChild(child, { log: client.context.log, signal });
  if (!(await within(QUIET_MS, ended))) {
    client.context.log.info(`${client.program} is copying the image for your user id, once. This can take minutes…`);
  }
  await ended;

  signal?.throwIfAborted();
}
