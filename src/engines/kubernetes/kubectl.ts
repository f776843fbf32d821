// One namespace of a cluster, through kubectl, so that contexts and sign-in plugins work.
// Each request is a raw one, which spares kubectl its discovery of the cluster's API.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { linesOf } from '../../shared/json-lines.ts';
import { findProgram, type RunResult, run, signalGroup } from '../../shared/run.ts';
import { shellWord } from '../../shared/text.ts';
import type { ClusterPlace } from '../../store/schemas/cluster.ts';
import { type Metadata, type Objects, type Pod, SIDECAR } from './objects.ts';
import { explainRefusal } from './refusals.ts';

type Resource = keyof Objects;
type Query = Record<string, string>;

const OWN_NAMESPACE_FILE = '/var/run/secrets/kubernetes.io/serviceaccount/namespace';
const NOT_FOUND = /^Error from server \(NotFound\)/m;

export function kubectlMissing({ env }: Context): SandyError | undefined {
  if (findProgram('kubectl', env.PATH)) return undefined;
  return new SandyError('engine_unavailable', 'kubectl is not installed or not in PATH.', 'Install kubectl.');
}

/** Fills in what the settings leave to kubectl, so that a later change of its current context moves nothing. */
export async function resolvePlace(context: Context, wanted: Partial<ClusterPlace>): Promise<ClusterPlace> {
  const asking = new Kubectl(context, { context: wanted.context, namespace: '' });
  const result = await asking.run(['config', 'view', '--minify', '--output=json']);
  const [current] = (parseObject(result.stdout)?.contexts ?? []) as { name: string; context: Partial<ClusterPlace> }[];
  if (current) return { context: current.name, namespace: wanted.namespace ?? current.context.namespace ?? 'default' };
  const own = wanted.context || !context.env.KUBERNETES_SERVICE_HOST ? undefined : readText(OWN_NAMESPACE_FILE);
  if (own) return { namespace: wanted.namespace ?? own.trim() };
  throw new SandyError(
    'engine_unavailable',
    `kubectl has no ${wanted.context ? `context named ${wanted.context}` : 'current context'}: ${result.stderr.trim()}`,
    'Set SANDY_KUBERNETES_CONTEXT to one that `kubectl config get-contexts` lists, or check KUBECONFIG.',
  );
}

export class Kubectl {
  readonly context: Context;
  readonly place: ClusterPlace;

  constructor(context: Context, place: ClusterPlace) {
    this.context = context;
    this.place = place;
  }

  /** For messages: how a command for this namespace begins. */
  get shown(): string {
    return [...this.argv([]), '--namespace', this.place.namespace].map(shellWord).join(' ');
  }

  async get<R extends Resource>(resource: R, name: string): Promise<Objects[R] | undefined> {
    const result = await this.run(['get', '--raw', this.url(resource, name)]);
    return NOT_FOUND.test(result.stderr) ? undefined : this.parse(result);
  }

  async list<R extends Resource>(resource: R, query: Query = {}): Promise<Objects[R][]> {
    return this.parse<{ items: Objects[R][] }>(await this.run(['get', '--raw', this.url(resource, '', query)])).items;
  }

  /** Gives the object as admission has left it. */
  create<R extends Resource>(resource: R, object: object, { isDryRun = false } = {}): Promise<Objects[R]> {
    return this.post(this.url(resource, '', { fieldValidation: 'Strict', ...(isDryRun && { dryRun: 'All' }) }), object);
  }

  async post<T>(url: string, object: object): Promise<T> {
    return this.parse(await this.run(['create', '--raw', url, '--filename=-'], JSON.stringify(object)));
  }

  /** It does not wait until the object is gone. `isForced` drops a pod's record with no word from its node. */
  async remove(resource: Resource, name: string, { isForced = false } = {}): Promise<void> {
    const result = await this.run([
      'delete',
      '--raw',
      this.url(resource, name, isForced ? { gracePeriodSeconds: '0' } : {}),
    ]);
    if (!NOT_FOUND.test(result.stderr)) this.parse(result);
  }

  async serverVersion(): Promise<string> {
    return this.parse<{ gitVersion: string }>(await this.run(['get', '--raw', '/version'])).gitVersion;
  }

  async storageClasses(): Promise<Metadata[]> {
    const result = await this.run(['get', '--raw', '/apis/storage.k8s.io/v1/storageclasses']);
    return this.parse<{ items: { metadata: Metadata }[] }>(result).items.map(({ metadata }) => metadata);
  }

  /** The pod as it is, and after each change, for some seconds. A watch that fails just ends. */
  async *watchPod(name: string, seconds: number, signal?: AbortSignal): AsyncGenerator<Pod> {
    const query = { watch: '1', fieldSelector: `metadata.name=${name}`, timeoutSeconds: String(seconds) };
    const child = this.spawn(['get', '--raw', this.url('pods', '', query)]);
    const end = (): void => signalGroup(child.pid, 'SIGKILL');
    const timer = setTimeout(end, seconds * 1000 + 30_000);
    signal?.addEventListener('abort', end);
    child.stderr.resume();
    try {
      for await (const line of linesOf(child.stdout)) {
        const event = parseObject(line);
        if (event && event.type !== 'ERROR') yield event.object as Pod;
      }
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      end();
    }
  }

  execInSidecar(pod: string, argv: string[]): ChildProcessWithoutNullStreams {
    return this.spawn([
      'exec',
      '--stdin',
      '--namespace',
      this.place.namespace,
      pod,
      '--container',
      SIDECAR,
      '--',
      ...argv,
    ]);
  }

  run(args: string[], input?: string): Promise<RunResult> {
    this.context.log.command(this.argv(args));
    return run(this.argv(args), { env: this.context.env, cwd: '/', input, killsGroup: true });
  }

  /** In a process group of its own, so that Ctrl-C reaches only sandy, which then fetches the work and cleans up. */
  private spawn(args: string[]): ChildProcessWithoutNullStreams {
    const [program, ...rest] = this.argv(args);
    this.context.log.command([program, ...rest]);
    // SPDY carries twice as much as the WebSocket transport, and bears a reader that stalls.
    const env = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: 'false', ...this.context.env };
    return spawn(program, rest, { env, cwd: '/', detached: true }).on('error', () => undefined);
  }

  private argv(args: string[]): [string, ...string[]] {
    return ['kubectl', ...(this.place.context ? [`--context=${this.place.context}`] : []), ...args];
  }

  private url(resource: Resource, name: string, query: Query = {}): string {
    const group = resource === 'networkpolicies' ? '/apis/networking.k8s.io/v1' : '/api/v1';
    return `${group}/namespaces/${this.place.namespace}/${resource}${name && `/${name}`}?${new URLSearchParams(query)}`;
  }

  private parse<T>({ status, stdout, stderr }: RunResult): T {
    const object = status === 0 ? parseObject(stdout) : undefined;
    if (object) return object as T;
    throw kubectlMissing(this.context) ?? explainRefusal(this, stderr);
  }
}
