import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import type { AgentInput } from '../types.ts';

interface BrokeredProviders {
  /** For OpenCode's config. */
  provider: JsonObject;
  env: Record<string, string>;
  sources: string[];
}

/** `path` is what OpenCode expects in a base URL beyond sandy's setting. */
// biome-ignore format: one provider a line reads as a table
const PROVIDERS = [
  { id: 'anthropic', secret: 'ANTHROPIC_API_KEY', setting: 'ANTHROPIC_BASE_URL', origin: 'https://api.anthropic.com', path: '/v1', header: 'x-api-key' },
  { id: 'openai', secret: 'OPENAI_API_KEY', setting: 'OPENAI_BASE_URL', origin: 'https://api.openai.com/v1', path: '', header: 'authorization' },
  { id: 'google', secret: 'GEMINI_API_KEY', setting: 'GOOGLE_GEMINI_BASE_URL', origin: 'https://generativelanguage.googleapis.com', path: '/v1beta', header: 'x-goog-api-key' },
] as const;

/** Sends each provider that has a key through the broker, unless the user signs in to it in another way. */
export function brokerProviders({ config, files, broker }: AgentInput, hostSettings: JsonObject): BrokeredProviders {
  const found: BrokeredProviders = { provider: {}, env: {}, sources: [] };
  const mode = config.SANDY_OPENCODE_AUTH;
  const logins = (mode === 'auto' && parseObject(files.login)) || {};
  for (const { id, secret, setting, origin, path, header } of mode === 'oauth' ? [] : PROVIDERS) {
    const own = asObject(asObject(asObject(hostSettings.provider)[id]).options);
    const value = config[secret];
    if (!value || logins[id] || (own.apiKey && own.apiKey !== `{env:${secret}}`)) continue;
    const ownUrl = /^https?:\/\//.test(String(own.baseURL)) && URL.canParse(String(own.baseURL));
    const upstream = ownUrl ? String(own.baseURL) : (config[setting] ?? origin);
    const { baseUrl, key } = broker({ name: `opencode-${id}`, upstream, secret, header }, value);
    found.provider[id] = { options: { baseURL: ownUrl ? baseUrl : baseUrl.replace(/\/$/, '') + path, apiKey: key } };
    found.env[secret] = key;
    found.sources.push(secret);
  }
  return found;
}
