// What each provider calls its token counts.
import { asObject } from '../../shared/json.ts';

/** No token is in two of these. */
export interface Counts {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  /** Reasoning included. */
  output: number;
}

/** The counts as a provider gives them. `cachedInput` is a share of `input`, whereas `cacheRead` comes on top. */
export type ReportedCounts = Partial<Record<keyof Counts | 'cachedInput' | 'toolInput' | 'thoughts' | 'total', number>>;

/** In order: Anthropic and OpenAI's responses, chat completions, Gemini, Bedrock's converse and its invoke. */
const FIELDS: Record<keyof ReportedCounts, string[]> = {
  input: ['input_tokens', 'prompt_tokens', 'promptTokenCount', 'inputTokens', 'inputTokenCount'],
  output: ['output_tokens', 'completion_tokens', 'candidatesTokenCount', 'outputTokens', 'outputTokenCount'],
  cacheRead: ['cache_read_input_tokens', 'cacheReadInputTokens', 'cacheReadInputTokenCount'],
  cacheWrite: ['cache_creation_input_tokens', 'cacheWriteInputTokens', 'cacheWriteInputTokenCount'],
  cachedInput: ['cached_tokens', 'cachedContentTokenCount'],
  toolInput: ['toolUsePromptTokenCount'],
  thoughts: ['thoughtsTokenCount'],
  total: ['total_tokens', 'totalTokenCount', 'totalTokens'],
};

/** Zeros are left out, since some gateways send them in place of counts that they do not have. */
export function readCounts(usage: unknown): ReportedCounts {
  const top = asObject(usage);
  const fields = { ...asObject(top.input_tokens_details), ...asObject(top.prompt_tokens_details), ...top };
  const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) > 0;
  // Anthropic bills a step such as a compaction on top of the counts of the message.
  const steps = [top.iterations ?? []]
    .flat()
    .map(asObject)
    .filter(({ type }) => type === 'compaction' || type === 'advisor_message');
  const sum = (names: string[]): number =>
    [fields, ...steps].reduce<number>(
      (total, it) => total + Number(names.map((name) => it[name]).find(isCount) ?? 0),
      0,
    );
  const found = Object.entries(FIELDS).map(([part, names]) => [part, sum(names)]);
  return Object.fromEntries(found.filter(([, count]) => count !== 0));
}

/** A stream repeats its counts as running totals, so the highest of each is the latest. */
export function mergeCounts(earlier: ReportedCounts, later: ReportedCounts): ReportedCounts {
  const merged = { ...earlier };
  for (const part of Object.keys(later) as (keyof ReportedCounts)[])
    merged[part] = Math.max(earlier[part] ?? 0, later[part] ?? 0);
  return merged;
}

export function normaliseCounts(reported: ReportedCounts): Counts {
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0, toolInput = 0, thoughts = 0, total = 0 } = reported;
  const cached = Math.min(reported.cachedInput ?? 0, input);
  // A router that translates between protocols reports the cache in both ways, and has it in `input` already.
  const within = cached > 0 ? Math.min(cached + cacheWrite, input) : 0;
  const counts = { input: input - within + toolInput, cacheRead: cached || cacheRead, cacheWrite };
  const allInput = counts.input + counts.cacheRead + counts.cacheWrite;
  // xAI leaves reasoning out of the output, and has it in the total.
  return { ...counts, output: Math.max(output + thoughts, total - allInput) };
}

export function totalOf({ input, cacheRead, cacheWrite, output }: Counts): number {
  return input + cacheRead + cacheWrite + output;
}
