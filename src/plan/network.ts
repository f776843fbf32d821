import type { Config } from '../config/keys.ts';
import { registriesOf } from '../config/npm-settings.ts';
import { DEFAULT_HOSTS, entriesForUrl } from '../gateway/default-hosts.ts';
import { endpointOfUrl, isLoopback, parseEndpoint, parseHost } from '../gateway/endpoint.ts';
import { guestPorts, parseEntries, parsePublished, showEntry } from '../gateway/entries.ts';
import { NON_PUBLIC_IPV4, parseRange } from '../gateway/ranges.ts';
import type { NetworkPlan, PublishedPort } from '../gateway/types.ts';
import { CA_BUNDLE_FILE, EXTRA_CA_FILE, type GuestNetwork, HOST_ALIAS, PROXY_PORT } from '../link/network.ts';
import { SandyError } from '../shared/errors.ts';
import { planGitHub, planSsh } from './git-access.ts';
import type { PlanInput } from './index.ts';
import { planNpm } from './npm.ts';
import { planNpmTokens } from './npm-tokens.ts';
import type { PlanPart } from './types.ts';

/** A part that also gives the guest sockets to listen on. */
export type NetworkPart = PlanPart & Partial<Pick<GuestNetwork, 'sockets'>>;

export interface PlannedNetwork {
  network: NetworkPlan;
  guest: GuestNetwork;
  parts: PlanPart[];
}

const CA_VARIABLES = ['SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO', 'REQUESTS_CA_BUNDLE', 'CARGO_HTTP_CAINFO'];

/** `others` are the rest of the plan's parts, for the hosts that they need and the credentials that they let in. */
export function planNetwork(input: PlanInput, others: PlanPart[]): PlannedNetwork {
  const { config, facts, agents } = input;
  const mode = egressMode(config);
  const warnings: string[] = [];
  // A provider's own origin is built in. Only one that the operator set may be private.
  const isSet = (url: string): boolean => Object.values(config).includes(url);
  const upstreams = others.flatMap((part) => part.directUpstreams?.filter(isSet) ?? []).flatMap(entryWithPort);
  const localModel = localModelPort(config);
  const allow = [
    ...parseEntries(config.SANDY_ALLOW_HOSTS).map(showEntry),
    ...facts.network.savedHosts,
    ...upstreams,
    ...localModel.allow,
  ];
  const hostPorts = [...localModel.hostPorts, ...config.SANDY_HOST_PORTS.map((port) => ({ port, host: 'localhost' }))];
  const needed = [...agents, ...others].flatMap(({ hosts }) => hosts ?? []);
  // A registry on the host's loopback is a port of the host, which only the operator opens.
  const registries = registriesOf(facts.npm)
    .flatMap(entriesForUrl)
    .filter((entry) => !parseEntries([entry]).some(({ host }) => isLoopback(host)));
  const builtIn = [...new Set([...DEFAULT_HOSTS, ...needed, ...registries])];
  const listeners = guestPorts(parseEntries([...allow, ...hostPorts.map(({ port }) => `${HOST_ALIAS}:${port}`)]));
  const { github, part: gitHubPart } = planGitHub(input);
  const { npm, part: npmPart } = planNpmTokens(input);
  const parts: NetworkPart[] = [
    basics(input, mode),
    trust(input),
    planNpm(input),
    npmPart,
    gitHubPart,
    planSsh(input, mode !== 'off'),
  ];
  const inside = [...others, ...parts].flatMap((part) => part.credentials ?? []);
  if (inside.length > 0) warnings.push(`Credentials inside the sandbox: ${[...new Set(inside)].join(', ')}.`);
  if (listeners.hostPorts.includes(PROXY_PORT)) {
    throw new SandyError(
      'invalid_setting',
      `The sandbox cannot reach the host's port ${PROXY_PORT}, which it uses itself.`,
      'Use another.',
    );
  }

  return {
    network: {
      mode,
      builtIn,
      registries,
      allow: [...new Set(allow)],
      lan: lanEntries(config),
      hostPorts,
      published: publishedPorts(config.SANDY_PORTS, listeners.hostPorts),
      logAllowed: config.SANDY_EGRESS_LOG !== '0',
      ...(mode === 'off' && { blocked: NON_PUBLIC_IPV4 }),
      allowOpenLan: config.SANDY_ALLOW_NO_ISOLATION,
      caFile: config.SANDY_CA_CERTS,
      sshAgent: facts.network.ssh?.hasAgent ?? false,
      github,
      ...(npm && { npm }),
    },
    guest: {
      isolated: mode !== 'off',
      ports: [...new Set([22, 80, 443, ...listeners.ports, ...guestPorts(parseEntries(builtIn)).ports])],
      hostPorts: listeners.hostPorts,
      sockets: Object.assign({}, ...parts.map((part) => part.sockets)),
      files: Object.assign({}, ...[...others, ...parts].map((part) => part.files)),
    },
    parts: [...parts, { warnings }],
  };
}

