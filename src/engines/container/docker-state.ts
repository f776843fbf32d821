// What `--print-state` and `--prune-orphans` ask of Docker. Both come from the bash sandy, which had no other engine.
import type { Context } from '../../host/context.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import { TMUX_SESSION } from '../../shared/layout.ts';
import { Client } from './client.ts';
import { docker } from './docker.ts';
import { danglingImages, deadContainers, orphanNetworks, sandyContainerIds } from './garbage.ts';
import { ContainerEngine } from './index.ts';
import {
  bare,
  type ContainerFacts,
  findImage,
  type ImageFacts,
  inspectContainers,
  inspectImages,
  lines,
} from './inspect.ts';

export interface StateQuery {
  full: boolean;
  /** The names of the images to report. */
  images: string[];
  live(): Set<string>;
  /** From a sandbox's supervisor, if it has one of ours. */
  clients(sandbox: string): Promise<number | undefined>;
}

const PS_FIELDS = { id: '.ID', name: '.Names', image: '.Image', started_at: '.CreatedAt' };
const PS_LABELS = ['session', 'daemon', 'updated_at'];
const ANSWER_MS = 10_000;
const PROXY_IMAGE = 'sandy-proxy';

/** What only the full document has. */
interface Details {
  /** The newest image of that name, if there is one. */
  newest(name: string): ImageFacts | undefined;
  /** Whether the name that a container was started from now means another image. `null` if it means none. */
  isStale(container: string): boolean | null;
  danglingImages: number;
  deadContainers: number;
}

/**
 * It makes at most eight calls, however many images, containers and networks there are. Only a background container
 * with no supervisor to ask adds calls of its own, to its tmux.
 */
export async function dockerState(context: Context, query: StateQuery) {
  const client = new Client(docker.program, context);
  const columns = [...Object.entries(PS_FIELDS), ...PS_LABELS.map((name) => [name, `(.Label "sandy.${name}")`])];
  const format = `{${columns.map(([name, value]) => `"${name}":{{json ${value}}}`).join(',')} }`;
  const [listing, networks] = await Promise.all([
    client.run(['ps', '--format', format], ANSWER_MS),
    orphanNetworks(client),
  ]);
  const reachable = listing.status === 0;
  const rows = listing.stdout
    .split('\n')
    .map((line) => parseObject(line) ?? {})
    .filter(({ name, image, session }) => [name, image, session].some((text) => /^sandy[-_]/.test(String(text))));
  const running = rows.map(({ id }) => String(id));
  const [containers, details] = await Promise.all([
    Promise.all(rows.map((row) => describeContainer(client, row, query))),
    reachable && query.full ? askDetails(client, running, query) : undefined,
  ]);
  if (details) for (const container of containers) container.image_stale = details.isStale(String(container.id));
  return {
    installed_images: query.images.flatMap((name) => {
      const image = details?.newest(name);
      return image ? [{ name, id: image.id, created: image.created }] : [];
    }),
    docker_reachable: reachable,
    running_containers: reachable ? containers : null,
    orphan_networks: reachable ? networks.length : null,
    dangling_images: details?.danglingImages ?? null,
    orphaned_containers: details?.deadContainers ?? null,
    proxy_image_created: details?.newest(PROXY_IMAGE)?.created ?? null,
  };
}

async function askDetails(client: Client, running: string[], query: StateQuery): Promise<Details> {
  const [named, newestIds, dangling] = await Promise.all([
    sandyContainerIds(client),
    newestImageIds(client, [...query.images, PROXY_IMAGE]),
    danglingImages(client),
  ]);
  const containers = await inspectContainers(client, [...new Set([...running, ...named])]);
  const among = (shortIds: string[]): ContainerFacts[] =>
    containers.filter(({ id }) => shortIds.some((short) => id.startsWith(short)));
  const [images, dead] = await Promise.all([
    inspectImages(client, [...newestIds.values(), ...among(running).map(({ image }) => image)]),
    deadContainers(client, among(named), query.live(), 0),
  ]);
  return {
    newest(name) {
      const id = newestIds.get(name);
      return id === undefined ? undefined : findImage(images, id);
    },
    isStale(id) {
      const [container] = among([id]);
      const current = container && findImage(images, container.image);
      return current ? bare(current.id) !== container.imageId : null;
    },
    danglingImages: dangling.length,
    deadContainers: dead.length,
  };
}

/** By name, for those of these names that have an image. */
async function newestImageIds(client: Client, names: string[]): Promise<Map<string, string>> {
  const ids = new Map<string, string>();
  // Engines list the newest first. Podman puts a registry before each name.
  for (const line of await lines(client, ['images', '--format', '{{.Repository}} {{.ID}}', 'sandy-*'])) {
    const [, name = '', id = ''] = /([^/]+) (\S+)$/.exec(line) ?? [];
    if (names.includes(name) && !ids.has(name)) ids.set(name, id);
  }
  return ids;
}

async function describeContainer(client: Client, row: JsonObject, query: StateQuery): Promise<JsonObject> {
  const { id, name, image, started_at, session, updated_at } = row as Record<string, string>;
  const sandbox =
    session || String(name).replace(String(image).startsWith('sandy-proxy') ? /^sandy-proxy-/ : /^sandy-/, '');
  const daemon = row.daemon === 'true';
  return {
    ...{ id, name, image, started_at, sandbox, daemon },
    attached_clients: daemon ? ((await query.clients(sandbox)) ?? (await countClients(client, String(id)))) : null,
    updated_at: updated_at || null,
  };
}

async function countClients(client: Client, id: string): Promise<number | null> {
  const tmux = ['tmux', 'list-clients', '-t', TMUX_SESSION];
  const { status, stdout } = await client.run(['exec', '--user', String(process.getuid?.()), id, ...tmux], ANSWER_MS);
  return status === 0 ? stdout.split('\n').filter(Boolean).length : null;
}

/** Removes the networks whose sandy has died, and gives their names. Throws if Docker is down. */
export async function pruneNetworks(context: Context): Promise<string[]> {
  const failure = await new ContainerEngine(docker, context).probe();
  if (failure) throw failure;
  const client = new Client(docker.program, context);
  const names = await orphanNetworks(client);
  return names.length > 0 ? lines(client, ['network', 'rm', ...names]) : [];
}
