import * as v from 'valibot';

export const RestrictionsSchema = v.object({
  format: v.literal(1),
  settings: v.array(v.object({ name: v.string(), text: v.string() })),
});
