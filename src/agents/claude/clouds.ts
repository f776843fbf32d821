// Claude on Bedrock, Vertex AI and Foundry.
import { firstSignIn, type SignedIn } from '../common/logins.ts';
import { isVertexPlace, vertexOrigin, vertexRoute } from '../common/vertex.ts';
import type { AgentInput } from '../types.ts';
import { type KeyRoute, throughBroker, withHeadersOnly, withHelper, withKey } from './keys.ts';
import {
  firstValue,
  type Gateway,
  gatewayOf,
  isOn,
  SIGN_IN_SETTINGS,
  type Sources,
  type Variables,
  withoutBroker,
} from './variables.ts';

interface Cloud {
  /** As it stands in the names of its variables. */
  id: 'BEDROCK' | 'VERTEX' | 'FOUNDRY';
  /** The variables that are no secret, and say where the models are. */
  place: string[];
  origin(place: Variables): string | undefined;
  /** Each variable that holds a credential, with the header that carries it. */
  keys: Record<string, string>;
  /** The variables with which the cloud's own SDK signs in. */
  native: RegExp;
  needs: string;
}

const LABEL = /^[a-z0-9][a-z0-9-]*$/i;

const CLOUDS: Cloud[] = [
  {
    id: 'BEDROCK',
    place: ['AWS_REGION', 'AWS_DEFAULT_REGION'],
    origin: ({ AWS_DEFAULT_REGION: usual = 'us-east-1', AWS_REGION: region = usual }) =>
      /^[a-z]{2}(-[a-z]+)+-\d+$/.test(region) ? `https://bedrock-runtime.${region}.amazonaws.com` : undefined,
    keys: { AWS_BEARER_TOKEN_BEDROCK: 'authorization' },
    native: /^AWS_(ACCESS_KEY_ID|PROFILE|SHARED_CREDENTIALS_FILE|WEB_IDENTITY_TOKEN_FILE|CONTAINER_\w+)$/,
    needs:
      'Bedrock needs AWS_BEARER_TOKEN_BEDROCK and a valid AWS_REGION. AWS profiles and access keys are not supported, unless you pass them in with SANDY_EXTRA_ENV.',
  },
  {
    id: 'VERTEX',
    place: ['CLOUD_ML_REGION', 'ANTHROPIC_VERTEX_PROJECT_ID'],
    origin: ({ CLOUD_ML_REGION: region = 'us-east5' }) =>
      LABEL.test(region) ? `${vertexOrigin(region)}/v1` : undefined,
    keys: {},
    native: /^GOOGLE_APPLICATION_CREDENTIALS$/,
    needs: 'Vertex AI needs gcloud on the host, and a valid ANTHROPIC_VERTEX_PROJECT_ID and CLOUD_ML_REGION.',
  },
  {
    id: 'FOUNDRY',
    place: [],
    origin: ({ ANTHROPIC_FOUNDRY_RESOURCE: name = '' }) =>
      LABEL.test(name) ? `https://${name}.services.ai.azure.com/anthropic` : undefined,
    keys: { ANTHROPIC_FOUNDRY_AUTH_TOKEN: 'authorization', ANTHROPIC_FOUNDRY_API_KEY: 'x-api-key' },
    native: /^AZURE_CLIENT_ID$/,
    needs:
      'Foundry needs ANTHROPIC_FOUNDRY_API_KEY, and ANTHROPIC_FOUNDRY_RESOURCE or a base URL. Entra ID is not supported, unless you pass its variables in with SANDY_EXTRA_ENV.',
  },
];

export function chosenCloud({ own, settings }: Sources): Cloud | undefined {
  return CLOUDS.find(({ id }) => isOn(firstValue([own, settings], `CLAUDE_CODE_USE_${id}`)));
}

export function cloudUrl({ id }: Cloud): string {
  return `ANTHROPIC_${id}_BASE_URL`;
}

