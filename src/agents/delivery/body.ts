export const MAX_BODY_CHARACTERS = 1_000_000;

export function characters(text: string): number {
  return text.length - (text.match(/[\ud800-\udbff]/g)?.length ?? 0);
}
