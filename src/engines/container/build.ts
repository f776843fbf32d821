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
import { type RunningStep, runSteps, type Step } from '../steps.ts';
import type { PrepareOptions } from '../types.ts';
import type { Client } from './client.ts';
import { imageId } from './inspect.ts';
import { BUILDER_LABEL, homeLabel } from './run-arguments.ts';

/** Enough for the toolchains' images on a slow line. A pull that is cut off starts again from nothing. */
const PULL_MS = 3_600_000;

/** A layer could not be built. */
export class BuildError extends SandyError {}

/**
 * Builds the layers that the engine lacks, each as soon as its parents are there. Launches that race share one build.
 * False if the image was there already.
 */
export async function buildImages(
  client: Client,
  image: ImagePlan,
  layers: Layer[],
  options: PrepareOptions,
): Promise<boolean> {
  const { home, log } = client.context;
  const rebuild = options.effort === 'rebuild';
  const lacks = async (name: string): Promise<boolean> => rebuild || (await imageId(client, name)) === undefined;
  if (!(await lacks((layers.at(-1) as Layer).tag))) return false;
  const waiting = (): void => log.info('Waiting for another sandy to finish building…');
  await withLock(join(cacheDir(home), IN_CACHE.buildLock), { waiting, signal: options.signal }, async () => {
    const missing = await filter(layers, ({ tag }) => lacks(tag));
    const sources = await filter(
      missing.flatMap(({ args }) => args.SOURCE ?? []),
      lacks,
    );
    const contexts = join(cacheDir(home), IN_CACHE.buildContext);
    // By the image that each step provides, so that a layer can wait for those that its arguments name.
    const steps = new Map<string, Step>();
    const pulling: Step = {
      title: "Pulling the toolchains' images",
      run: ({ signal }) => pull(client, sources, signal),
    };
    for (const source of sources) steps.set(source, pulling);
    for (const [index, layer] of missing.entries()) {
      const folder = join(contexts, String(index));
      steps.set(layer.tag, {
        title: `Building ${layer.title} (${layer.tag})`,
        after: Object.values(layer.args).flatMap((name) => steps.get(name) ?? []),
        run: (step) => build(client, image, layer, { folder, rebuild }, step),
      });
    }
    await runSteps(log, [...new Set(steps.values())], options.signal).finally(() => removeTree(contexts));
  });
  return true;
}

async function filter<T>(items: T[], test: (item: T) => Promise<boolean>): Promise<T[]> {
  const passed = await Promise.all(items.map(test));
  return items.filter((_, index) => passed[index]);
}

/** A failure is passed over: an older copy may be here, and if not, the build that needs the image says why. */
async function pull(client: Client, names: string[], signal: AbortSignal): Promise<void> {
  await Promise.all(names.map((name) => client.run(['pull', '--quiet', name], PULL_MS, signal)));
  signal.throwIfAborted();
}

async function build(
  client: Client,
  image: ImagePlan,
  layer: Layer,
  { folder, rebuild }: { folder: string; rebuild: boolean },
  { output, signal }: RunningStep,
): Promise<void> {
  const { home } = client.context;
  const npm = npmSettings(client.context);
  const runsNpm = layer.files.Dockerfile?.includes('ARG REGISTRY');
  const args = Object.entries({ ...layer.args, ...(runsNpm && npmArguments(client.context.env, npm, image.network)) });
  writeBuildContext(folder, { ...layer.files, ...(await layer.fetch?.(client.context, signal)) }, image.caCerts, npm);
  const { PARENT: parent } = layer.args;
  if (rebuild && parent && !/^(sandy-|localhost\/)/.test(parent)) await pull(client, [parent], signal);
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
      ...(rebuild ? ['--no-cache'] : []),
      ...(image.network ? ['--network', image.network] : []),
      ...args.flatMap(([name, value]) => ['--build-arg', `${name}=${value}`]),
      folder,
    ],
    ['ignore', 'pipe', 'pipe'],
  );
  const { status, stdout, stderr } = await followChild(child, { log: { output }, signal });
  signal.throwIfAborted();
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
