// The records of what waits for `sandy --accept`.

import * as v from 'valibot';
import { OverlaySchema } from './guards.ts';

export const PlacesSchema = v.object({
  format: v.literal(1),
  workTrees: v.array(v.string()),
  overlays: v.array(OverlaySchema),
});

const Settings = v.array(v.tuple([v.string(), v.string()]));

export const SetAsideSchema = v.object({
  format: v.literal(1),
  path: v.string(),
  /** Completes a sentence that begins with the path. */
  why: v.string(),
  atMs: v.number(),
  /** Names are relative to `path`, and `''` is `path` itself. The list is empty when the path had been deleted. */
  files: v.array(v.object({ name: v.string(), mode: v.string(), base64: v.string() })),
  /** For a git config, which a copy with only the `kept` settings has replaced. */
  settings: v.optional(v.object({ kept: Settings, dropped: Settings })),
});

export type SetAside = v.InferOutput<typeof SetAsideSchema>;
