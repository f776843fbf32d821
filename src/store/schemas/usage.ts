import * as v from 'valibot';

const Count = v.pipe(v.number(), v.minValue(0));

const ModelSchema = v.object({
  model: v.string(),
  requests: Count,
  estimated_requests: Count,
  input_tokens: Count,
  cache_read_tokens: Count,
  cache_write_tokens: Count,
  output_tokens: Count,
  total_tokens: Count,
});

export const UsageSchema = v.object({
  format: v.literal(1),
  launched_at: v.string(),
  token_budget: v.nullable(Count),
  total_tokens: Count,
  agents: v.array(v.object({ agent: v.string(), metered: v.boolean(), models: v.array(ModelSchema) })),
});
