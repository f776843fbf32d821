import { isBaseUrl } from '../../shared/base-url.ts';
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { headerValue, loginMode } from '../common/logins.ts';
import { takeHeaders } from '../setup/endpoints.ts';
import type { AgentInput } from '../types.ts';
import { providerDefaults } from './user-setup.ts';

interface BrokeredProviders {
  /** For OpenCode's config. */
  provider: JsonObject;
  env: Record<string, string>;
  sources: string[];
  warnings: string[];
}

/** `path` is what OpenCode expects in a base URL beyond sandy's setting. */
// biome-ignore format: one provider a line reads as a table
const PROVIDERS = [
  { id: 'anthropic', secret: 'ANTHROPIC_API_KEY', setting: 'ANTHROPIC_BASE_URL', origin: 'https://api.anthropic.com', path: '/v1' },
  { id: 'openai', secret: 'OPENAI_API_KEY', setting: 'OPENAI_BASE_URL', origin: 'https://api.openai.com/v1', path: '' },
  { id: 'google', secret: 'GEMINI_API_KEY', setting: 'GOOGLE_GEMINI_BASE_URL', origin: 'https://generativelanguage.googleapis.com', path: '/v1beta' },
] as const;

/** OpenCode's own service speaks each model maker's protocol, and reads the key from that protocol's header. */
const SPEAKS_ALL = /^opencode(-|$)/;

/** Sends each provider that has a key through the broker, unless the user signs in to it in another way. */
export function brokerProviders(input: AgentInput, hostSettings: JsonObject): BrokeredProviders {
  const { config, files, broker, agentWritable } = input;
  const found: BrokeredProviders = { provider: {}, env: {}, sources: [], warnings: [] };
  const mode = config.SANDY_OPENCODE_AUTH;
  const logins = (mode !== 'api_key' && parseObject(files.login)) || {};
  const readsKeys = loginMode(config, 'opencode', 'lend') !== 'copy' && !agentWritable.includes('login');
  // A file that an agent can write does not get to say where a key goes.
  const isTrusted = !agentWritable.includes('json') && !agentWritable.includes('jsonc');
  for (const id of new Set([...PROVIDERS.map((provider) => provider.id), ...Object.keys(logins)])) {
    const known = PROVIDERS.find((provider) => provider.id === id);
    const configured = asObject(asObject(hostSettings.provider)[id]);
    const own = asObject(configured.options);
    const entry = asObject(logins[id]);
    const saved = readsKeys && entry.type === 'api' ? headerValue(entry.key) : undefined;
    const value = saved ?? (known && mode !== 'oauth' && !logins[id] ? config[known.secret] : undefined);
    if (!value || (own.apiKey && own.apiKey !== `{env:${known?.secret}}`)) continue;
    const ownUrl = isTrusted ? validUrl(own.baseURL) : undefined;
    const usual = usualPlace(input, id, isTrusted ? configured : {});
    // A base URL in sandy's settings is for the key beside it.
    const setting = known && !saved ? config[known.setting] : undefined;
    const upstream = ownUrl ?? setting ?? (own.baseURL ? undefined : (known?.origin ?? usual.url));
    const secret = known && !saved ? known.secret : `OpenCode's key for ${id}`;
    if (!upstream) {
      const fix = `Set provider.${id}.options.baseURL to a plain URL in a config outside any workspace${saved ? ', or SANDY_LOGINS=opencode:copy' : ''}.`;
      found.warnings.push(`${secret} stays on the host, since sandy cannot tell where it belongs. ${fix}`);
      continue;
    }
    const route = { name: `opencode-${id.replace(/[^\w-]/g, (char) => `.${char.charCodeAt(0)}`)}`, upstream, secret };
    const headers = {
      ...(SPEAKS_ALL.test(id) && { 'x-api-key': value, 'x-goog-api-key': value }),
      ...(isTrusted && takeHeaders({ ...own }, ['headers'], {})),
    };
    const { baseUrl, key } = broker({ ...route, header: usual.header }, value, headers);
    const baseURL = ownUrl || !known ? baseUrl : baseUrl.replace(/\/$/, '') + known.path;
    found.provider[id] = { options: { baseURL, apiKey: key } };
    if (known) found.env[known.secret] = key;
    found.sources.push(secret);
  }
  return found;
}

/** From sandy's table, else from the catalogue of providers that OpenCode has cached on the host. */
function usualPlace(
  { files, agentWritable }: AgentInput,
  id: string,
  configured: JsonObject,
): ReturnType<typeof providerDefaults> {
  const usual = providerDefaults(id, configured);
  if (usual.url || agentWritable.includes('catalogue')) return usual;
  const listed = { ...asObject(parseObject(files.catalogue)?.[id]), ...configured };
  return { ...providerDefaults(id, listed), url: validUrl(listed.api) };
}

/** OpenCode fills in `{env:NAME}` and `${NAME}` itself, so such a text is not yet an address. */
function validUrl(value: unknown): string | undefined {
  return isBaseUrl(value) && !value.includes('{') ? value : undefined;
}