/** Claude stays with the chosen cloud even where it cannot sign in. Code must not go to another provider unasked. */
export function signInToCloud(input: AgentInput, sources: Sources, cloud: Cloud): SignedIn {
  const { id, keys } = cloud;
  const urlVariable = cloudUrl(cloud);
  const gateway = gatewayOf(sources, (it) => it[urlVariable] ?? (id === 'FOUNDRY' ? cloud.origin(it) : undefined));
  const place = valuesOf([sources.settings, sources.own], cloud.place);
  const env = { [`CLAUDE_CODE_USE_${id}`]: '1', ...place };
  const upstream = gateway.url ?? cloud.origin(place);
  // A key that the user passes in is meant for the programs inside too, so it is not replaced with a placeholder.
  const isPassedIn = Object.keys(keys).some((name) => input.config.SANDY_EXTRA_ENV?.includes(name));
  const found = upstream && !isPassedIn ? brokered(input, sources, cloud, gateway, upstream, place) : {};
  if (found.source) return { ...found, env: { ...env, ...found.env } };

  const direct = withoutBroker(gateway, urlVariable);
  const given = isPassedIn ? valuesOf(gateway.sources, Object.keys(keys)) : {};
  const source = Object.keys(given)[0] ?? sources.passedIn.find((name) => cloud.native.test(name));
  const commands = SIGN_IN_SETTINGS.filter((key) => key !== 'apiKeyHelper' && sources.settings[key]);
  return {
    ...direct,
    source,
    env,
    secretEnv: { ...direct.secretEnv, ...given },
    credentials: [...(direct.credentials ?? []), ...(source ? [source] : [])],
    warnings: [
      ...(found.warnings ?? []),
      ...(source ? [] : [`Claude cannot sign in. ${cloud.needs}`]),
      ...commands.map((key) => `sandy does not run Claude's ${key}.`),
    ],
  };
}

function brokered(
  input: AgentInput,
  sources: Sources,
  cloud: Cloud,
  gateway: Gateway,
  upstream: string,
  place: Variables,
): SignedIn {
  const name = `anthropic-${cloud.id.toLowerCase()}`;
  const skipAuth = `CLAUDE_CODE_SKIP_${cloud.id}_AUTH`;
  const value = (variable: string): string | undefined => firstValue(gateway.sources, variable);
  const route: KeyRoute = { name, upstream, urlVariable: cloudUrl(cloud), keyVariable: 'ANTHROPIC_AUTH_TOKEN' };
  const withOwnKey = Object.entries(cloud.keys).map(
    ([secret, header]) =>
      () =>
        withKey(input, gateway, { ...route, secret, header, keyVariable: secret }, value(secret)),
  );
  const skipping = (found: SignedIn): SignedIn => ({ ...found, env: { [skipAuth]: '1' } });
  if (gateway.url && isOn(value(skipAuth))) {
    // The gateway signs in to the cloud, and may want a token of its own.
    const secret = 'ANTHROPIC_AUTH_TOKEN';
    return firstSignIn([
      ...withOwnKey,
      () => skipping(withKey(input, gateway, { ...route, secret, header: 'authorization' }, value(secret))),
      () => skipping(withHelper(input, gateway, route, value('apiKeyHelper'))),
      () => skipping(withHeadersOnly(input, gateway, route)),
    ]);
  }
  if (cloud.id !== 'VERTEX') return firstSignIn(withOwnKey);
  const { ANTHROPIC_VERTEX_PROJECT_ID: project, CLOUD_ML_REGION: region = 'us-east5' } = place;
  const signsInInside = sources.passedIn.some((variable) => cloud.native.test(variable));
  if (signsInInside || !input.files.gcloud || !isVertexPlace(project, region)) return {};
  const vertex = { ...route, ...vertexRoute(name, upstream, `/projects/${project}`, 'anthropic') };
  return skipping({ ...throughBroker(input, gateway, vertex), source: "gcloud's default credentials" });
}

function valuesOf(sources: Variables[], names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, firstValue(sources, name)]).filter(([, value]) => value));
}
