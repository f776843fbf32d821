import { join } from 'node:path';
import { identify } from '../../host/process-identity.ts';
import { bashImageName, isNotedBashImage } from '../../images/bash-images.ts';
import { imageLayers } from '../../images/layers.ts';
import { TMUX_SESSION } from '../../shared/layout.ts';
import { isWithin } from '../../shared/paths.ts';
import { poll } from '../../shared/waiting.ts';
import { cacheDir, IN_CACHE, lockDir, sandboxesDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import type { Garbage, InUse } from '../types.ts';
import type { Client } from './client.ts';
import { type ContainerFacts, inspectContainers, lines } from './inspect.ts';
import { BUILDER_LABEL, HOME_LABEL, homeLabel } from './run-arguments.ts';
import type { ContainerRuntime } from './runtime.ts';

/** In the order of removal. */
export async function findGarbage(client: Client, runtime: ContainerRuntime, needs: InUse): Promise<Garbage[]> {
  const { home } = client.context;
  const [containers, networks, images, dangling] = await Promise.all([
    sandyContainerIds(client).then(async (ids) =>
      deadContainers(client, await inspectContainers(client, ids), needs.live, 5000),
    ),
    orphanNetworks(client),
    oldImages(client, needs),
    // A build's finished steps are dangling images until it ends.
    lockHolder(join(cacheDir(home), IN_CACHE.buildLock))?.alive ? [] : danglingImages(client),
  ]);
  const succeeds = async (...args: string[]): Promise<boolean> => (await client.run(args, 120_000)).status === 0;
  return [
    ...containers.map(
      (container): Garbage => ({
        kind: 'container',
        name: container.name,
        // By id, and after another look at the lock: the workspace may have been launched since the plan was shown.
        remove: async () =>
          !lockHolder(lockDir(home, sandboxOf(container)))?.alive && succeeds(...runtime.forceRemove, container.id),
      }),
    ),
    ...networks.map((name): Garbage => ({ kind: 'network', name, remove: () => succeeds('network', 'rm', name) })),
    // Never by force, so the engine itself refuses an image that a container uses.
    ...[...images, ...dangling].map((name): Garbage => ({ kind: 'image', name, remove: () => succeeds('rmi', name) })),
  ];
}

/** The short ids of all containers that are named like a sandbox's, stopped ones included. */
export function sandyContainerIds(client: Client): Promise<string[]> {
  return lines(client, ['ps', '--all', '--quiet', '--filter', 'name=^/?sandy-']);
}

/** Of these containers, this SANDY_HOME's that nobody owns, a bash sandy's among them. */
export async function deadContainers(
  client: Client,
  all: ContainerFacts[],
  live: Set<string>,
  patienceMs: number,
): Promise<ContainerFacts[]> {
  const { home } = client.context;
  const unowned = all.filter((container) => isOurs(container, home) && !live.has(sandboxOf(container)));
  // A bash sandy's daemon comes back after a reboot with no supervisor, and its proxy must stay with it.
  const resurrected = new Set<string>();
  for (const container of unowned.filter(
    ({ running, labels }) => running && labels['sandy.daemon'] && !labels[HOME_LABEL],
  )) {
    const probe = [
      'exec',
      '--user',
      String(process.getuid?.()),
      container.id,
      'tmux',
      'has-session',
      '-t',
      TMUX_SESSION,
    ];
    const hasSession = await poll(
      { timeoutMs: patienceMs, everyMs: 1000 },
      async () => (await client.run(probe)).status === 0,
    );
    if (hasSession) resurrected.add(sandboxOf(container));
  }
  return unowned.filter((container) => !resurrected.has(sandboxOf(container)));
}

/** Networks are named for the pid of the sandy that made them. */
export async function orphanNetworks(client: Client): Promise<string[]> {
  const names = await lines(client, ['network', 'ls', '--format', '{{.Name}}']);
  const ownerless = names.filter((name) => {
    const owner = /^sandy_(?:net|sidecar|egress)_(.+)$/.exec(name)?.[1];
    return owner !== undefined && !identify(Number(owner));
  });
  if (ownerless.length === 0) return [];
  const attached = (await client.run(['ps', '--format', '{{.Networks}}'])).stdout.split(/[^\w.-]+/);
  return ownerless.filter((name) => !attached.includes(name));
}

export function danglingImages(client: Client): Promise<string[]> {
  return lines(client, ['images', '--quiet', '--filter', 'dangling=true', '--filter', 'label=sandy.managed=1']);
}

/**
 * The images that this SANDY_HOME built and no longer needs. It keeps those that a sandbox last ran, and the newest of
 * each shared layer.
 */
async function oldImages(client: Client, { images, sandboxes }: InUse): Promise<string[]> {
  const list = async (label: string): Promise<string[]> =>
    (await lines(client, ['images', '--format', '{{.Repository}}:{{.Tag}}', '--filter', `label=${label}`]))
      .map((tag) => tag.replace(/^localhost\//, ''))
      .filter((tag) => tag.startsWith('sandy-'));
  const nameOf = (tag: string): string => tag.split(':')[0] ?? '';
  const isProject = (tag: string): boolean => tag.startsWith('sandy-project-');
  // Engines list the newest first.
  const ours = await list(`${BUILDER_LABEL}=${homeLabel(client.context.home)}`);
  const newest = ours.filter((tag) => !isProject(tag) && ours.find((other) => nameOf(other) === nameOf(tag)) === tag);
  const kept = new Set([...newest, ...images.flatMap((image) => imageLayers(image).map(({ tag }) => tag))]);
  const projects = new Set(sandboxes.map((name) => `${bashImageName(name)}:latest`));
  const ofBash = (await list('sandy.managed=1')).filter(
    (tag) =>
      isProject(tag) && tag.endsWith(':latest') && !projects.has(tag) && isNotedBashImage(client.context.home, tag),
  );
  return [...ours.filter((tag) => !kept.has(tag) && !tag.endsWith(':latest')), ...ofBash];
}

/** A bash sandy's container has no label for its home, but it mounts folders from there. */
function isOurs({ labels, image, mountSources }: ContainerFacts, home: string): boolean {
  if (labels[HOME_LABEL]) return labels[HOME_LABEL] === homeLabel(home);
  return image.startsWith('sandy-') && mountSources.some((source) => isWithin(sandboxesDir(home), source));
}

/**
 * The id of a container's sandbox. The image tells whether it is the bash sandy's proxy, since a workspace can be
 * called "proxy" too.
 */
function sandboxOf({ name, image }: ContainerFacts): string {
  return name.replace(/^sandy-proxy(:|$)/.test(image) ? /^sandy-proxy-/ : /^sandy-/, '');
}
