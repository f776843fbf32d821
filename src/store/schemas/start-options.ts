import * as v from 'valibot';

export const StartOptionsSchema = v.object({
  format: v.literal(1),
  settings: v.array(v.object({ name: v.string(), text: v.string(), origin: v.string() })),
  agentArgs: v.array(v.string()),
  variables: v.optional(v.record(v.string(), v.string())),
});
