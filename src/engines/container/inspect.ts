import { asObject } from '../../shared/json.ts';
import type { Client } from './client.ts';

export interface ContainerFacts {
  id: string;
  name: string;
  running: boolean;
  /** The name that it was started from, and what that name meant then. */
  image: string;
  imageId: string;
  labels: Record<string, string | undefined>;
  mountSources: string[];
}

export interface ImageFacts {
  /** As the engine prints it: Docker with `sha256:`, and Podman without. */
  id: string;
  created: string;
  /** Its tags and digests. */
  references: string[];
}

/** A container that does not exist is left out. */
export async function inspectContainers(client: Client, names: string[]): Promise<ContainerFacts[]> {
  if (names.length === 0) return [];
  const { stdout } = await client.run(['container', 'inspect', ...names]);
  const found: unknown[] = stdout.trim().startsWith('[') ? JSON.parse(stdout) : [];
  return found.map(asObject).map(({ Id, Name, State, Image, Config, Mounts }) => ({
    id: String(Id),
    name: String(Name).replace(/^\//, ''),
    running: asObject(State).Running === true,
    image: String(asObject(Config).Image),
    imageId: bare(String(Image)),
    labels: asObject(asObject(Config).Labels) as ContainerFacts['labels'],
    mountSources: (Array.isArray(Mounts) ? Mounts : []).map((mount) => String(asObject(mount).Source)),
  }));
}

/** An image that does not exist is left out. */
export async function inspectImages(client: Client, names: string[]): Promise<ImageFacts[]> {
  if (names.length === 0) return [];
  const format = '{{.Id}}|{{.Created}}{{range .RepoTags}}|{{.}}{{end}}{{range .RepoDigests}}|{{.}}{{end}}';
  return (await lines(client, ['image', 'inspect', '--format', format, ...new Set(names)])).map((line) => {
    const [id = '', created = '', ...references] = line.split('|');
    // Podman prints a date, a time and a zone, with spaces between them.
    return { id, created: created.split(' ')[0] ?? '', references };
  });
}

/** The image that the engine would take this tag, digest or id to mean. */
export function findImage(images: ImageFacts[], name: string): ImageFacts | undefined {
  return (
    images.find(({ references }) => references.map(normalised).includes(normalised(name))) ??
    images.find(({ id }) => bare(id).startsWith(bare(name)))
  );
}

/** Docker Hub and `latest` are the defaults, and a digest overrides a tag. */
function normalised(reference: string): string {
  return reference.replace(/^((index\.)?docker\.io\/)?(library\/)?/, '').replace(/:[\w.-]+(?=@)|:latest$/, '');
}

export async function imageId(client: Client, name: string): Promise<string | undefined> {
  const { status, stdout } = await client.run(['image', 'inspect', '--format', '{{.Id}}', name]);
  return status === 0 ? bare(stdout.trim()) : undefined;
}

/** The non-empty lines that a command prints. */
export async function lines(client: Client, args: string[]): Promise<string[]> {
  return (await client.run(args)).stdout.split('\n').filter(Boolean);
}

/**
 * Whether the OOM killer has struck. The container's cgroup tells while it runs, and the engine's events afterwards.
 */
export async function ranOutOfMemory(client: Client, container: string, since: string): Promise<boolean> {
  const counters = ['/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'];
  const { stdout } = await client.run(['exec', container, '/bin/cat', ...counters], 5000);
  // Docker prints its own complaint on stdout when the container dies under the command.
  if (/^oom_kill /m.test(stdout)) return /^oom_kill [1-9]/m.test(stdout);
  const span = ['--since', since, '--until', new Date().toISOString()];
  const events = await client.run(
    ['events', ...span, '--filter', `container=${container}`, '--filter', 'event=oom'],
    3000,
  );
  return events.stdout !== '';
}

export function bare(id: string): string {
  return id.replace(/^sha256:/, '');
}
