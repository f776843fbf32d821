// Keeps model keys and GitHub tokens out of the user's set-up, and finds the other secrets in it.
import { holdsCredential } from '../../shared/credentials.ts';
import type { JsonObject } from '../../shared/json.ts';
import { editStrings } from './keys.ts';

export const WITHHELD = 'sandy-placeholder-withheld';

const VENDORS =
  'ANTHROPIC(?:_FOUNDRY)?|CLAUDE|(?:AZURE_)?OPENAI|CODEX|GEMINI|GOOGLE(?:_GENERATIVE_AI)?|(?:GROK_CODE_)?XAI|GROK|OPENROUTER|GROQ|MISTRAL|DEEPSEEK|PERPLEXITY|TOGETHER(?:_AI)?|FIREWORKS|CEREBRAS|COHERE|MOONSHOT|OPENCODE';
const KEY_NAME = `(?:${VENDORS})_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK|(?:GH|GITHUB)_(?:\\w+_)?(?:TOKEN|PAT)`;
const IS_KEY_NAME = new RegExp(`^(?:${KEY_NAME})$`);
/** A literal value for such a variable, as in a script or a `.env` file. A sample in prose has no digit. */
const KEY_ASSIGNMENT = new RegExp(`\\b((?:${KEY_NAME})["']? ?[=:] ?["']?)(?=[\\w.+/=-]{0,80}\\d)[\\w.+/=-]{12,}`, 'g');
const KEY_LINE = new RegExp(`^([ \\t]*(?:export[ \\t]+)?(?:${KEY_NAME})[ \\t]*=[ \\t]*)(?!["']?\\$)\\S.*`, 'gm');
const KEY_SHAPE =
  /(?<![\w-])(?:sk-|xai-|AIza|gh[pousr]_|github_pat_)(?=[\w-]{0,80}\d)(?=[\w-]{0,80}[A-Za-z0-9]{12})[\w-]{20,}/g;
const SECRET_NAME = /(token|secret|password|passwd|authorization|api-?key|[_-](key|pass|pat|headers)|webhook(_url)?)$/i;
/** A key in the query, or a long generated word in the path. */
const SECRET_URL = /^\w+:\/\/[^/?]+.*?([?&][\w-]*(key|token|secret)=[^&$]{8}|\/(?=[\w=]*\d)(?=[\w=]*[A-Z])[\w=]{24})/;
/** A reference to a value that is kept elsewhere, the name of a variable, a path, or one of sandy's placeholders. */
const NOT_A_SECRET = /\$\{|^\$|\{env:|^[A-Z][A-Z_]+$|^[~.]|^\/[a-z]+\/|^\/Users\/|sandy-placeholder/;
const MIN_SECRET_LENGTH = 8;

export function isKeyVariable(name: string): boolean {
  return IS_KEY_NAME.test(name);
}

/** Whether a variable's name or value marks it as a secret. */
export function isSecret(name: string, value: string): boolean {
  if (value.length < MIN_SECRET_LENGTH || NOT_A_SECRET.test(value)) return false;
  return SECRET_NAME.test(name) || SECRET_URL.test(value) || holdsCredential(`${name}=${value}`, 'program');
}

/** The text with a placeholder for each model key and GitHub token. `known` are those that have no telling shape. */
export function withoutKeys(text: string, known: readonly string[]): string {
  return known
    .filter((key) => key.length >= MIN_SECRET_LENGTH)
    .reduce((rest, key) => rest.replaceAll(key, WITHHELD), text)
    .replace(KEY_SHAPE, WITHHELD)
    .replace(KEY_ASSIGNMENT, `$1${WITHHELD}`);
}

/** In a `.env` file the name is proof enough, so a gateway's key is withheld whatever it looks like. */
export function withoutKeyLines(text: string): string {
  return text.replace(KEY_LINE, `$1${WITHHELD}`);
}

/** Takes model keys and GitHub tokens out of settings, in place. Gives the keys under which they lay. */
export function withholdKeys(settings: JsonObject, known: readonly string[]): string[] {
  const places: string[] = [];
  editStrings(settings, (text, path) => {
    const kept =
      isKeyVariable(path.at(-1) ?? '') && text && !NOT_A_SECRET.test(text) ? undefined : withoutKeys(text, known);
    if (kept !== text) places.push(path.join('.'));
    return kept;
  });
  return places;
}

/** The secrets in settings, by the keys under which they lie. */
export function secretsIn(settings: JsonObject): Record<string, string> {
  const found: Record<string, string> = {};
  let previous = '';
  editStrings(settings, (text, path) => {
    const name = path.at(-1) ?? '';
    // In a list of arguments, a flag such as `--api-key` names the word after it.
    const label = /^\d+$/.test(name) ? (/^--[\w-]+$/.exec(previous)?.[0] ?? '') : name;
    if (isSecret(label, text)) found[path.join('.')] = text;
    previous = text;
    return text;
  });
  return found;
}