/** Throws at a port that cannot be published. */
export function publishedPorts(texts: readonly string[], hostPorts: readonly number[]): PublishedPort[] {
  return [...new Set(texts)].map((text) => {
    const port = parsePublished(text);
    if (!port)
      throw new SandyError(
        'invalid_setting',
        `"${text}" is not a port to publish.`,
        'Write PORT or HOST_PORT:SANDBOX_PORT.',
      );
    // The proxy port would lend the broker's keys to every user of this machine.
    if (port.sandbox !== PROXY_PORT && !hostPorts.includes(port.sandbox)) return port;
    throw new SandyError(
      'invalid_setting',
      `The sandbox's port ${port.sandbox} is in use by sandy.`,
      'Run the server on another port.',
    );
  });
}

function basics({ config }: PlanInput, mode: NetworkPlan['mode']): NetworkPart {
  const replacement = { 0: 'SANDY_EGRESS_NO_ISOLATION=1', 2: 'SANDY_EGRESS_STRICT=1' };
  const alias = config.SANDY_EGRESS_PROXY;
  return {
    mounts:
      mode === 'off'
        ? []
        : [{ kind: 'file', role: 'generated', target: '/etc/resolv.conf', content: 'nameserver 127.0.0.1\n' }],
    env: {
      SANDY_EGRESS_MODE: mode,
      ...(config.SANDY_LOCAL_LLM_HOST && { SANDY_LOCAL_LLM_HOST: config.SANDY_LOCAL_LLM_HOST }),
    },
    warnings: alias === '1' ? [] : [`SANDY_EGRESS_PROXY=${alias} is deprecated. Use ${replacement[alias]}.`],
  };
}

function trust({ facts }: PlanInput): NetworkPart {
  const { caCerts } = facts.network;
  if (!caCerts) return {};
  const bundles = Object.fromEntries(CA_VARIABLES.map((name) => [name, CA_BUNDLE_FILE]));
  return { env: { ...bundles, NODE_EXTRA_CA_CERTS: EXTRA_CA_FILE }, files: { [EXTRA_CA_FILE]: caCerts } };
}

function lanEntries(config: Config): string[] {
  return config.SANDY_ALLOW_LAN_HOSTS.flatMap((text) => {
    const range = parseRange(text);
    return range ? `${range[0].toString()}/${range[1]}` : (parseHost(text)?.text ?? []);
  });
}

/** The sandbox reaches the model server as `host.docker.internal`, wherever it runs. */
export function localModelPort({ SANDY_LOCAL_LLM_HOST: text }: Config): Pick<NetworkPlan, 'hostPorts' | 'allow'> {
  if (!text) return { hostPorts: [], allow: [] };
  const target = parseEndpoint(text);
  if (!target || target.host.text === '0.0.0.0') {
    throw new SandyError(
      'invalid_setting',
      `SANDY_LOCAL_LLM_HOST=${text} names no one server.`,
      'Write it like 127.0.0.1:11434.',
    );
  }
  const { host, port } = target;
  if (host.text === HOST_ALIAS) return { hostPorts: [{ port, host: 'localhost' }], allow: [] };
  return { hostPorts: [{ port, host: host.text }], allow: isLoopback(host) ? [] : [`${host.text}:${port}`] };
}

function entryWithPort(url: string): string[] {
  const target = endpointOfUrl(new URL(url));
  return target ? [showEntry({ ...target, wildcard: false })] : [];
}

export function egressMode(config: Config): NetworkPlan['mode'] {
  const strict = config.SANDY_EGRESS_STRICT || config.SANDY_EGRESS_PROXY === '2';
  const off = config.SANDY_EGRESS_NO_ISOLATION || config.SANDY_EGRESS_PROXY === '0';
  if (strict && off) {
    throw new SandyError(
      'invalid_setting',
      'The settings ask both for strict egress and for no isolation.',
      'Keep only one of SANDY_EGRESS_STRICT=1 and SANDY_EGRESS_NO_ISOLATION=1, and unset SANDY_EGRESS_PROXY.',
    );
  }
  if (off) return 'off';
  return strict ? 'strict' : 'permissive';
}
