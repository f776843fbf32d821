// What `--print-state` and `--prune-orphans` ask of Docker. Both come from the bash sandy, which had no other engine.
import type { Context } from '../../host/context.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import { TMUX_SESSION } from '../../shared/layout.ts';
import { Client } from './client.ts';
import { docker } from './docker.ts';
import { danglingImages, deadContainers, orphanNetworks } from './garbage.ts';
import { ContainerEngine } from './index.ts';
import { imageId, inspectContainers, lines } from './inspect.ts';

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

export async function dockerState(context: Context, query: StateQuery) {
  const client = new Client(docker.program, context);
  const columns = [...Object.entries(PS_FIELDS), ...PS_LABELS.map((name) => [name, `(.Label "sandy.${name}")`])];
  const format = `{${columns.map(([name, value]) => `"${name}":{{json ${value}}}`).join(',')} }`;
  const [listing, networks] = await Promise.all([
    client.run(['ps', '--format', format], ANSWER_MS),
    orphanNetworks(client),
  ]);
  const reachable = listing.status === 0;
  const detailed = reachable && query.full;
  const rows = listing.stdout
    .split('\n')
    .map((line) => parseObject(line) ?? {})
    .filter(({ name, image, session }) => [name, image, session].some((text) => /^sandy[-_]/.test(String(text))));
  const [images, proxy, containers, dangling, dead] = await Promise.all([
    detailed ? Promise.all(query.images.map((name) => describeImage(client, name))) : [],
    detailed ? describeImage(client, 'sandy-proxy') : undefined,
    Promise.all(rows.map((row) => describeContainer(client, row, query))),
    detailed ? danglingImages(client) : undefined,
    detailed ? deadContainers(client, query.live(), 0) : undefined,
  ]);
  return {
    installed_images: images.filter((image) => image !== undefined),
    docker_reachable: reachable,
    running_containers: reachable ? containers : null,
    orphan_networks: reachable ? networks.length : null,
    dangling_images: dangling?.length ?? null,
    orphaned_containers: dead?.length ?? null,
    proxy_image_created: proxy?.created ?? null,
  };
}

/** The newest image of that name. */
async function describeImage(
  client: Client,
  name: string,
): Promise<{ name: string; id: string; created: string } | undefined> {
  const [newest] = await lines(client, ['images', '--quiet', name]);
  const [details] = newest ? await lines(client, ['image', 'inspect', '--format', '{{.Id}} {{.Created}}', newest]) : [];
  const [id, created] = details?.split(' ') ?? [];
  return id && created ? { name, id, created } : undefined;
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
    ...(query.full && { image_stale: await isStale(client, String(id)) }),
  };
}

async function countClients(client: Client, id: string): Promise<number | null> {
  const tmux = ['tmux', 'list-clients', '-t', TMUX_SESSION];
  const { status, stdout } = await client.run(['exec', '--user', String(process.getuid?.()), id, ...tmux], ANSWER_MS);
  return status === 0 ? stdout.split('\n').filter(Boolean).length : null;
}

async function isStale(client: Client, id: string): Promise<boolean | null> {
  const [container] = await inspectContainers(client, [id]);
  const current = container && (await imageId(client, container.image));
  return current ? current !== container.imageId : null;
}

/** Removes the networks whose sandy has died, and gives their names. Throws if Docker is down. */
export async function pruneNetworks(context: Context): Promise<string[]> {
  const failure = await new ContainerEngine(docker, context).probe();
  if (failure) throw failure;
  const client = new Client(docker.program, context);
  const names = await orphanNetworks(client);
  return names.length > 0 ? lines(client, ['network', 'rm', ...names]) : [];
}
