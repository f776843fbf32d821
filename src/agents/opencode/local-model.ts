import { errorMessage } from '../../shared/errors.ts';
import { asObject, parseObject, prettyJson } from '../../shared/json.ts';
import { HOST_ALIAS } from '../../shared/layout.ts';

/** Asks the server at `host:port` what it serves, and gives a config for the first model or else a warning. */
export async function localModelConfig(server: string): Promise<{ localConfig?: string; localWarning?: string }> {
  const url = `http://${server.replace(HOST_ALIAS, 'localhost')}/v1/models`;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(3000), redirect: 'error' });
    const { data } = parseObject(await response.text()) ?? {};
    const { id } = asObject(Array.isArray(data) ? data[0] : undefined);
    if (typeof id !== 'string') throw new Error(`status ${response.status}, and no list of models`);
    const baseURL = `http://${HOST_ALIAS}:${server.split(':')[1]}/v1`;
    const local = { npm: '@ai-sdk/openai-compatible', name: 'Local', options: { baseURL }, models: { [id]: {} } };
    return { localConfig: prettyJson({ provider: { local }, model: `local/${id}` }) };
  } catch (error) {
    return {
      localWarning: `${url} named no model for OpenCode (${errorMessage(error)}). Start that server, then sandy.`,
    };
  }
}
