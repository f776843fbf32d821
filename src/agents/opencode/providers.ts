import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { headerValue, loginMode } from '../common/logins.ts';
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

/** OpenCode's own origins for further providers whose key may lie in its auth.json. Each takes a bearer token. */
const ORIGINS = {
  cerebras: 'https://api.cerebras.ai/v1',
  deepseek: 'https://api.deepseek.com',
  groq: 'https://api.groq.com/openai/v1',
  mistral: 'https://api.mistral.ai/v1',
  openrouter: 'https://openrouter.ai/api/v1',
  togetherai: 'https://api.together.xyz/v1',
  xai: 'https://api.x.ai/v1',
};

/** Sends each provider that has a key through the broker, unless the user signs in to it in another way. */
export function brokerProviders(input: AgentInput, hostSettings: JsonObject): BrokeredProviders {
  const { config, files, broker, agentWritable } = input;
  const found: BrokeredProviders = { provider: {}, env: {}, sources: [] };
  const mode = config.SANDY_OPENCODE_AUTH;
  const logins = (mode !== 'api_key' && parseObject(files.login)) || {};
  const readsKeys = loginMode(config, 'opencode', 'lend') !== 'copy' && !agentWritable.includes('login');
  const others = Object.entries(ORIGINS).map(([id, origin]) => ({ id, origin, path: '', header: 'authorization' }));
  for (const provider of [...PROVIDERS, ...others]) {
    const { id, origin, path, header } = provider;
    const known = 'secret' in provider ? provider : undefined;
    const own = asObject(asObject(asObject(hostSettings.provider)[id]).options);
    const entry = asObject(logins[id]);
    const saved = readsKeys && entry.type === 'api' ? headerValue(entry.key) : undefined;
    const value = saved ?? (known && mode !== 'oauth' && !logins[id] ? config[known.secret] : undefined);
    if (!value || (own.apiKey && own.apiKey !== `{env:${known?.secret}}`)) continue;
    const secret = known && !saved ? known.secret : `OpenCode's key for ${id}`;
    // A config that an agent can write does not get to say where a key goes.
    const isTrusted = !agentWritable.includes('json') && !agentWritable.includes('jsonc');
    const ownUrl = isTrusted && /^https?:\/\//.test(String(own.baseURL)) && URL.canParse(String(own.baseURL));
    if (saved && own.baseURL && !ownUrl) continue;
    // A base URL in sandy's settings is for the key beside it.
    const upstream = ownUrl ? String(own.baseURL) : ((known && !saved ? config[known.setting] : undefined) ?? origin);
    const { baseUrl, key } = broker({ name: `opencode-${id}`, upstream, secret, header }, value);
    found.provider[id] = { options: { baseURL: ownUrl ? baseUrl : baseUrl.replace(/\/$/, '') + path, apiKey: key } };
    if (known) found.env[known.secret] = key;
    found.sources.push(secret);
  }
  return found;
}
