// Vertex AI with gcloud's default credentials. They open the user's whole cloud, so they stay on the host.
import { findProgram } from '../../shared/run.ts';
import type { CommandSource } from '../tokens.ts';
import type { BrokerRoute } from '../types.ts';

export const ADC_PATH = '.config/gcloud/application_default_credentials.json';

export const GCLOUD: CommandSource = {
  kind: 'command',
  title: 'gcloud',
  fix: 'Run `gcloud auth application-default login` on the host.',
  command: () => ({
    argv: ['gcloud', 'auth', 'application-default', 'print-access-token', '--quiet'],
    // Each run makes a new token, which lasts an hour.
    ttlMs: 30 * 60_000,
    obeys: [ADC_PATH],
  }),
};

export function findGcloud(env: NodeJS.ProcessEnv): string | undefined {
  return findProgram('gcloud', env.PATH);
}

/** A workspace may name both, so neither may change the host or the shape of a path. */
export function isVertexPlace(project: string | undefined, region: string | undefined): boolean {
  return /^[a-z0-9][a-z0-9.:-]*$/.test(project ?? '') && /^[a-z][a-z0-9-]*$/.test(region ?? '');
}

export function vertexOrigin(region: string): string {
  if (region === 'global') return 'https://aiplatform.googleapis.com';
  const isMultiRegion = ['us', 'eu'].includes(region);
  return isMultiRegion
    ? `https://aiplatform.${region}.rep.googleapis.com`
    : `https://${region}-aiplatform.googleapis.com`;
}

/** The token is added only to calls of one publisher's models. `project` is the path of the project below `upstream`. */
export function vertexRoute(name: string, upstream: string, project: string, publisher: string): BrokerRoute {
  const paths = [`POST ${project}/locations/*/publishers/${publisher}/models/*`];
  return { name, upstream, secret: `${name}:token`, header: 'authorization', token: 'gcloud', paths };
}
