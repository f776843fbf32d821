// Where the host's config.toml sends Codex's OpenAI key or ChatGPT login.
import { BASE_URL_FORM, isBaseUrl } from '../../shared/base-url.ts';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { TOML_SETTINGS } from '../common/toml.ts';
import { takeHeaders } from '../setup/endpoints.ts';

export interface Endpoints {
  /** The base URL for model calls. Absent for OpenAI's own. */
  models?: string;
  /** The base URL of a chosen provider that reads `OPENAI_API_KEY`. Only the key in that variable belongs there. */
  forVariable?: string;
  /** The base URL for calls about a ChatGPT account. Absent for ChatGPT's own. */
  account?: string;
  /** The chosen model provider, if it has `requires_openai_auth`, and the headers that it adds. */
  provider?: { name: string; headers: Record<string, string> };
  /** Why no credential may be sent at all: the file names a place that sandy cannot follow. */
  problem?: string;
  warnings: string[];
}

const NAME = '~/.codex/config.toml';

export function readEndpoints(text: string, env: NodeJS.ProcessEnv, isAgentWritable: boolean): Endpoints {
  const settings = TOML_SETTINGS.parse(text);
  if (!settings) return { problem: `${NAME} is not valid TOML`, warnings: [] };
  const providers = asObject(settings.model_providers);
  const name = String(settings.model_provider ?? 'openai');
  const chosen = asObject(providers[name]);
  const isShared = usesOpenAiAuth(chosen);
  const models = isShared ? chosen.base_url : settings.openai_base_url;
  const forVariable = chosen.env_key === 'OPENAI_API_KEY' ? chosen.base_url : undefined;
  const account = settings.chatgpt_base_url;
  const urls = [models, forVariable, account].filter((url) => url !== undefined);
  if (isAgentWritable && (urls.length > 0 || isShared))
    return { problem: `${NAME} names a base URL and lies in a workspace, where an agent can write it`, warnings: [] };
  if (!urls.every(isBaseUrl)) return { problem: `a base URL in ${NAME} is not ${BASE_URL_FORM}`, warnings: [] };
  const others = Object.keys(providers).filter((other) => other !== name && usesOpenAiAuth(asObject(providers[other])));
  return {
    models: models as string | undefined,
    forVariable: forVariable as string | undefined,
    account: account as string | undefined,
    ...(isShared && { provider: { name, headers: takeHeaders(chosen, ['http_headers'], env) } }),
    warnings: others.map(
      (other) =>
        `The model provider ${other} in ${NAME} is not supported: sandy sends Codex's sign-in only to the one that model_provider names.`,
    ),
  };
}

/** Codex prefers a key of the provider's own. */
function usesOpenAiAuth(provider: JsonObject): boolean {
  return provider.requires_openai_auth === true && !provider.env_key && !provider.experimental_bearer_token;
}
