// Has the broker add the tokens of the user's npm registries. A lock file records a registry's URL, so that stays as it
// is. Instead a preload for Node, or a hook for native pnpm, sends the requests for that registry to the proxy port.
import { asPrefix, type NpmLogin } from '../config/npm-logins.ts';
import { DEFAULT_REGISTRY, registriesOf } from '../config/npm-settings.ts';
import { endpointOfUrl, isLoopback } from '../gateway/endpoint.ts';
import type { NpmPlan } from '../gateway/types.ts';
import { PROXY_URL } from '../link/network.ts';
import { GUEST_DIR, SCRATCH_DIR } from '../shared/layout.ts';
import { placeholderFor } from './agents.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

const PLACEHOLDERS_FILE = `${SCRATCH_DIR}/npm-placeholders`;
const PRELOAD = `--require ${GUEST_DIR}/npm-preload.cjs`;

export function planNpmTokens(input: PlanInput): { npm?: NpmPlan; part: PlanPart } {
  const { config, facts } = input;
  const logins = brokeredLogins(input);
  const prefixes = logins.map(({ prefix }) => prefix);
  const unused = [...facts.npm.needLogin, ...(facts.network.npmLogins ?? []).map(({ prefix }) => prefix)]
    .map((url) => asPrefix(new URL(url)))
    .filter((url) => !prefixes.some((prefix) => url.startsWith(prefix)));
  const hints = [...new Set(unused)].map(
    (url) => `Your npm login for ${url} is not used in the sandbox. ${whyUnused(input, url)}`,
  );
  // The agent can write that file, so sandy sends no variable's value to a registry that it names.
  for (const { registry, variable } of facts.network.npmVariables ?? [])
    if (!prefixes.some((prefix) => prefix.includes(registry)))
      hints.push(
        `The workspace's .npmrc takes the token for ${registry} from ${variable}, which stays outside. Copy that line to ~/.npmrc, and the broker adds the token.`,
      );
  if (logins.length === 0) return { part: { hints } };

  const access = config.SANDY_NPM_TOKENS === 'publish' ? 'publish' : 'read';
  const origins = [...new Set(prefixes.map((prefix) => new URL(prefix).origin))];
  const placeholders = prefixes.map((url) => `${url.replace(/^https?:/, '')}:_authToken=${placeholderFor('npm')}\n`);
  return {
    npm: {
      access,
      logins: logins.map(({ prefix, scheme }) => ({ prefix, scheme, secret: secretName(prefix) })),
      registries: registriesOf(facts.npm).map((url) => asPrefix(new URL(url))),
    },
    part: {
      hostSecrets: Object.fromEntries(logins.map(({ prefix, token }) => [secretName(prefix), token])),
      files: { [PLACEHOLDERS_FILE]: placeholders.join('') },
      env: {
        SANDY_NPM_BROKER: JSON.stringify({ proxy: PROXY_URL, origins, placeholders: PLACEHOLDERS_FILE }),
        NODE_OPTIONS: PRELOAD,
        PNPM_CONFIG_GLOBAL_PNPMFILE: `${GUEST_DIR}/pnpmfile.cjs`,
      },
      hints: [
        `Your npm login for ${prefixes.join(', ')} stays on the host. npm, pnpm and Yarn inside can ${access === 'read' ? 'read' : 'read and publish'} with it. Bun, Deno, and the view and dlx of pnpm 12 cannot.`,
        ...hints,
      ],
    },
  };
}

/** The variables of `SANDY_EXTRA_ENV`. A `NODE_OPTIONS` among them would replace sandy's, so it gets the preload too. */
export function extraEnvWithPreload(input: PlanInput): Record<string, string> | undefined {
  const { extraEnv } = input.facts;
  if (extraEnv?.NODE_OPTIONS === undefined || brokeredLogins(input).length === 0) return extraEnv;
  return { ...extraEnv, NODE_OPTIONS: `${PRELOAD} ${extraEnv.NODE_OPTIONS}` };
}

export function brokeredLogins({ config, facts }: PlanInput): NpmLogin[] {
  // A token for the public registry is for publishing, unless a scope is tied to it, as `npm login --scope` does.
  const needsPublic = config.SANDY_NPM_TOKENS === 'publish' || Object.values(facts.npm.scopes).some(isPublic);
  return (facts.network.npmLogins ?? []).filter(({ prefix }) => {
    const port = loopbackPort(prefix);
    // Until the operator opens that port, `localhost` is the sandbox's own.
    return port ? config.SANDY_HOST_PORTS.includes(port) : needsPublic || !isPublic(prefix);
  });
}

function whyUnused({ config }: PlanInput, url: string): string {
  if (config.SANDY_NPM_TOKENS === 'off') return 'SANDY_NPM_TOKENS is off.';
  if (isPublic(url)) return `For private packages there, run on the host: npm config set @SCOPE:registry ${url}`;
  const port = loopbackPort(url);
  if (port && !config.SANDY_HOST_PORTS.includes(port)) return `Add ${port} to SANDY_HOST_PORTS.`;
  return 'It is a client certificate, which sandy cannot use, or it names a variable that is not set.';
}

/** It holds the URL, so that a supervisor that takes over finds no token that is now meant for another registry. */
function secretName(prefix: string): string {
  return `npm:${prefix}`;
}

function isPublic(url: string): boolean {
  return new URL(url).origin === new URL(DEFAULT_REGISTRY).origin;
}

function loopbackPort(url: string): number | undefined {
  const target = endpointOfUrl(new URL(url));
  return target && isLoopback(target.host) ? target.port : undefined;
}
