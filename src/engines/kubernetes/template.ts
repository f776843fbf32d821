// The operator's pod template. Only listed fields pass, so that no template can undo the hardening.
import * as v from 'valibot';
import { errorMessage, SandyError, unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import type { PodTemplate } from '../../store/schemas/cluster.ts';
import { AGENT } from './objects.ts';

const PLACEMENT = [
  'nodeSelector',
  'tolerations',
  'affinity',
  'topologySpreadConstraints',
  'priorityClassName',
  'schedulerName',
] as const;
/** sandy's own keys, and those that choose a security profile or add a network. */
const RESERVED =
  /^sandy\.|^app\.kubernetes\.io\/name$|(apparmor|seccomp)\.security\.|cni\.cncf\.io\/|^io\.kubernetes\.cri|gvisor|katacontainers/;

const key = v.pipe(
  v.string(),
  v.check((name) => !RESERVED.test(name), 'sandy sets it, or it could weaken the sandbox'),
);
const text = v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String));
const only = <T extends v.ObjectEntries>(entries: T) =>
  v.strictObject(entries, 'a template cannot set that, or it is malformed');

const TemplateSchema = only({
  apiVersion: v.optional(v.literal('v1')),
  kind: v.optional(v.literal('Pod')),
  metadata: v.nullish(only({ labels: v.nullish(v.record(key, text)), annotations: v.nullish(v.record(key, text)) })),
  spec: v.nullish(
    only({
      ...v.entriesFromList(PLACEMENT, v.optional(v.unknown())),
      containers: v.optional(
        v.strictTuple([
          only({
            name: v.literal(AGENT),
            resources: only({ requests: only({ cpu: v.optional(text), memory: v.optional(text) }) }),
          }),
        ]),
      ),
    }),
  ),
});

export async function readTemplate(path: string | undefined): Promise<PodTemplate> {
  if (path === undefined) return parseTemplate('', '');
  const source = unless(['EACCES'], () => readText(path));
  if (source === undefined) throw invalid(path, 'it is not a file that can be read');
  return parseTemplate(path, source);
}

export async function parseTemplate(path: string, source: string): Promise<PodTemplate> {
  let document: unknown;
  try {
    document = source && (await import('yaml')).parse(source, { logLevel: 'error' });
  } catch (error) {
    throw invalid(path, errorMessage(error).split('\n')[0] ?? '');
  }
  const result = v.safeParse(TemplateSchema, document || {});
  if (!result.success)
    throw invalid(path, `${v.getDotPath(result.issues[0]) ?? 'the file'}: ${result.issues[0].message}`);
  const { metadata, spec } = result.output;
  const { containers, ...placement } = spec ?? {};
  return {
    labels: metadata?.labels ?? {},
    annotations: metadata?.annotations ?? {},
    placement,
    requests: { ...containers?.[0].resources.requests } as PodTemplate['requests'],
  };
}

function invalid(path: string, problem: string): SandyError {
  return new SandyError(
    'invalid_setting',
    `The pod template ${path} cannot be used: ${problem}.`,
    `It is a Pod in YAML, with only these: metadata.labels, metadata.annotations, ${PLACEMENT.map((name) => `spec.${name}`).join(', ')}, and the resources.requests of a container named ${AGENT}.`,
  );
}
